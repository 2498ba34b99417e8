import type { RequestRecord } from '../core/record.js';

/** A local activity holds one of the few workflow task slots, so slower work goes on as a step of its own. */
const LOCAL_MS_MAX = 250;
/** With this many of a server's calls overdue, the next is not waited for: a hung server would take every slot. */
const OVERDUE_MAX = 4;

/** Gives the result of work on a request if it comes soon. Otherwise it gives nothing, and the work goes on. */
export function createBriefly(onLateFailure: (record: RequestRecord, error: unknown) => void) {
  const overdue = new Map<string, number>();
  function count(server: string, change: number): void {
    const now = (overdue.get(server) ?? 0) + change;
    if (now > 0) overdue.set(server, now);
    else overdue.delete(server);
  }

  return <T>(record: RequestRecord, work: Promise<T>) =>
    new Promise<T | undefined>((resolve, reject) => {
      const { server } = record;
      function leave(): void {
        count(server, 1);
        void work.catch((error: unknown) => onLateFailure(record, error)).then(() => count(server, -1));
        resolve(undefined);
      }
      const timer = setTimeout(leave, (overdue.get(server) ?? 0) < OVERDUE_MAX ? LOCAL_MS_MAX : 0);
      void work.then(resolve, reject).then(() => clearTimeout(timer));
    });
}
