import { realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../../src/config/schema.js';
import { messageOf } from '../../src/core/result.js';
import { findTemporalCli } from './find-cli.js';
import { type Launch, launchServer, type ServerProcess } from './launch.js';
import { lockStateFolder, readRecord, removeRecord, stopLeftover } from './ownership.js';
import { choosePort } from './ports.js';

const DEFAULT_PORTS = { port: 7233, uiPort: 8233 };
const ANY_PORTS = { port: 0, uiPort: 0 };
const RESTART_DELAY_MS = { min: 100, max: 10_000 };

export type Ports = typeof ANY_PORTS;

export interface EmbeddedServer extends Ports {
  stop: () => Promise<void>;
}

interface Needs {
  config: Pick<Config, 'state' | 'temporal'>;
  logger: Logger;
  /** Called once the process exists, so that slow work can overlap its start. */
  onLaunch?: () => void;
  /** The last part of the first start, since a server can die a moment after it says that it serves. */
  onServing?: (ports: Ports) => Promise<void>;
  /** The server is back, perhaps with an empty database. */
  onRestart?: () => void;
}

/** Starts the state folder's own Temporal server, and keeps it running on the same ports until `stop`. */
export async function startEmbedded(needs: Needs): Promise<EmbeddedServer> {
  const unlock = lockStateFolder(needs.config.state);
  try {
    const { launch, server } = await firstStart(needs);
    const stopSupervising = supervise(launch, server, needs.onRestart);
    const stop = async () => {
      await stopSupervising();
      removeRecord(launch.state);
      unlock();
    };
    return { port: launch.port, uiPort: launch.uiPort, stop };
  } catch (error) {
    unlock();
    throw error;
  }
}

async function firstStart({
  config,
  logger,
  onLaunch,
  onServing,
}: Needs): Promise<{ launch: Launch; server: ServerProcess }> {
  const { namespace, port, ui_port } = config.temporal;
  const state = realpathSync(config.state);
  const earlier = readRecord(state);
  if (earlier && (await stopLeftover(state, earlier))) {
    logger.info({ temporalPid: earlier.pid }, 'Stopped the Temporal server that an earlier run left behind.');
  }
  const cli = await findTemporalCli(logger);

  const startOn = async (preferred: Ports) => {
    const ports = {
      port: await choosePort('port', port, preferred.port),
      uiPort: await choosePort('ui_port', ui_port, preferred.uiPort),
    };
    const launch = { cli, state, namespace, logger, ...ports };
    const server = launchServer(launch);
    onLaunch?.();
    try {
      await server.ready;
      await onServing?.(ports);
      return { launch, server };
    } catch (error) {
      server.kill();
      await server.exited;
      removeRecord(state);
      throw error;
    }
  };
  // Workers that were attached to the earlier server find the new one in the same place.
  const preferred = earlier ?? {
    port: port ?? DEFAULT_PORTS.port,
    uiPort: ui_port ?? DEFAULT_PORTS.uiPort,
  };
  // Another program can take a port between our look and Temporal's bind, so one failure is not final.
  return startOn(preferred).catch(async (error: unknown) => {
    const started = await startOn(ANY_PORTS);
    logger.warn({ cause: messageOf(error) }, 'The Temporal server started only at the second try.');
    return started;
  });
}

/** Returns the way to stop, which ends the process too. */
function supervise(launch: Launch, first: ServerProcess, onRestart?: () => void): () => Promise<void> {
  const { logger } = launch;
  const stopping = new AbortController();
  let server = first;

  async function keepRunning(): Promise<void> {
    for (let delayMs = RESTART_DELAY_MS.min; ;) {
      const cause = await server.exited;
      await sleep(delayMs, undefined, { signal: stopping.signal }).catch(() => undefined);
      if (stopping.signal.aborted) return;
      logger.warn({ cause }, 'The Temporal server has stopped; starting it again.');
      try {
        server = launchServer(launch);
        await server.ready;
        delayMs = RESTART_DELAY_MS.min;
        onRestart?.();
      } catch (error) {
        if (!stopping.signal.aborted) logger.error(messageOf(error));
        delayMs = Math.min(delayMs * 2, RESTART_DELAY_MS.max);
      }
    }
  }

  const running = keepRunning();
  return async () => {
    stopping.abort();
    server.kill();
    await running;
  };
}
