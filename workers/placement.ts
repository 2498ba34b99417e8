import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Placement } from '../src/engine/parts.js';
import type { Config } from '../src/config/schema.js';
import { hashJson } from '../src/core/hash.js';
import type { Ledger } from '../src/ledger/ledger.js';
import { compileGlobs } from '../src/policy/match.js';
import type { Lease } from '../src/upstream/cluster/upstreams.js';
import { staysOnOneNode } from '../src/upstream/target.js';
import { after, atMost } from '../src/upstream/wire.js';
import { type Closer, repeatedly } from './repeat.js';

const RENEWALS_PER_LEASE = 4;

export interface NodePlacement extends Placement, Closer {
  /** Absent with one machine. */
  lease?: Lease;
}

type Role = 'gateway' | 'worker' | 'front';

const NAME_CHARS = 12;

const queueNamed = ({ temporal }: Config, identity: unknown): string =>
  `${temporal.task_queue}@${hashJson(identity).slice(-NAME_CHARS)}`;

/** With SQLite there is one machine. A gateway keeps its queue over a restart, and so knows its own lost claims at once. */
export const singleNode = (config: Config, role: Role): NodePlacement => ({
  ownQueue: queueNamed(config, role === 'gateway' ? [hostname(), config.state, config.listen] : randomUUID()),
  queueFor: () => undefined,
  isHere: () => role !== 'front',
  close: () => Promise.resolve(),
});

/** Whether a call to this server reaches a stateful one, itself or by a lookup. */
function isStateful(config: Config, name: string): boolean {
  const itsRules = config.tools.filter(({ match }) => compileGlobs(match.server)(name));
  const reachesOne = itsRules.some(({ context = {}, confirm, instead }) =>
    [...Object.values(context).map(({ call }) => call), confirm?.call, instead].some((call) =>
      staysOnOneNode(config, call?.server),
    ),
  );
  return staysOnOneNode(config, name) || reachesOne;
}

/**
 * All stateful servers live on one node, the home, which holds a lease in the ledger: a filesystem server and a
 * git server are of no use on different disks. When the lease lapses another node takes over, with new processes.
 */
export async function joinCluster(parts: {
  ledger: Ledger;
  config: () => Config;
  role: Role;
  logger: Logger;
}): Promise<NodePlacement> {
  const { ledger, config, role, logger } = parts;
  const ownQueue = queueNamed(config(), randomUUID());
  const leaseMs = () => config().timing.heartbeat;
  // A gateway is preferred, since only there can a server's own questions reach the caller.
  const afterLapseMs = () => ({ gateway: 0, worker: leaseMs() / 2, front: Infinity })[role];
  const watchers: (() => void)[] = [];
  let home: string | undefined;
  let doubt: NodeJS.Timeout | undefined;
  let contending: Promise<void> | undefined;
  let closed = false;

  function learn(holder: string | undefined): void {
    if (holder === ownQueue && home !== ownQueue) logger.info('this node now runs the stateful upstreams');
    if (holder !== ownQueue && home === ownQueue)
      logger.warn('this node has lost the lease, and stops its stateful upstreams');
    home = holder;
    for (const watcher of watchers) watcher();
  }

  async function bid(): Promise<void> {
    // Cut off from the ledger, a node must take it that its lease has gone to another.
    doubt ??= after(leaseMs() - leaseMs() / RENEWALS_PER_LEASE, () => learn(undefined)).unref();
    const holder = await ledger.contendForHome({
      node: ownQueue,
      forMs: leaseMs(),
      afterLapseMs: afterLapseMs(),
    });
    clearTimeout(doubt);
    doubt = undefined;
    learn(holder);
  }

  async function contend(): Promise<void> {
    if (!closed) await (contending ??= bid().finally(() => (contending = undefined)));
  }

  await contend();
  const renewing = repeatedly('renewing the lease', () => leaseMs() / RENEWALS_PER_LEASE, logger, contend);

  return {
    ownQueue,
    lease: {
      self: ownQueue,
      home: () => home,
      refresh: () =>
        atMost(
          leaseMs(),
          contend().catch(() => undefined),
        ),
      watch: (watcher) => watchers.push(watcher),
    },
    queueFor: (server) => (isStateful(config(), server) ? (home ?? ownQueue) : undefined),
    isHere: (server) => role !== 'front' && (home === ownQueue || !isStateful(config(), server)),
    async close() {
      closed = true;
      await renewing.close();
      if (home === ownQueue)
        await ledger.contendForHome({ node: ownQueue, forMs: 0, afterLapseMs: 0 }).catch(() => undefined);
    },
  };
}
