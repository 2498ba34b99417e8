import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { Placement } from '../activities/parts.js';
import type { Config } from '../src/config/schema.js';
import type { Ledger } from '../src/ledger/ledger.js';
import { type Closer, repeatedly } from './repeat.js';

const RENEWALS_PER_LEASE = 4;

export interface NodePlacement extends Placement, Closer {
  /** This node's own task queue, if it has to serve one. */
  ownQueue?: string;
}

/** With SQLite there is one machine. */
export const singleNode = (hasWorker: boolean): NodePlacement => ({
  queueFor: () => undefined,
  isHere: () => hasWorker,
  close: () => Promise.resolve(),
});

/** Servers whose state lives in a process or a session of one node. */
function isStateful({ servers, tools }: Config, name: string): boolean {
  const stateful = (wanted: string | undefined) =>
    servers.some(
      (server) =>
        server.name === wanted && (server.transport === 'stdio' || server.connection === 'per_session'),
    );
  const reachesOne = tools.some(({ context = {}, confirm, instead }) =>
    [...Object.values(context).map(({ call }) => call), confirm?.call, instead].some((call) =>
      stateful(call?.server),
    ),
  );
  return stateful(name) || reachesOne;
}

/**
 * All stateful servers live on one node, the home, which holds a lease in the ledger: a filesystem server and a
 * git server are of no use on different disks. When the lease lapses another node takes over, with new processes.
 */
export async function joinCluster(parts: {
  ledger: Ledger;
  config: () => Config;
  role: 'gateway' | 'worker' | 'front';
  logger: Logger;
}): Promise<NodePlacement> {
  const { ledger, config, role, logger } = parts;
  const ownQueue = `${config().temporal.task_queue}@${randomUUID()}`;
  const leaseMs = () => config().timing.heartbeat;
  // A gateway is preferred, since only there can a server's own questions reach the caller.
  const afterLapseMs = () => ({ gateway: 0, worker: leaseMs() / 2, front: Infinity })[role];
  let home: string | undefined;

  async function contend(): Promise<void> {
    const holder = await ledger.contendForHome({
      node: ownQueue,
      forMs: leaseMs(),
      afterLapseMs: afterLapseMs(),
    });
    if (holder === ownQueue && home !== ownQueue) logger.info('this node now runs the stateful upstreams');
    home = holder;
  }
  await contend();
  const renewing = repeatedly('renewing the lease', () => leaseMs() / RENEWALS_PER_LEASE, logger, contend);

  return {
    ownQueue,
    queueFor: (server) => (isStateful(config(), server) ? (home ?? ownQueue) : undefined),
    isHere: (server) => role !== 'front' && (home === ownQueue || !isStateful(config(), server)),
    async close() {
      await renewing.close();
      if (home === ownQueue)
        await ledger.contendForHome({ node: ownQueue, forMs: 0, afterLapseMs: 0 }).catch(() => undefined);
    },
  };
}
