import { useEffect, useRef, useState } from 'preact/hooks';
import { STATUSES } from '../../core/request.js';
import type { Page, RequestView } from '../../core/views.js';
import { get } from '../data/api.js';
import { useKeys, useLoad, useTask } from '../data/hooks.js';
import { replaceRoute, requestHref } from '../data/route.js';
import { Await, Empty, Problem } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative } from '../parts/time.js';
import { callerOf, STATUS_LABELS, StatusBadge, ToolName } from '../request/labels.js';

const TYPING_MS = 250;
const SHORT_PAGES_MAX = 10;

/** A search may come back empty with more to look through. */
async function loadPage(query: string, cursor: string | null): Promise<Page<RequestView>> {
  const filter = new URLSearchParams(query);
  for (let tries = 1; ; tries++) {
    if (cursor !== null) filter.set('cursor', cursor);
    const page = await get<Page<RequestView>>(`v1/actions?${filter.toString()}`);
    if (page.items.length > 0 || page.next === null || tries === SHORT_PAGES_MAX) return page;
    cursor = page.next;
  }
}

function Results({ query, first }: { query: string; first: Page<RequestView> }) {
  const [{ items, next }, setPage] = useState(first);
  const task = useTask();
  async function loadOlder(): Promise<void> {
    const older = await loadPage(query, next);
    setPage({ items: [...items, ...older.items], next: older.next });
  }

  if (items.length === 0 && next === null)
    return (
      <Empty icon="history" title={query ? 'Nothing matches' : 'No requests yet'}>
        {query ? 'Try other words, or any status.' : 'Every call through the gateway is recorded here.'}
      </Empty>
    );
  return (
    <>
      <ul class="card history">
        {items.map((request) => (
          <li key={request.id}>
            <a href={requestHref(request.id)}>
              <StatusBadge status={request.status} />
              <b>
                <Line text={request.summary} charsMax={200} />
              </b>
              <ToolName call={request} />
              <Line text={callerOf(request)} />
              <Relative at={request.created_at} />
            </a>
          </li>
        ))}
      </ul>
      <Problem error={task.error} />
      {next !== null && (
        <button type="button" class="button" aria-disabled={task.busy} onClick={() => task.run(loadOlder)}>
          Look further back
        </button>
      )}
    </>
  );
}

export function HistoryPage({ query }: { query: string }) {
  const filter = new URLSearchParams(query);
  const searched = filter.get('q') ?? '';
  const [typed, setTyped] = useState(searched);
  const [reloads, setReloads] = useState(0);
  const search = useRef<HTMLInputElement>(null);
  // Not live: new rows would push the one being read away.
  const loaded = useLoad(`${reloads} ${query}`, () => loadPage(query, null), false);

  function narrow(name: string, value: string): void {
    if (value) filter.set(name, value);
    else filter.delete(name);
    replaceRoute(`history?${filter.toString()}`);
  }
  useEffect(() => setTyped((text) => (text.trim() === searched ? text : searched)), [searched]);
  useEffect(() => {
    if (typed.trim() === searched) return;
    const timer = setTimeout(() => narrow('q', typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, query]);
  useKeys({ '/': () => search.current?.focus() });

  return (
    <div class="page">
      <header>
        <h1>History</h1>
        <input
          type="search"
          ref={search}
          aria-label="Search requests"
          placeholder="Summary, tool, server, agent, id or hash"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <select
          aria-label="Status"
          value={filter.get('status') ?? ''}
          onChange={(event) => narrow('status', event.currentTarget.value)}
        >
          <option value="">Any status</option>
          {STATUSES.map((status) => (
            <option value={status}>{STATUS_LABELS[status][0]}</option>
          ))}
        </select>
        <button type="button" class="button" onClick={() => setReloads(reloads + 1)}>
          Refresh
        </button>
      </header>
      <Await loaded={loaded}>{(first) => <Results query={query} first={first} />}</Await>
    </div>
  );
}
