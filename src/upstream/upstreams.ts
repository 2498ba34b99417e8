import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { upstreamServers } from '../config/servers.js';
import type { JsonObject } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { Route, SendOptions, Upstreams, UpstreamState } from '../core/upstream.js';
import { Link } from './link.js';
import { ProcessGroups } from './process-groups.js';
import { fingerprintOf, targetOf } from './target.js';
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
  /** False for a server that is another node's to start. */
  runsHere?: (server: string) => boolean;
}): ReconfigurableUpstreams {
  const { config, logger, runsHere = () => true } = parts;
  const targetHere = (route: Route) => (runsHere(route.server) ? targetOf(config(), route) : undefined);
  const groups = new ProcessGroups();
  const links = new Map<string, Link>();
  const used = new WeakSet<Link>();
  const draining = new Set<Link>();
  let reaper: NodeJS.Timeout | undefined;
  let closed = false;

  function linkOf(route: Route): Link | undefined {
    const target = closed ? undefined : targetHere(route);
    if (!target) return undefined;
    let link = links.get(target.key);
    if (!link) {
      if (target.window !== undefined) makeRoomForWindow(route);
      links.set(target.key, (link = new Link(target, route, { config, logger, groups })));
    }
    link.usedAt = Date.now();
    reaper ??= scheduleReaping();
    return link;
  }

  /** A name costs its caller nothing, and the gateway a process. The one that has been quiet longest goes. */
  function makeRoomForWindow({ server, agent }: Route): void {
    const windows = [...links.values()].filter(
      ({ target, route }) => target.window !== undefined && route.server === server && route.agent === agent,
    );
    // The process that only proved that the server starts. Some servers cannot run twice.
    const unnamed = links.get(targetHere({ server, agent })?.key ?? '');
    if (unnamed && !used.has(unnamed) && !unnamed.busy && unnamed.audience.empty) discard(unnamed);
    const quietFirst = windows.filter(({ busy }) => !busy).sort((a, b) => a.usedAt - b.usedAt);
    for (const link of quietFirst.slice(0, Math.max(0, windows.length + 1 - WINDOWS_MAX))) discard(link);
  }

  const whyNoLink = () => (closed ? 'the gateway is shutting down' : 'it is not in the config');

  function requireLink(route: Route): Link {
    const link = linkOf(route);
    if (!link) throw new Fault('upstream', `Server "${route.server}" is not available: ${whyNoLink()}.`);
    return link;
  }

  function discard(link: Link): void {
    links.delete(link.target.key);
    draining.add(link);
    void link.drain().then(() => draining.delete(link));
  }

  function scheduleReaping(): NodeJS.Timeout {
    return after(Math.max(REAP_MS_MIN, Math.min(config().timing.idle / 2, REAP_MS_MAX)), () => {
      for (const link of links.values()) {
        if (Date.now() - link.usedAt < config().timing.idle || link.busy) continue;
        // Kept, so that the refusal is still reported when someone looks.
        if (link.refusal) continue;
        if (link.audience.empty) discard(link);
        else if (link.audience.uris.length === 0) link.disconnect();
      }
      reaper = links.size > 0 ? scheduleReaping() : undefined;
    }).unref();
  }

  function request(
    route: Route,
    method: string,
    params?: JsonObject,
    options?: SendOptions,
  ): Promise<WireReply> {
    const link = linkOf(route);
    if (!link) return Promise.resolve(notSent(whyNoLink()));
    used.add(link);
    const timeoutMs = options?.timeoutMs ?? link.target.server.timeout;
    return link.request(route, { ...options, method, params, timeoutMs });
  }

  function stateOf(name: string): UpstreamState {
    const own = [...links.values()].filter(({ route }) => route.server === name);
    const dialers = own.map(({ dialer }) => dialer);
    const states = own.map((link) => (link.refusal ? 'down' : link.dialer.state));
    const state = STATES_BY_WEIGHT.find((each) => states.includes(each)) ?? 'idle';
    const refusal = own.find((link) => link.refusal)?.refusal;
    const failure = state === 'down' ? dialers.find((dialer) => dialer.problem)?.problem : undefined;
    const problem = (refusal ?? failure)?.message;
    return {
      name,
      state,
      connections: dialers.filter(({ line }) => line).length,
      ...(problem && { problem }),
      ...(refusal && { credentials: 'refused' }),
    };
  }

  return {
    request,
    callTool: (route, { tool, args }, options) =>
      request(route, 'tools/call', { name: tool, arguments: args }, options),
    describe: async (route) => (await requireLink(route).dialer.connect()).description,
    async listTools(route, { fresh, maxAgeMs } = {}) {
      const { dialer, tools } = requireLink(route);
      if (!dialer.line) await dialer.connect();
      if (fresh) tools.invalidate();
      return maxAgeMs === undefined ? tools.get() : tools.getRecent(maxAgeMs);
    },
    notify: (route, method, params) => linkOf(route)?.notify(method, params),
    listen: (route, listener) => linkOf(route)?.listen(route, listener),
    endSession(session) {
      for (const link of links.values()) {
        if (link.target.session === session) discard(link);
        else link.audience.endSession(session);
      }
    },
    states: () => upstreamServers(config()).map(({ name }) => stateOf(name)),
    reconfigure() {
      for (const link of [...links.values()]) {
        const target = targetHere(link.route);
        if (
          target?.key === link.target.key &&
          fingerprintOf(target.server) === fingerprintOf(link.target.server)
        ) {
          link.target.server.timeout = target.server.timeout;
          continue;
        }
        discard(link);
        link.audience.handOver((route) => linkOf(route)?.audience);
      }
      // A subscriber makes no call that would open the new connection.
      for (const { audience, dialer } of links.values()) {
        if (audience.uris.length > 0) dialer.connect().catch(() => undefined);
      }
    },
    async close() {
      closed = true;
      clearTimeout(reaper);
      await Promise.all([...links.values(), ...draining].map((link) => link.close()));
      links.clear();
    },
  };
}
