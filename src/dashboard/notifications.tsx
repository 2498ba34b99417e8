import { useState } from 'preact/hooks';
import { shorten, visibleLine } from '../core/text.js';
import type { Page, RequestView } from '../core/views.js';
import { get } from './data/api.js';
import { useLoad } from './data/hooks.js';
import { requestHref } from './data/route.js';
import { Icon } from './parts/icon.js';
import { ask } from './parts/question.js';

const WISH_KEY = 'countersign-notifications';
const NEWEST = 20;
const SUMMARY_CHARS_MAX = 200;

function notify(first: RequestView, calls: number): void {
  const title =
    calls === 1 ? 'Approval needed' : `${calls}${calls === NEWEST ? ' or more' : ''} calls need approval`;
  // The tag makes several tabs show one notice.
  const notice = new Notification(title, {
    body: shorten(visibleLine(`${first.agent}: ${first.summary}`), SUMMARY_CHARS_MAX),
    tag: first.id,
  });
  notice.onclick = () => {
    focus();
    location.hash = calls === 1 ? requestHref(first.id) : '#/';
    notice.close();
  };
}

/** What waits when the page opens is no news. */
async function look(seen: Set<string> | undefined): Promise<Set<string>> {
  const { items } = await get<Page<RequestView>>(`v1/actions?status=pending&limit=${NEWEST}`);
  // Older calls move into the list as newer ones are decided.
  const oldest = seen?.size === NEWEST ? ([...seen].at(-1) ?? '') : '';
  const fresh = seen ? items.filter(({ id }) => !seen.has(id) && id > oldest) : [];
  if (fresh[0] && !document.hasFocus()) notify(fresh[0], fresh.length);
  return new Set(items.map(({ id }) => id));
}

async function getPermission(): Promise<void> {
  if ((await Notification.requestPermission()) !== 'granted')
    throw new Error('The browser blocks notifications from this address. Allow them in its site settings.');
}

function Bell() {
  const [on, setOn] = useState(
    localStorage.getItem(WISH_KEY) !== null && Notification.permission === 'granted',
  );
  useLoad<Set<string> | undefined>(`notifications ${on}`, async (seen) => (on ? look(seen) : undefined));

  function turnOff(): void {
    localStorage.removeItem(WISH_KEY);
    setOn(false);
  }
  const askToTurnOn = () =>
    ask({
      title: 'Turn on notifications',
      consequence:
        'While this page is open and you are elsewhere, this browser tells you of each call that begins to wait.',
      verb: 'Turn on',
      async act() {
        await getPermission();
        localStorage.setItem(WISH_KEY, 'on');
        setOn(true);
      },
    });

  return (
    <button
      type="button"
      title={`Notifications are ${on ? 'on' : 'off'}`}
      aria-label="Notifications"
      aria-pressed={on}
      onClick={on ? turnOff : askToTurnOn}
    >
      <Icon name={on ? 'bell' : 'bellOff'} />
    </button>
  );
}

/** Browsers give notifications only to HTTPS and to this machine's own addresses. */
export const Notifications = () => ('Notification' in window && isSecureContext ? <Bell /> : null);
