import type { RequestRecord } from '../core/record.js';
import { dueAt } from '../core/schedule.js';
import type { Feed } from '../ledger/database/feed.js';
import { once, type Release } from '../load/places.js';
import { TURN_MS_MAX } from '../load/turns.js';

/** A call that its server has not answered by then is only waiting, and takes none of this node's time. */
export const QUICK_REPLY_MS = 25;

/** It waits for a person, for its own caller or for the end of a pause, or it is over. */
export const needsNoWork = (record: RequestRecord): boolean =>
  record.ending !== undefined || (dueAt(record) ?? Infinity) > Date.now();

/** Ends a turn once the engine has done its part for that request, whether or not a caller is still there. */
export function keepTurnFor(feed: Pick<Feed, 'watch'>, record: RequestRecord, endTurn: Release): void {
  if (needsNoWork(record)) return endTurn();
  const end = once(() => {
    unwatch();
    clearTimeout(timer);
    endTurn();
  });
  let timer = setTimeout(end, TURN_MS_MAX).unref();
  const unwatch = feed.watch(record.id, ({ status, record: changed }) => {
    // Another node has made the change, and so has the work.
    if (!changed || needsNoWork(changed)) return end();
    if (status !== 'executing') return;
    clearTimeout(timer);
    timer = setTimeout(end, QUICK_REPLY_MS);
  });
}
