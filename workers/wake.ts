import type { Feed } from '../src/ledger/database/feed.js';
import type { Runs } from './runs.js';

/** A resume or a revocation may change thousands of requests at once. */
const SIGNALS_AT_ONCE = 16;

/** Wakes the run of each request for which a commit has left work. Gives the wake that is under way for a request. */
export function wakeOnCommit(feed: Pick<Feed, 'wakes'>, runs: Runs) {
  const underWay = new Map<string, Promise<boolean>>();
  const queues: Promise<boolean>[] = [];
  let turn = 0;

  function inTurn(signal: () => Promise<boolean>): Promise<boolean> {
    turn = (turn + 1) % SIGNALS_AT_ONCE;
    return (queues[turn] = queues[turn]?.then(signal) ?? signal());
  }

  feed.wakes.on(({ record, isNew }) => {
    const woken = isNew ? runs.start(record) : inTurn(() => runs.signal(record));
    underWay.set(record.id, woken);
    void woken.then(() => underWay.get(record.id) === woken && underWay.delete(record.id));
  });
  return (requestId: string) => underWay.get(requestId);
}
