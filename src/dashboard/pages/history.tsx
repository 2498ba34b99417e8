import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { STATUSES } from '../../core/request.js';
import type { Page, RequestView } from '../../core/views.js';
import { filterOf, loadPage } from '../data/history.js';
import { useKeys, useLoad, useTask } from '../data/hooks.js';
import { keptHere, useKept } from '../data/place.js';
import { mayChange, reread } from '../data/queue.js';
import { replaceRoute, requestHref } from '../data/route.js';
import { Await, Empty, Problem } from '../parts/states.js';
import { checkLength, Line } from '../parts/text.js';
import { Relative } from '../parts/time.js';
import { gistOf, hasOwnSummary, headlineOf } from '../../core/headline.js';
import { callerOf, RequestBadge, STATUS_LABELS, ToolName } from '../request/labels.js';
import { HistoryFilters } from './history-filters.js';

const TYPING_MS = 250;
const FILTER_CHARS_MAX = 200;
const TARGET_CHARS_MAX = 4000;

/** What the list held when a request was opened from it. */
interface Left extends Page<RequestView> {
  key: string;
  opened: string;
}

function Results({
  query,
  first,
  onOpen,
}: {
  query: string;
  first: Page<RequestView>;
  onOpen: (left: Omit<Left, 'key'>) => void;
}) {
  const [{ items, next }, setPage] = useState(first);
  const task = useTask();
  async function loadOlder(): Promise<void> {
    const older = await loadPage(query, next);
    setPage({ items: [...items, ...older.items], next: older.next });
  }

  if (items.length === 0 && next === null)
    return (
      <Empty icon="history" title={query ? 'Nothing matches' : 'No requests yet'}>
        {query ? 'Try other words, or fewer filters.' : 'Every call through the gateway is recorded here.'}
      </Empty>
    );
  return (
    <>
      <ul class="card history">
        {items.map((request) => (
          <li key={request.id}>
            <a href={requestHref(request.id)} onClick={() => onOpen({ items, next, opened: request.id })}>
              <RequestBadge request={request} />
              <b>
                <Line text={headlineOf(request)} charsMax={200} />
                {hasOwnSummary(request) && (
                  <small>
                    <Line text={gistOf(request)} />
                  </small>
                )}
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
  const filter = filterOf(query);
  const searched = filter.get('q') ?? '';
  const [typed, setTyped] = useState(searched);
  const [reloads, setReloads] = useKept('reloads', 0);
  const search = useRef<HTMLInputElement>(null);
  // Not live: new rows would push the one being read away.
  const key = `${reloads} ${query}`;
  const left = keptHere<Left | undefined>('list');
  const loaded = useLoad(key, load, false);

  async function load(): Promise<Page<RequestView>> {
    for (const [name, value] of filter)
      checkLength('The search', value, name === 'target' ? TARGET_CHARS_MAX : FILTER_CHARS_MAX);
    const before = left.get();
    left.set(undefined);
    if (before?.key !== key) return loadPage(query, null);
    const items = await reread(before.items, (request) => request.id === before.opened || mayChange(request));
    return { items, next: before.next };
  }

  function narrow(name: string, value: string): void {
    if (value) filter.set(name, value);
    else filter.delete(name);
    replaceRoute(`history?${filter.toString()}`);
  }
  function narrowStatus(value: string): void {
    filter.delete('status');
    filter.delete('unknown');
    if (value === 'unknown') narrow('unknown', 'true');
    else narrow('status', value);
  }
  // Not after the paint, when they would undo a key that was typed meanwhile.
  useLayoutEffect(() => setTyped((text) => (text.trim() === searched ? text : searched)), [searched]);
  useLayoutEffect(() => {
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
          placeholder="Argument, summary, id or hash"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <select
          aria-label="Status"
          value={filter.has('unknown') ? 'unknown' : (filter.get('status') ?? '')}
          onChange={(event) => narrowStatus(event.currentTarget.value)}
        >
          <option value="">Any status</option>
          <option value="unknown">Unknown</option>
          {STATUSES.map((status) => (
            <option value={status}>{STATUS_LABELS[status][0]}</option>
          ))}
        </select>
        <button type="button" class="button" onClick={() => setReloads(reloads + 1)}>
          Refresh
        </button>
      </header>
      <HistoryFilters query={query} narrow={narrow} />
      <Await loaded={loaded}>
        {(first) => <Results query={query} first={first} onOpen={(list) => left.set({ ...list, key })} />}
      </Await>
    </div>
  );
}
