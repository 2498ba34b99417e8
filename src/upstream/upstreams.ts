import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { upstreamServers } from '../config/servers.js';
import type { JsonObject } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { Route, SendOptions, Upstreams, UpstreamState } from '../core/upstream.js';
import { callerKey } from '../core/request.js';
import { createResults, type Results } from '../load/results.js';
import type { TokenSource } from './oauth/tokens.js';
import { TargetClient } from './target-client.js';
import { ProcessGroups } from './process-groups.js';
import { fingerprintOf, targetKeyOf, targetOf } from './target.js';
import { after, notSent, type WireReply } from './wire.js';

const REAP_MS_MAX = 30_000;
const REAP_MS_MIN = 50;
/** For one agent and one server. */
const WINDOWS_MAX = 16;
const STATES_BY_WEIGHT = ['up', 'down', 'connecting'] as const;

export interface ReconfigurableUpstreams extends Upstreams {
  /** Call after the config or `runsHere` has changed: connections whose settings differ are replaced. */
  reconfigure(): void;
}

/** Connects to nothing until a route is first used. */
export function createUpstreams(parts: {
  config: () => Config;
  logger: Logger;
  /** For servers with `oauth`. */
  tokens?: TokenSource;
  /** Shared with whatever else in the process holds results. */
  results?: Results;
  /** False for a server that is another node's to start. */
  runsHere?: (server: string) => boolean;
}): ReconfigurableUpstreams {
  const { config, logger, tokens, runsHere = () => true } = parts;
  const results = parts.results ?? createResults(() => config().limits.bytes_in_flight);
  const targetHere = (route: Route) => (runsHere(route.server) ? targetOf(config(), route) : undefined);
  const groups = new ProcessGroups();
  const clients = new Map<string, TargetClient>();
  const used = new WeakSet<TargetClient>();
  const draining = new Set<TargetClient>();
  let reaper: NodeJS.Timeout | undefined;
  let closed = false;

  function newClient(route: Route): TargetClient | undefined {
    const target = targetOf(config(), route);
    if (!target) return undefined;
    if (target.window !== undefined) makeRoomForWindow(route);
    const client = new TargetClient(target, route, { config, logger, groups, tokens, results });
    clients.set(target.key, client);
    return client;
  }

  function clientOf(route: Route): TargetClient | undefined {
    if (closed || !runsHere(route.server)) return undefined;
    const client = clients.get(targetKeyOf(config(), route) ?? '') ?? newClient(route);
    if (!client) return undefined;
    client.usedAt = Date.now();
    reaper ??= scheduleReaping();
    return client;
  }

  /** A name costs its caller nothing, and the gateway a process. The one that has been quiet longest goes. */
  function makeRoomForWindow({ server, agent, user }: Route): void {
    const windows = [...clients.values()].filter(
      ({ target, route }) =>
        target.window !== undefined &&
        route.server === server &&
        callerKey(route) === callerKey({ agent, user }),
    );
    // The process that only proved that the server starts. Some servers cannot run twice.
    const unnamed = clients.get(targetHere({ server, agent, user })?.key ?? '');
    if (unnamed && !used.has(unnamed) && !unnamed.busy && unnamed.listeners.empty) discard(unnamed);
    const quietFirst = windows.filter(({ busy }) => !busy).sort((a, b) => a.usedAt - b.usedAt);
    for (const client of quietFirst.slice(0, Math.max(0, windows.length + 1 - WINDOWS_MAX))) discard(client);
  }

  const whyNoClient = () => (closed ? 'the gateway is shutting down' : 'it is not in the config');

  function requireClient(route: Route): TargetClient {
    const client = clientOf(route);
    if (!client) throw new Fault('upstream', `Server "${route.server}" is not available: ${whyNoClient()}.`);
    return client;
  }

  function discard(client: TargetClient): void {
    clients.delete(client.target.key);
    draining.add(client);
    void client.drain().then(() => draining.delete(client));
  }

  function scheduleReaping(): NodeJS.Timeout {
    return after(Math.max(REAP_MS_MIN, Math.min(config().timing.idle / 2, REAP_MS_MAX)), () => {
      for (const client of clients.values()) {
        if (Date.now() - client.usedAt < config().timing.idle || client.busy) continue;
        // Kept, so that the refusal is still reported when someone looks.
        if (client.refusal) continue;
        if (client.listeners.empty) discard(client);
        else if (client.listeners.uris.length === 0) client.disconnect();
      }
      reaper = clients.size > 0 ? scheduleReaping() : undefined;
    }).unref();
  }

  function request(
    route: Route,
    method: string,
    params?: JsonObject,
    options?: SendOptions,
  ): Promise<WireReply> {
    const client = clientOf(route);
    if (!client) return Promise.resolve(notSent(whyNoClient()));
    used.add(client);
    const timeoutMs = options?.timeoutMs ?? client.target.server.timeout;
    return client.request(route, { ...options, method, params, timeoutMs });
  }

  function stateOf(name: string): UpstreamState {
    const own = [...clients.values()].filter(({ route }) => route.server === name);
    const connectors = own.map(({ connector }) => connector);
    const states = own.map((client) => (client.refusal ? 'down' : client.connector.state));
    const state = STATES_BY_WEIGHT.find((each) => states.includes(each)) ?? 'idle';
    const refusal = own.find((client) => client.refusal)?.refusal;
    const failure = state === 'down' ? connectors.find((connector) => connector.problem)?.problem : undefined;
    const problem = (refusal ?? failure)?.message;
    return {
      name,
      state,
      connections: connectors.filter(({ live }) => live).length,
      ...(problem && { problem }),
      ...(refusal && { credentials: 'refused' }),
    };
  }

  return {
    request,
    callTool: (route, { tool, args }, options) =>
      request(route, 'tools/call', { name: tool, arguments: args }, options),
    describe: async (route) => (await requireClient(route).connect()).description,
    async listTools(route, { fresh, maxAgeMs } = {}) {
      const client = requireClient(route);
      const { tools } = client;
      await client.connect();
      if (fresh) tools.invalidate();
      return maxAgeMs === undefined ? tools.get() : tools.getRecent(maxAgeMs);
    },
    notify: (route, method, params) => clientOf(route)?.notify(method, params),
    listen: (route, listener) => clientOf(route)?.listen(route, listener),
    endSession(session) {
      for (const client of clients.values()) {
        if (client.target.session === session) discard(client);
        else client.listeners.endSession(session);
      }
    },
    states: () => upstreamServers(config()).map(({ name }) => stateOf(name)),
    reconfigure() {
      for (const client of [...clients.values()]) {
        const target = targetHere(client.route);
        if (
          target?.key === client.target.key &&
          fingerprintOf(target.server) === fingerprintOf(client.target.server)
        ) {
          client.target.server.timeout = target.server.timeout;
          continue;
        }
        discard(client);
        client.listeners.handOver((route) => clientOf(route)?.listeners);
      }
      // A subscriber makes no call that would open the new connection.
      for (const client of clients.values()) {
        if (client.listeners.uris.length > 0) client.connect().catch(() => undefined);
      }
    },
    async close() {
      closed = true;
      clearTimeout(reaper);
      await Promise.all([...clients.values(), ...draining].map((client) => client.close()));
      clients.clear();
    },
  };
}
