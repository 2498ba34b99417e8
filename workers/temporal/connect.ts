import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { NativeConnection } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Config } from '../../src/config/schema.js';
import { Fault, messageOf } from '../../src/core/result.js';
import { shorten } from '../../src/core/text.js';
import { type Ports, startEmbedded } from './embedded.js';
import { readRecord } from './ownership.js';
import { LOOPBACK } from './ports.js';
import { ensureSearchAttributes } from './search-attributes.js';

const CONNECT_MS_MAX = 20_000;
const HEALTH_MS_MAX = 3000;

export interface Temporal {
  connection: NativeConnection;
  client: Client;
  /** The UI's base address, with no trailing slash. */
  uiUrl: string | null;
  /** Whether runs may carry the Countersign search attributes. */
  searchAttributes: boolean;
  healthy(): Promise<boolean>;
  /** Shut workers down first. Stops the embedded server, if this process owns it. */
  close(): Promise<void>;
}

interface Needs {
  config: Pick<Config, 'state' | 'temporal'>;
  logger: Logger;
  /** Never start the embedded server: use the one that a running `serve` owns. */
  attach?: boolean;
}

// The SDK takes about as long to load as the server to start, so it is loaded meanwhile.
const loadSdk = () => import('./sdk.js');

export async function connectTemporal({ config, logger, attach = false }: Needs): Promise<Temporal> {
  const { address } = config.temporal;
  if (address) {
    const remedy = 'start it, or correct temporal.address, namespace, tls and api_key';
    return connectTo({ address, uiUrl: null, remedy }, { config, logger });
  }
  if (!attach) return ownEmbedded({ config, logger });

  const remedy = 'start `countersign serve` first, or set temporal.address';
  const record = readRecord(config.state);
  if (!record) throw new Fault('temporal', `No Temporal server is running for ${config.state}: ${remedy}.`);
  return connectTo({ ...onLoopback(record), remedy }, { config, logger });
}

const onLoopback = ({ port, uiPort }: Ports) => ({
  address: `${LOOPBACK}:${port}`,
  uiUrl: `http://${LOOPBACK}:${uiPort}`,
});

async function ownEmbedded({ config, logger }: Needs): Promise<Temporal> {
  const { namespace, retention } = config.temporal;
  let temporal: Temporal | undefined;
  const server = await startEmbedded({
    config,
    logger,
    onLaunch: () => void loadSdk().catch(() => undefined),
    async onServing(ports) {
      const remedy = 'run again with LOG_LEVEL=debug to see its log';
      temporal ??= await connectTo({ ...onLoopback(ports), remedy }, { config, logger });
      // At every start, since the server may be back with an empty database.
      const workflowExecutionRetentionTtl = (await import('@temporalio/common')).msToTs(retention);
      await within(
        CONNECT_MS_MAX,
        temporal.connection.workflowService.updateNamespace({
          namespace,
          config: { workflowExecutionRetentionTtl },
        }),
      ).catch((error: unknown) => logger.warn(`temporal.retention was not applied: ${messageOf(error)}`));
    },
  });
  const connected = temporal;
  if (!connected) throw new Fault('invariant', 'The Temporal server started, and nothing connected to it.');
  return { ...connected, close: () => connected.close().finally(server.stop) };
}

async function connectTo(
  { address, uiUrl, remedy }: { address: string; uiUrl: string | null; remedy: string },
  { config: { temporal: settings }, logger }: Needs,
): Promise<Temporal> {
  const { namespace } = settings;
  const { openConnection } = await loadSdk();
  const unusable = (cause: unknown): never => {
    if (cause instanceof Fault) throw cause;
    throw new Fault('temporal', `Temporal at ${address} cannot be used (${plainCause(cause)}): ${remedy}.`, {
      cause,
    });
  };

  const { connection, client, describeNamespace } = await within(
    CONNECT_MS_MAX,
    openConnection(address, settings, logger),
  ).catch(unusable);
  const describe = (ms: number) => within(ms, describeNamespace(ms));
  await describe(CONNECT_MS_MAX).catch((cause: unknown) => connection.close().then(() => unusable(cause)));

  return {
    connection,
    client,
    uiUrl: settings.ui_url?.replace(/\/+$/, '') ?? uiUrl,
    searchAttributes: await ensureSearchAttributes(connection, namespace, logger),
    healthy: () =>
      describe(HEALTH_MS_MAX).then(
        () => true,
        () => false,
      ),
    close: () => connection.close(),
  };
}

/** The SDK retries on its own, past any deadline it is given. */
async function within<T>(ms: number, work: Promise<T>): Promise<T> {
  const done = new AbortController();
  const late = sleep(ms, undefined, { signal: done.signal }).then(() => {
    throw new Error(`no answer in ${ms / 1000} s`);
  });
  return Promise.race([work, late]).finally(() => done.abort());
}

/** The SDK's native errors are nested debug dumps, whose last quoted message is the part for people. */
function plainCause(error: unknown): string {
  const text = messageOf(error);
  const quoted = [...text.matchAll(/(?:message|error): "([^"]+)"/g)].at(-1)?.[1];
  return shorten(quoted ?? text, 200).replace(/\.$/, '');
}
