import { realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../../src/config/schema.js';
import { messageOf } from '../../src/core/result.js';
import { backOff } from '../../src/core/schedule.js';
import { findTemporalCli } from './find-cli.js';
import { type Launch, launchServer, type ServerProcess } from './launch.js';
import { lockStateFolder, readRecord, removeRecord, stopLeftover } from './ownership.js';
import { choosePort } from './ports.js';

const DEFAULT_PORTS = { port: 7233, uiPort: 8233 };
const ANY_PORTS = { port: 0, uiPort: 0 };
const RESTART_DELAY_MS = { min: 100, max: 10_000 };
/** Another program can take a port between our look and Temporal's bind, so one failure is not final. */
const FIRST_START_TRIES = 2;

export type Ports = typeof ANY_PORTS;

export interface EmbeddedServer extends Ports {
  stop: () => Promise<void>;
}

interface Options {
  config: Pick<Config, 'state' | 'temporal'>;
  logger: Logger;
  /** Called once a process exists, so that slow work can overlap its start. */
  onLaunch?: () => void;
  /** The last part of every start, since a server can die a moment after it says that it serves. */
  onServing?: (ports: Ports) => Promise<void>;
}

/** Starts the state folder's own Temporal server, and keeps it running on the same ports until `stop`. */
export async function startEmbedded(options: Options): Promise<EmbeddedServer> {
  const { config, logger } = options;
  const unlock = lockStateFolder(config.state);
  const state = realpathSync(config.state);
  try {
    const earlier = readRecord(state);
    if (earlier && (await stopLeftover(state, earlier))) {
      logger.info(
        { temporalPid: earlier.pid },
        'Stopped the Temporal server that an earlier run left behind.',
      );
    }
    const { namespace, port = DEFAULT_PORTS.port, ui_port: uiPort = DEFAULT_PORTS.uiPort } = config.temporal;
    const place = { cli: await findTemporalCli(logger), state, namespace, logger };
    const stopping = new AbortController();
    return await new Promise<EmbeddedServer>((resolve, reject) => {
      const stop = async () => {
        stopping.abort();
        await running;
        unlock();
      };
      // Workers that were attached to the earlier server find the new one in the same place.
      const run = { place, preferred: earlier ?? { port, uiPort }, stopping: stopping.signal };
      const running = keepRunning(options, run, (ports) => resolve({ ...ports, stop })).catch(reject);
    });
  } catch (error) {
    unlock();
    throw error;
  }
}

/** The one loop that starts the server. It throws if the server never serves, and otherwise ends with `stopping`. */
async function keepRunning(
  { config: { temporal }, logger, onLaunch, onServing }: Options,
  {
    place,
    preferred,
    stopping,
  }: { place: Omit<Launch, keyof Ports>; preferred: Ports; stopping: AbortSignal },
  started: (ports: Ports) => void,
): Promise<void> {
  const choosePorts = async (wish: Ports) => ({
    port: await choosePort('port', temporal.port, wish.port),
    uiPort: await choosePort('ui_port', temporal.ui_port, wish.uiPort),
  });
  let served: Ports | undefined;
  let server: ServerProcess | undefined;
  stopping.addEventListener('abort', () => server?.kill());

  for (let failures = 0; !stopping.aborted;) {
    let cause: string | undefined;
    try {
      const ports = served ?? (await choosePorts(failures === 0 ? preferred : ANY_PORTS));
      server = launchServer({ ...place, ...ports });
      onLaunch?.();
      await server.ready;
      await onServing?.(ports);
      [served, failures] = [ports, 0];
      started(ports);
      cause = await server.exited;
    } catch (error) {
      server?.kill();
      await server?.exited;
      cause = messageOf(error);
      if (++failures === FIRST_START_TRIES && !served) {
        removeRecord(place.state);
        throw error;
      }
    }
    server = undefined;
    const delayMs = backOff(RESTART_DELAY_MS.min, failures, RESTART_DELAY_MS.max);
    const due = await sleep(delayMs, true, { signal: stopping }).catch(() => false);
    if (due) logger.warn({ cause }, 'The Temporal server has stopped; starting it again.');
  }
  removeRecord(place.state);
}
