import { once } from 'node:events';
import { upstreamServers } from '../../config/servers.js';
import type { Config } from '../../config/schema.js';
import { messageOf } from '../../core/result.js';
import type { Route, Upstreams, UpstreamState } from '../../core/upstream.js';
import type { Results } from '../../load/results.js';
import { Unreachable } from '../connector.js';
import type { TokenSource } from '../oauth/tokens.js';
import { staysOnOneNode } from '../target.js';
import { createUpstreams, type ReconfigurableUpstreams } from '../upstreams.js';
import { lost, notSent } from '../wire.js';
import { type Callback, type RelayedCall } from './relayed-calls.js';
import { createFollowers } from './followers.js';
import { createRelayClient } from './relay-client.js';
import { createRelayServer } from './relay-server.js';
import type { MailboxParts } from './mailbox.js';
import { createPeers, Unanswered } from './peers.js';

const TRIES_MAX = 3;
const SILENT_HEARTBEATS_MAX = 2;

/** What this node knows of the lease on stateful servers. */
export interface Lease {
  self: string;
  home(): string | undefined;
  /** Asks the ledger now. Never throws. */
  refresh(): Promise<void>;
  /** Hears of each answer from the ledger, a few in each `timing.heartbeat`, and of its silence. */
  watch(watcher: () => void): void;
}

/** Upstreams for one node of several: a stateful server is started by the home alone, and reached through it. */
export function createClusterUpstreams(
  parts: Omit<MailboxParts, 'self'> & {
    lease: Lease;
    config: () => Config;
    tokens?: TokenSource;
    results?: Results;
  },
): ReconfigurableUpstreams {
  const { lease, config, logger, tokens, results } = parts;
  const { self } = lease;
  const nodeOf = (server: string) => (staysOnOneNode(config(), server) ? lease.home() : self);
  const local = createUpstreams({
    config,
    logger,
    tokens,
    results,
    runsHere: (server) => nodeOf(server) === self,
  });
  const peers = createPeers<RelayedCall | Callback>({
    ...parts,
    self,
    silenceMsMax: () => config().timing.heartbeat * SILENT_HEARTBEATS_MAX,
    serve(body, from, over) {
      if (body.op === 'callback') return relayClient.hear(body, over);
      // The asker waits, and turns to the next home when this one gives up the lease.
      return closing ? once(over, 'abort') : relayServer.run(body, from, over);
    },
  });
  const relayServer: ReturnType<typeof createRelayServer> = createRelayServer({
    local,
    peers,
    config,
    isHome: () => lease.home() === self,
  });
  const relayClient: ReturnType<typeof createRelayClient> = createRelayClient({ peers, config });
  const followers = createFollowers({ self, nodeOf, local, relayClient, request: (...all) => send(...all) });
  let home = lease.home();
  let statesAtHome: UpstreamState[] = [];
  let closing = false;

  /** Follows a server that moves meanwhile, unless the request may have had an effect. */
  async function atItsNode<T>(
    { server }: Route,
    harmless: boolean,
    here: () => Promise<T>,
    there: (home: string) => Promise<T>,
  ): Promise<T> {
    for (let tries = 1; ; tries++) {
      if (tries > 1 || nodeOf(server) === undefined) await lease.refresh();
      const node = nodeOf(server);
      if (node === self || closing) return here();
      if (node === undefined)
        throw new Unreachable(
          server,
          'no node runs it; check the ledger, and that a node with a worker is up',
        );
      try {
        return await there(node);
      } catch (error) {
        if (!(error instanceof Unanswered)) throw error;
        const moved = error.code === 'not_home';
        if (tries < TRIES_MAX && (moved || (harmless && nodeOf(server) !== node))) continue;
        if (error.code === 'undelivered') followers.missed(server);
        throw moved ? new Unreachable(server, error.message) : error;
      }
    }
  }

  const send: Upstreams['request'] = (route, method, params, options = {}) =>
    atItsNode(
      route,
      options.harmless ?? false,
      () => local.request(route, method, params, options),
      (node) => relayClient.request(node, route, { ...options, method, params }),
    ).catch((error: unknown) => {
      if (error instanceof Unreachable) return notSent(error.reason);
      return lost(messageOf(error));
    });

  const read = <T>(route: Route, here: () => Promise<T>, there: (home: string) => Promise<T>) =>
    atItsNode(route, true, here, there).catch((error: unknown) => {
      throw error instanceof Unanswered ? new Unreachable(route.server, error.message) : error;
    });

  function tellHome(call: RelayedCall): void {
    if (home !== undefined && home !== self) peers.tell(home, call);
  }

  async function keepAlive(): Promise<void> {
    await peers.keepAlive();
    if (home === undefined || home === self) return;
    const timeoutMs = config().timing.heartbeat;
    const states = await peers.call(home, { op: 'states' }, { timeoutMs }).catch(() => []);
    statesAtHome = states as UpstreamState[];
  }

  lease.watch(() => {
    if (closing) return;
    const before = home;
    home = lease.home();
    if (home !== before) {
      statesAtHome = [];
      peers.abandon(before, 'the node that ran it has gone');
      relayServer.stepDown();
      local.reconfigure();
    }
    followers.settle();
    keepAlive().catch((error: unknown) =>
      logger.warn({ cause: messageOf(error) }, 'cannot reach the other nodes'),
    );
  });

  return {
    describe: (route) =>
      read(
        route,
        () => local.describe(route),
        (node) => relayClient.describe(node, route),
      ),
    listTools: (route, options = {}) =>
      read(
        route,
        () => local.listTools(route, options),
        (node) => relayClient.listTools(node, route, options),
      ),
    callTool: (route, { tool, args }, options) =>
      send(route, 'tools/call', { name: tool, arguments: args }, options),
    async request(route, method, params, options) {
      const subscription = [String(params?.uri), route, options?.caller] as const;
      if (method === 'resources/subscribe') followers.subscribe(...subscription);
      if (method === 'resources/unsubscribe') followers.unsubscribe(...subscription);
      const reply = await send(route, method, params, options);
      if (method === 'resources/subscribe' && reply.kind !== 'result') followers.unsubscribe(...subscription);
      return reply;
    },
    notify(route, method, params) {
      if (nodeOf(route.server) === self) local.notify(route, method, params);
      else tellHome({ op: 'notify', route, method, params });
    },
    listen: (route, listener) => followers.listen(route, listener),
    endSession(session) {
      const servers = upstreamServers(config());
      local.endSession(session);
      followers.endSession(
        session,
        servers.map(({ name }) => name),
      );
      if (servers.some(({ connection }) => connection === 'per_session'))
        tellHome({ op: 'endSession', session });
    },
    states: () =>
      local
        .states()
        .map(
          (own) => (nodeOf(own.name) !== self && statesAtHome.find(({ name }) => name === own.name)) || own,
        ),
    reconfigure() {
      local.reconfigure();
      followers.settle();
    },
    async close() {
      closing = true;
      await local.close();
      await peers.close();
    },
  };
}
