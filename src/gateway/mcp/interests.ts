import type { JsonObject } from '../../core/json.js';
import type { Caller } from '../../core/upstream.js';
import type { Gatherer } from './gather.js';
import { LOG_LEVELS, passesLevel, rankOf } from './notices.js';
import { outcomeOf, type Relay } from './relay.js';
import type { Resources } from './resources.js';
import { CODES, failure, objectAt, type Outcome } from './rpc.js';
import { type Exchange, type McpParts, routeTo, type Scope, serversOf } from './scope.js';

const SUBSCRIPTIONS_MAX = 1000;
const URI_CHARS_MAX = 8192;

interface Subscription {
  server: string;
  uri: string;
}

/** What one client wants to hear outside its calls. */
export interface Interest {
  scope: Scope;
  /** By the URI that the client used. */
  subscriptions: Map<string, Subscription>;
  logRank?: number;
}

export type Interests = ReturnType<typeof createInterests>;

/** Clients share upstream connections, so each hears only what it asked for, and none switches off another's. */
export function createInterests(parts: McpParts, gatherer: Gatherer, relay: Relay, resources: Resources) {
  const { upstreams, config } = parts;
  const all = new Set<Interest>();

  function sharing(server: string, { agent, session }: Scope): Interest[] {
    const connection = config().servers.find(({ name }) => name === server)?.connection;
    return [...all].filter(
      ({ scope }) =>
        (scope.server ?? server) === server &&
        (connection === 'shared' || scope.agent.name === agent.name) &&
        (connection !== 'per_session' || scope.session === session),
    );
  }

  function open(scope: Scope): Interest {
    const interest = { scope, subscriptions: new Map() };
    all.add(interest);
    return interest;
  }

  async function subscribe(interest: Interest, exchange: Exchange): Promise<Outcome> {
    const asked = String(exchange.params.uri);
    if (interest.subscriptions.size >= SUBSCRIPTIONS_MAX || asked.length > URI_CHARS_MAX) {
      const limits = `${SUBSCRIPTIONS_MAX} subscriptions, to URIs of up to ${URI_CHARS_MAX} characters`;
      return failure(CODES.invalidParams, `A client may hold ${limits}.`);
    }
    return resources.atOwner(exchange, exchange.params.uri, async (server, uri) => {
      // Noted first: the first update may overtake the answer.
      interest.subscriptions.set(asked, { server, uri });
      const outcome = await relay.send(server, 'resources/subscribe', exchange, { ...exchange.params, uri });
      if ('error' in outcome) interest.subscriptions.delete(asked);
      return outcome;
    });
  }

  async function unsubscribe({ scope, subscriptions }: Interest, asked: string): Promise<Outcome> {
    const dropped = subscriptions.get(asked);
    if (!dropped) return { result: {} };
    subscriptions.delete(asked);
    const { server, uri } = dropped;
    const wanted = sharing(server, scope).some((other) =>
      [...other.subscriptions.values()].some((kept) => kept.server === server && kept.uri === uri),
    );
    if (wanted) return { result: {} };
    return outcomeOf(
      server,
      await upstreams.request(routeTo(server, scope), 'resources/unsubscribe', { uri }),
    );
  }

  async function setLevel(interest: Interest, exchange: Exchange): Promise<Outcome> {
    const rank = rankOf(exchange.params.level);
    if (rank < 0) return failure(CODES.invalidParams, `"level" must be one of ${LOG_LEVELS.join(', ')}.`);
    interest.logRank = rank;
    await gatherer.gather(interest.scope, async (server) => {
      const { capabilities } = await upstreams.describe(routeTo(server, interest.scope));
      if (!objectAt(capabilities, 'logging')) return;
      const lowest = Math.min(rank, ...sharing(server, interest.scope).map(({ logRank }) => logRank ?? rank));
      await relay.send(server, 'logging/setLevel', exchange, {
        ...exchange.params,
        level: LOG_LEVELS[lowest],
      });
    });
    return { result: {} };
  }

  /** Passes on what the servers say outside any call, until `client.gone`. */
  function attach(interest: Interest, client: Caller): void {
    const { scope, subscriptions } = interest;
    const servers = serversOf(config(), scope);
    for (const server of servers) {
      const notify = (method: string, params: JsonObject | undefined) => {
        if (method !== 'notifications/resources/updated') {
          if (passesLevel(method, params, interest.logRank ?? 0)) client.notify(method, params);
          return;
        }
        const updated = String(params?.uri);
        const matches = [...subscriptions].filter(
          ([, each]) => each.server === server && covers(each.uri, updated),
        );
        const uris = matches.map(([asked, { uri }]) => (uri === updated ? asked : updated));
        for (const uri of new Set(uris)) client.notify(method, { ...params, uri });
      };
      upstreams.listen(routeTo(server, scope), { ...client, notify });
    }
    const announce = (agent: string, server: string) => {
      if (scope.server !== undefined || agent !== scope.agent.name || !servers.includes(server)) return;
      for (const list of ['tools', 'prompts', 'resources'])
        client.notify(`notifications/${list}/list_changed`, undefined);
    };
    gatherer.events.on('late', announce);
    client.gone.addEventListener('abort', () => gatherer.events.off('late', announce), { once: true });
  }

  /** With `tellServers`, also ends the subscriptions that no other client shares. */
  function close(interest: Interest, tellServers: boolean): void {
    all.delete(interest);
    if (!tellServers) return;
    for (const [asked, { server }] of interest.subscriptions) {
      const own = config().servers.find(({ name }) => name === server)?.connection === 'per_session';
      if (!own || interest.scope.session === undefined) void unsubscribe(interest, asked);
    }
  }

  return { open, subscribe, unsubscribe, setLevel, attach, close };
}

/** An update may name a part of the resource that was subscribed to. */
const covers = (subscribed: string, updated: string): boolean =>
  updated.startsWith(subscribed) &&
  (subscribed.endsWith('/') || /^(?:$|[/?#])/.test(updated.slice(subscribed.length)));
