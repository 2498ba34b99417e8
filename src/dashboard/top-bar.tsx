import { useEffect } from 'preact/hooks';
import type { Overview } from '../core/views.js';
import { getItems, send, signOut } from './data/api.js';
import { useFeed } from './data/feed.js';
import { useLoad } from './data/hooks.js';
import { loadMe, me, useRights } from './data/me.js';
import { Notifications } from './notifications.js';
import { Icon, type IconName } from './parts/icon.js';
import { ask } from './parts/question.js';
import { Line } from './parts/text.js';

const TABS: { page: string; label: string; icon: IconName; count?: 'pending' | 'unknown' }[] = [
  { page: '', label: 'Inbox', icon: 'inbox', count: 'pending' },
  { page: 'unknown', label: 'Unknown', icon: 'unknown', count: 'unknown' },
  { page: 'history', label: 'History', icon: 'history' },
  { page: 'sessions', label: 'Sessions', icon: 'steps' },
  { page: 'overview', label: 'Overview', icon: 'overview' },
  { page: 'authority', label: 'Authority', icon: 'key' },
  { page: 'accounts', label: 'Accounts', icon: 'outward' },
];

const FEED_LABELS = { connecting: 'Connecting', live: 'Live', lost: 'Offline, retrying' };

const askToPause = (): void =>
  ask({
    title: 'Pause all writes',
    consequence:
      'No node sends a write until an approver resumes. Reads go on, and calls already sent finish.',
    verb: 'Pause writes',
    tone: 'danger',
    act: () => send('POST', 'v1/pause'),
  });

const askToResume = (): void =>
  ask({
    title: 'Resume writes',
    consequence: 'Allowed and approved writes are sent again, on every node.',
    verb: 'Resume writes',
    act: () => send('POST', 'v1/resume'),
  });

/** Its height is fixed. A lost connection shows here, where a banner would shift the page. */
export function TopBar({ page, backlog }: { page: string; backlog: Overview | undefined }) {
  const feed = useFeed();
  useLoad('me', loadMe, false);
  const person = me.use();
  const can = useRights();
  const hasAccounts = useLoad('any accounts', () => getItems('v1/accounts'), false).value?.length;
  const hidden = [!can('admin') && !can('vote') && 'authority', !hasAccounts && 'accounts'];
  const paused = backlog?.paused ?? false;
  const name = backlog?.mode === 'observe' ? 'Observing · Countersign' : 'Countersign';

  useEffect(() => {
    document.title = backlog?.pending ? `(${backlog.pending}) ${name}` : name;
    return () => void (document.title = 'Countersign');
  }, [backlog?.pending, name]);

  return (
    <header class={paused ? 'top-bar paused' : 'top-bar'}>
      <a class="brand" href="#/" aria-label="Countersign">
        <img src="dashboard/icon.svg" alt="" width="28" height="28" />
        <span>Countersign</span>
      </a>
      <nav aria-label="Pages">
        {TABS.filter((tab) => !hidden.includes(tab.page)).map((tab) => {
          const count = (tab.count && backlog?.[tab.count]) ?? 0;
          return (
            <a href={`#/${tab.page}`} aria-current={tab.page === page ? 'page' : undefined}>
              <Icon name={tab.icon} />
              {tab.label}
              {count > 0 && <span class="count">{count}</span>}
            </a>
          );
        })}
      </nav>
      <span class={`feed ${feed}`} role="status">
        {FEED_LABELS[feed]}
      </span>
      <Notifications />
      {(paused || can('pause')) && (
        <button
          type="button"
          class="pause"
          disabled={!can('pause')}
          onClick={paused ? askToResume : askToPause}
        >
          <Icon name={paused ? 'play' : 'pause'} />
          {paused ? 'Writes paused' : 'Pause'}
        </button>
      )}
      <button type="button" title="Sign out" onClick={() => void signOut()}>
        <span class="me">{person && <Line text={person.name} />}</span>
        <span class="unseen">Sign out</span>
        <Icon name="leave" />
      </button>
    </header>
  );
}
