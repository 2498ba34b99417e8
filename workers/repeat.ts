import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../src/core/result.js';

export interface Closer {
  close(): Promise<void>;
}

/** Runs a chore now, and again after each pause. A failure is logged and waits for the next turn. */
export function repeatedly(
  name: string,
  pauseMs: () => number,
  logger: Logger,
  chore: (stopping: AbortSignal) => Promise<unknown>,
): Closer {
  const stop = new AbortController();
  const done = (async () => {
    while (!stop.signal.aborted) {
      await chore(stop.signal).catch((error: unknown) =>
        logger.warn({ cause: messageOf(error) }, `${name} failed`),
      );
      await sleep(pauseMs(), undefined, { signal: stop.signal }).catch(() => undefined);
    }
  })();
  return {
    close() {
      stop.abort();
      // A chore that is stuck on a dead server must not hold up a shutdown.
      return Promise.race([done, sleep(1000, undefined, { ref: false })]);
    },
  };
}
