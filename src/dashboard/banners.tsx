import type { Overview } from '../core/views.js';
import { Icon } from './parts/icon.js';
import { Line } from './parts/text.js';
import { Relative } from './parts/time.js';

/** What changes the meaning of every page. It lies along the bottom, so that nothing moves under the pointer. */
export function Banners({ overview }: { overview: Overview | undefined }) {
  return (
    <div class="banners" role="status">
      {overview?.mode === 'observe' && (
        <p class="observing">
          <Icon name="warning" />
          <span>
            <strong>Observe mode: nothing is blocked.</strong> Calls run without approval, whatever policy
            says.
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
            resumes.
          </span>
        </p>
      )}
    </div>
  );
}
