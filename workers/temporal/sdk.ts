import { readFileSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { DefaultLogger, type LogLevel, NativeConnection, Runtime, type TLSConfig } from '@temporalio/worker';
import type { Level, Logger } from 'pino';
import type { Config } from '../../src/config/schema.js';
import { Fault, messageOf } from '../../src/core/result.js';
import { endingContexts } from './contexts.js';

type Settings = Config['temporal'];

// The SDK's INFO lines narrate its own life cycle, which is detail to someone who runs a gateway.
const PINO_LEVEL: Record<LogLevel, Level> = {
  TRACE: 'trace',
  DEBUG: 'trace',
  INFO: 'debug',
  WARN: 'warn',
  ERROR: 'error',
};

/** The SDK warns of this for a node's own queue, which is meant to carry activities alone. */
const ACTIVITIES_ONLY = 'No workflows registered';

let runtimeInstalled = false;

/** The SDK has one runtime for the whole process, so the first logger stays. */
function installRuntime(logger: Logger): void {
  if (runtimeInstalled) return;
  runtimeInstalled = true;
  Runtime.install({
    logger: new DefaultLogger(
      logger.isLevelEnabled('trace') ? 'DEBUG' : 'INFO',
      ({ level, message, meta }) => {
        const { error, taskToken: _taskToken, ...labels } = meta ?? {};
        logger[message.startsWith(ACTIVITIES_ONLY) ? 'debug' : PINO_LEVEL[level]](
          { ...labels, err: error as unknown },
          message,
        );
      },
    ),
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
    // The command decides the order of a shutdown; the SDK would stop the worker first.
    shutdownSignals: [],
  });
}

function readTls({ tls }: Settings): TLSConfig | boolean | undefined {
  if (typeof tls !== 'object') return tls;
  const read = (key: 'ca' | 'cert' | 'key') => {
    try {
      return tls[key] === undefined ? undefined : readFileSync(tls[key]);
    } catch (cause) {
      throw new Fault('config', `temporal.tls.${key} cannot be read: ${messageOf(cause)}.`, { cause });
    }
  };
  const [crt, key] = [read('cert'), read('key')];
  if (!crt !== !key) throw new Fault('config', 'temporal.tls needs both cert and key, or neither.');
  return {
    serverRootCACertificate: read('ca'),
    serverNameOverride: tls.server_name,
    clientCertPair: crt && key && { crt, key },
  };
}

/** The client shares the worker's connection, which is what lets a run start eagerly. */
export async function openConnection(address: string, settings: Settings, logger: Logger) {
  installRuntime(logger);
  const options = settings.address
    ? { tls: readTls(settings), apiKey: settings.api_key }
    : { grpcCompression: { codec: 'none' as const } };
  const connection = await NativeConnection.connect({ address, ...options });
  const { namespace } = settings;
  return {
    connection,
    client: new Client({ connection, namespace }),
    describeNamespace: (withinMs: number) =>
      endingContexts(connection, () =>
        connection.withDeadline(Date.now() + withinMs, () =>
          connection.workflowService.describeNamespace({ namespace }),
        ),
      ),
  };
}
