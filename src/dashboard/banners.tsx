import { whereObserved } from '../core/modes.js';
import type { Overview } from '../core/views.js';
import { Icon } from './parts/icon.js';
import { Line } from './parts/text.js';
import { Relative } from './parts/time.js';

/** What changes the meaning of every page. It lies along the bottom, so that the rows of a list stay where they are. */
export function Banners({ overview }: { overview: Overview | undefined }) {
  return (
    <div class="banners" role="status">
      {overview?.mode === 'observe' && (
        <p class="observing">
          <Icon name="warning" />
          <span>
            <strong>
              <Line text={`Observe mode${whereObserved(overview)}: nothing is blocked.`} />
            </strong>{' '}
            Calls run without approval, whatever policy says.{' '}
            <a href="#/observed">See what enforcing would stop</a>
          </span>
        </p>
      )}
      {overview && overview.credentials_refused.length > 0 && (
        <p>
          <Icon name="key" />
          <span>
            <strong>
              Credentials refused by <Line text={overview.credentials_refused.join(', ')} />.
            </strong>{' '}
            A token may have expired. Calls fail until it is renewed in the config.
          </span>
        </p>
      )}
      {overview && overview.tools_changed.length > 0 && (
        <p>
          <Icon name="warning" />
          <span>
            <strong>
              The tools of <Line text={overview.tools_changed.join(', ')} /> have changed.
            </strong>{' '}
            <a href="#/tools">Review the changes</a>
          </span>
        </p>
      )}
      {overview?.paused && (
        <p>
          <Icon name="pause" />
          <span>
            <strong>
              Paused by <Line text={overview.paused_by ?? 'an approver'} />
            </strong>{' '}
            {overview.paused_at && <Relative at={overview.paused_at} />}. No write is sent until someone
            resumes. Held writes are in the <a href="#/">inbox</a>.
          </span>
        </p>
      )}
    </div>
  );
}
