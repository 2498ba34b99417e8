import type { RequestRecord } from '../core/record.js';

/** A second try at a request joins the one that this process is still making. */
export function oneAtATime<T, Rest extends unknown[]>(
  step: (record: RequestRecord, ...rest: Rest) => Promise<T>,
) {
  const inFlight = new Map<string, Promise<T>>();
  return {
    run: (record: RequestRecord, ...rest: Rest): Promise<T> => {
      const running =
        inFlight.get(record.id) ?? step(record, ...rest).finally(() => inFlight.delete(record.id));
      inFlight.set(record.id, running);
      return running;
    },
    runningFor: (id: string) => inFlight.get(id),
    idle: () => Promise.allSettled(inFlight.values()),
  };
}
