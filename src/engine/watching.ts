import type { RequestRecord } from '../core/record.js';
import type { Parts } from './parts.js';

/** Each costs an activity slot and a heartbeat, so a hung server with thousands would slow every other call. */
const WATCHED_MAX = 64;

type Work = Promise<RequestRecord>;

/**
 * Decides which of this process's slow steps their runs wait for in an activity. Any other run sleeps, and is woken
 * when its step is over. If the process dies first, the sweep finds the request.
 */
export function createWatching(parts: Pick<Parts, 'ledger' | 'waking' | 'givingUp'>) {
  const watched = new Map<string, Set<Work>>();
  const unwatched = new WeakSet<Work>();
  let waking: Promise<unknown> = Promise.resolve();

  // One at a time: a server that dies ends all its calls at once.
  function wake(record: RequestRecord): void {
    waking = waking.then(() => {
      if (parts.givingUp.aborted) return undefined;
      parts.ledger.feed.wakes.emit({ record, isNew: false });
      return parts.waking(record.id);
    });
  }

  function leave(work: Work): void {
    if (unwatched.has(work)) return;
    unwatched.add(work);
    // A step that failed is still due, and is left to the sweep.
    void work.then(wake, () => undefined);
  }

  /** Whether the request's run is to wait for `work`. */
  function watches({ server }: RequestRecord, work: Work): boolean {
    const ofServer = watched.get(server) ?? new Set();
    if (ofServer.has(work)) return true;
    if (ofServer.size >= WATCHED_MAX) leave(work);
    if (unwatched.has(work)) return false;
    watched.set(server, ofServer.add(work));
    const end = () => ofServer.delete(work);
    void work.then(end, end);
    return true;
  }

  return {
    watches,
    /** Lets the run sleep, whatever room there is. */
    leave,
    /** Resolves once the runs of the steps that are over have been told. */
    woken: () => waking,
  };
}
