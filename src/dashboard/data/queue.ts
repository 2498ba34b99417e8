import type { Page, RequestView } from '../../core/views.js';
import { isOpen } from '../../core/request.js';
import { actionPath, get } from './api.js';

const QUEUE_MAX = 200;

export interface Queue {
  /** In the order first seen. Rows are only ever added at the end, so that none moves under a pointer. */
  requests: RequestView[];
  /** The gateway has more than it listed. */
  partial: boolean;
}

export async function loadQueue(filter: string, shown: RequestView[], selected?: string): Promise<Queue> {
  const page = await get<Page<RequestView>>(`v1/actions?${filter}&limit=${QUEUE_MAX}`);
  const partial = page.next !== null;
  const listed = new Map(page.items.toReversed().map((request) => [request.id, request]));

  async function update(request: RequestView): Promise<RequestView> {
    const fresh = listed.get(request.id);
    listed.delete(request.id);
    if (fresh) return fresh;
    // Missing from a partial list may only mean pushed off it, and there may be thousands of those.
    const mayHaveChanged = !partial && (isOpen(request.status) || request.executed === 'unknown');
    return mayHaveChanged || request.id === selected ? get<RequestView>(actionPath(request.id)) : request;
  }

  const updated = await Promise.all(shown.map(update));
  return { requests: [...updated, ...listed.values()], partial };
}
