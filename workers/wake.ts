import type { Feed, Wake } from '../src/ledger/database/feed.js';
import type { Runs } from './runs.js';

/** A resume or a revocation may change thousands of requests at once. */
const SIGNALS_AT_ONCE = 16;

/** Wakes the run of each request for which a commit has left work. Gives the wake that is under way for a request. */
export function wakeOnCommit(feed: Pick<Feed, 'wakes'> & Partial<Feed>, runs: Runs) {
  const startedEarly = new WeakMap<Wake, Promise<boolean> | undefined>();
  const underWay = new Map<string, Promise<boolean>>();
  const queues: Promise<boolean>[] = [];
  let turn = 0;

  function inTurn(signal: () => Promise<boolean>): Promise<boolean> {
    turn = (turn + 1) % SIGNALS_AT_ONCE;
    return (queues[turn] = queues[turn]?.then(signal) ?? signal());
  }

  feed.earlyWakes?.on((wake) => startedEarly.set(wake, runs.startEarly?.(wake.record)));
  feed.wakes.on((wake) => {
    const { record, isNew } = wake;
    const woken = isNew ? (startedEarly.get(wake) ?? runs.start(record)) : inTurn(() => runs.signal(record));
    underWay.set(record.id, woken);
    void woken.then(() => underWay.get(record.id) === woken && underWay.delete(record.id));
  });
  return (requestId: string) => underWay.get(requestId);
}
