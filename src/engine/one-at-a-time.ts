import type { RequestRecord } from '../core/record.js';

/** A second try at a request joins the one that this process is still making. */
export function oneAtATime<T>(step: (record: RequestRecord) => Promise<T>) {
  const inFlight = new Map<string, Promise<T>>();
  return {
    run: (record: RequestRecord): Promise<T> => {
      const running = inFlight.get(record.id) ?? step(record).finally(() => inFlight.delete(record.id));
      inFlight.set(record.id, running);
      return running;
    },
    idle: () => Promise.allSettled(inFlight.values()),
  };
}
