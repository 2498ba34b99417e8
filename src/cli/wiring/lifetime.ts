import { once } from 'node:events';
import { type DestinationStream, type Logger, pino } from 'pino';
import { Fault, messageOf } from '../../core/result.js';

/** npm forwards a Ctrl-C that this process has already had from the terminal. That is not a second one. */
const SIGNAL_ECHO_MS = 2000;

export interface Lifetime {
  stopping: AbortSignal;
  /** Parts stop in the reverse of the order in which they started. */
  onStop(stop: () => unknown): void;
  fail(fault: Fault): void;
}

/** On a full disk a line is dropped. The process must live on, to record the replies that only it holds. */
function lossyStderr(): DestinationStream {
  const open = (): DestinationStream =>
    // A stream that has failed keeps every later line in memory, so a new one takes over.
    pino.destination({ fd: 2, sync: true }).on('error', () => (stream = open()));
  let stream = open();
  return { write: (line) => stream.write(line) };
}

/** JSON lines on stderr, so that stdout is left to what a person should read. */
export function createLogger(): Logger {
  const level = process.env.LOG_LEVEL?.toLowerCase() || 'info';
  if (level !== 'silent' && !(level in pino.levels.values)) {
    throw new Fault(
      'usage',
      `LOG_LEVEL must be one of ${Object.keys(pino.levels.values).join(', ')} or silent.`,
    );
  }
  return pino({ level, base: { pid: process.pid } }, lossyStderr());
}

/** Runs `start`, waits for SIGTERM or SIGINT, stops whatever was started, also after a failure, and exits. */
export async function runUntilStopped(
  logger: Logger,
  start: (lifetime: Lifetime) => Promise<void>,
): Promise<never> {
  const stop = new AbortController();
  const stopped = once(stop.signal, 'abort');
  const stops: (() => unknown)[] = [];
  let firstSignalAt: number | undefined;
  function onSignal(): void {
    firstSignalAt ??= Date.now();
    if (Date.now() - firstSignalAt > SIGNAL_ECHO_MS) process.exit(1);
    stop.abort();
  }
  for (const name of ['SIGTERM', 'SIGINT']) process.on(name, onSignal);
  try {
    await start({
      stopping: stop.signal,
      onStop: (each) => stops.unshift(each),
      fail: (fault) => stop.abort(fault),
    });
    await stopped;
    if (stop.signal.reason instanceof Fault) throw stop.signal.reason;
    logger.info('stopping once the calls that were sent have finished; signal again to stop at once');
  } finally {
    stop.abort();
    for (const each of stops) {
      await Promise.resolve()
        .then(each)
        .catch((error: unknown) => logger.warn({ cause: messageOf(error) }, 'a part did not stop cleanly'));
    }
  }
  // Clients of a Temporal that has gone away go on retrying, and would keep the process alive.
  process.exit(0);
}
