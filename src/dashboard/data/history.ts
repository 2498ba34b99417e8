import { STATUSES } from '../../core/request.js';
import type { Page, RequestView } from '../../core/views.js';
import { get } from './api.js';

const SHORT_PAGES_MAX = 10;
/** Where a day of the reader's own calendar begins and ends. */
const DAY_ENDS = { since: 'T00:00:00.000', until: 'T23:59:59.999' };

export const FIELDS = [
  { name: 'since', label: 'From', type: 'date' },
  { name: 'until', label: 'To', type: 'date' },
  { name: 'approver', label: 'Approver', type: 'text' },
  { name: 'user', label: 'User', type: 'text' },
  { name: 'target', label: 'Target', type: 'text' },
  { name: 'agent', label: 'Agent', type: 'text' },
  { name: 'server', label: 'Server', type: 'text' },
  { name: 'tool', label: 'Tool', type: 'text' },
] as const;
const FILTERS = ['q', 'status', 'unknown', ...FIELDS.map(({ name }) => name)];

const isDay = (text: string): boolean =>
  /^[1-8]\d{3}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

/** An address can be typed or cut short, so only what the gateway takes is kept. The page shows what that is. */
export function filterOf(query: string): URLSearchParams {
  const isTaken = ([name, value]: [string, string]) =>
    FILTERS.includes(name) &&
    value !== '' &&
    (!(name in DAY_ENDS) || isDay(value)) &&
    (name !== 'status' || STATUSES.some((status) => status === value)) &&
    (name !== 'unknown' || value === 'true');
  return new URLSearchParams(Object.fromEntries([...new URLSearchParams(query)].filter(isTaken)));
}

export function gatewayFilterOf(query: string): URLSearchParams {
  const filter = filterOf(query);
  // A row puts a colon after a name, commas between values and an ellipsis after a long one, and its text, masks and all, may be pasted here.
  const words = filter.get('q')?.replace(/(?<=\S)[:,…]+(?=\s|$)| …$|(?<=\s)\[redacted\]/g, '');
  if (words) filter.set('q', words);
  for (const [name, time] of Object.entries(DAY_ENDS)) {
    const day = filter.get(name);
    if (day) filter.set(name, new Date(day + time).toISOString());
  }
  return filter;
}

/** A search may come back empty with more to look through. */
export async function loadPage(query: string, cursor: string | null): Promise<Page<RequestView>> {
  const filter = gatewayFilterOf(query);
  for (let tries = 1; ; tries++) {
    if (cursor !== null) filter.set('cursor', cursor);
    const page = await get<Page<RequestView>>(`v1/actions?${filter.toString()}`);
    if (page.items.length > 0 || page.next === null || tries === SHORT_PAGES_MAX) return page;
    cursor = page.next;
  }
}
