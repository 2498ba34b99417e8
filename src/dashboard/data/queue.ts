import type { Page, RequestView } from '../../core/views.js';
import { isOpen } from '../../core/request.js';
import { actionPath, get } from './api.js';

const PAGE_SIZE = 500;
const READS_AT_ONCE = 24;

export interface Queue {
  /** In the order first seen. Rows are only ever added at the end, so that none moves under a pointer. */
  requests: RequestView[];
}

/** Every page, oldest first. */
export async function listAll(filter: string): Promise<RequestView[]> {
  const requests: RequestView[] = [];
  for (let cursor: string | null = ''; cursor !== null;) {
    const page: Page<RequestView> = await get(`v1/actions?${filter}&limit=${PAGE_SIZE}&cursor=${cursor}`);
    requests.push(...page.items);
    cursor = page.next;
  }
  return requests.reverse();
}

/** Reads again those that `outdated` picks. A browser fails requests when it is given thousands at once. */
export async function reread(
  requests: RequestView[],
  outdated: (request: RequestView) => boolean,
): Promise<RequestView[]> {
  const current: RequestView[] = [];
  while (current.length < requests.length) {
    const some = requests.slice(current.length, current.length + READS_AT_ONCE);
    current.push(
      ...(await Promise.all(
        some.map(async (each) => (outdated(each) ? get<RequestView>(actionPath(each.id)) : each)),
      )),
    );
  }
  return current;
}

export const mayChange = ({ status, executed }: RequestView): boolean =>
  isOpen(status) || executed === 'unknown';

export async function updateQueue(
  shown: RequestView[],
  waiting: RequestView[],
  selected?: string,
): Promise<Queue> {
  const listed = new Map(waiting.map((request) => [request.id, request]));
  const updated = await reread(
    shown.map((request) => listed.get(request.id) ?? request),
    (request) => !listed.has(request.id) && (mayChange(request) || request.id === selected),
  );
  for (const { id } of shown) listed.delete(id);
  return { requests: [...updated, ...listed.values()] };
}
