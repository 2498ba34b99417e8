import type { Page, RequestView } from '../../core/views.js';
import { get } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { sessionHref } from '../data/route.js';
import { Await, Empty } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative } from '../parts/time.js';
import { callerOf, RequestBadge } from '../request/labels.js';

const REQUESTS_LOOKED_AT = 500;

/** The latest request of each session, newest first. */
async function loadSessions(): Promise<[string, RequestView][]> {
  const { items } = await get<Page<RequestView>>(`v1/actions?limit=${REQUESTS_LOOKED_AT}`);
  const latest = new Map<string, RequestView>();
  for (const request of items)
    if (request.session !== null && !latest.has(request.session)) latest.set(request.session, request);
  return [...latest];
}

export function SessionsPage() {
  return (
    <div class="page">
      <header>
        <h1>Sessions</h1>
      </header>
      <Await loaded={useLoad('sessions', loadSessions, false)}>
        {(sessions) =>
          sessions.length === 0 ? (
            <Empty icon="steps" title="No recent session">
              Each window of a coding agent shows here, with what it changed on disk. History has the older
              ones.
            </Empty>
          ) : (
            <ul class="card history">
              {sessions.map(([name, latest]) => (
                <li key={name}>
                  <a href={sessionHref(name)}>
                    <RequestBadge request={latest} />
                    <b>
                      <Line text={latest.summary} charsMax={200} />
                    </b>
                    <code>
                      <Line text={name} charsMax={200} />
                    </code>
                    <Line text={callerOf(latest)} />
                    <Relative at={latest.created_at} />
                  </a>
                </li>
              ))}
            </ul>
          )
        }
      </Await>
    </div>
  );
}
