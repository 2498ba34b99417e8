import { upstreamServers } from '../../config/servers.js';
import type { JsonObject } from '../../core/json.js';
import type { Caller } from '../../core/upstream.js';
import { CODES } from '../../upstream/codes.js';
import { LISTS } from '../../upstream/wire.js';
import type { Gatherer } from './gather.js';
import { LOG_LEVELS, passesLevel, rankOf } from './notices.js';
import type { Relay } from './relay.js';
import type { Resources } from './resources.js';
import { failure, objectAt, type Outcome } from './rpc.js';
import {
  callerKeyIn,
  callerIn,
  type Exchange,
  type McpParts,
  routeTo,
  type Scope,
  serversOf,
} from './scope.js';

const SUBSCRIPTIONS_MAX = 1000;
const URI_CHARS_MAX = 8192;
const WATCH_CONFIG_MS = 1000;

interface Subscription {
  server: string;
  uri: string;
}

/** What one client wants to hear outside its calls. */
export interface Subscriber {
  scope: Scope;
  /** By the URI that the client used. */
  subscriptions: Map<string, Subscription>;
  logRank?: number;
  /** By server. Without a session, these are what its subscriptions hang on. */
  listeners: Map<string, Caller>;
}

export type Subscribers = ReturnType<typeof createSubscribers>;

/** Clients share upstream connections, so each hears only the logs it asked for, and none silences another's. */
export function createSubscribers(parts: McpParts, gatherer: Gatherer, relay: Relay, resources: Resources) {
  const { upstreams, config } = parts;
  const all = new Set<Subscriber>();

  function sharing(server: string, { agent, session }: Scope): Subscriber[] {
    const connection = upstreamServers(config()).find(({ name }) => name === server)?.connection;
    return [...all].filter(
      ({ scope }) =>
        (scope.server ?? server) === server &&
        ((connection === 'shared' && (agent.user ?? scope.agent.user) === undefined) ||
          callerKeyIn(scope) === callerKeyIn({ agent })) &&
        (connection !== 'per_session' || scope.session === session),
    );
  }

  function open(scope: Scope): Subscriber {
    const subscriber = { scope, subscriptions: new Map(), listeners: new Map() };
    all.add(subscriber);
    return subscriber;
  }

  async function subscribe(subscriber: Subscriber, exchange: Exchange): Promise<Outcome> {
    const asked = String(exchange.params.uri);
    if (subscriber.subscriptions.size >= SUBSCRIPTIONS_MAX || asked.length > URI_CHARS_MAX) {
      const limits = `${SUBSCRIPTIONS_MAX} subscriptions, to URIs of up to ${URI_CHARS_MAX} characters`;
      return failure(CODES.invalidParams, `A client may hold ${limits}.`);
    }
    return resources.atOwner(exchange, exchange.params.uri, async (server, uri) => {
      const caller =
        subscriber.scope.session === undefined ? subscriber.listeners.get(server) : exchange.caller;
      if (!caller)
        return failure(CODES.invalidRequest, 'A subscription needs a session. Send initialize first.');
      // Noted first: the first update may overtake the answer.
      subscriber.subscriptions.set(asked, { server, uri });
      const params = { ...exchange.params, uri };
      const outcome = await relay.send(server, 'resources/subscribe', { ...exchange, caller }, params);
      if ('error' in outcome) subscriber.subscriptions.delete(asked);
      return outcome;
    });
  }

  async function unsubscribe({ subscriptions }: Subscriber, exchange: Exchange): Promise<Outcome> {
    const asked = String(exchange.params.uri);
    const dropped = subscriptions.get(asked);
    if (!dropped) return { result: {} };
    subscriptions.delete(asked);
    return relay.send(dropped.server, 'resources/unsubscribe', exchange, {
      ...exchange.params,
      uri: dropped.uri,
    });
  }

  async function setLevel(subscriber: Subscriber, exchange: Exchange): Promise<Outcome> {
    const rank = rankOf(exchange.params.level);
    if (rank < 0) return failure(CODES.invalidParams, `"level" must be one of ${LOG_LEVELS.join(', ')}.`);
    subscriber.logRank = rank;
    await gatherer.gather(subscriber.scope, async (server) => {
      const { capabilities } = await upstreams.describe(routeTo(server, subscriber.scope));
      if (!objectAt(capabilities, 'logging')) return;
      const lowest = Math.min(
        rank,
        ...sharing(server, subscriber.scope).map(({ logRank }) => logRank ?? rank),
      );
      await relay.send(server, 'logging/setLevel', exchange, {
        ...exchange.params,
        level: LOG_LEVELS[lowest],
      });
    });
    return { result: {} };
  }

  function listenAt(server: string, subscriber: Subscriber, client: Caller): void {
    // A grant shares its agent's connection, where a log line may be about anyone's call.
    const mayHear = (method: string) =>
      subscriber.scope.agent.grants.length === 0 || method.endsWith('/list_changed');
    const notify = (method: string, params: JsonObject | undefined) => {
      if (method === 'notifications/resources/updated') {
        const [asked] =
          [...subscriber.subscriptions].find(
            ([, each]) => each.server === server && each.uri === params?.uri,
          ) ?? [];
        client.notify(method, { ...params, uri: asked ?? params?.uri });
      } else if (mayHear(method) && passesLevel(method, params, subscriber.logRank ?? 0))
        client.notify(method, params);
    };
    const listener = { ...callerIn(subscriber.scope, client), notify };
    subscriber.listeners.set(server, listener);
    upstreams.listen(routeTo(server, subscriber.scope), listener);
  }

  /** Passes on what the servers say outside any call, and that a reload has changed the lists, until `client.gone`. */
  function attach(subscriber: Subscriber, client: Caller): void {
    const { scope } = subscriber;
    const lists = scope.server === undefined ? LISTS : ['tools'];
    const announce = () =>
      lists.forEach((list) => client.notify(`notifications/${list}/list_changed`, undefined));
    let known = config();
    let servers = serversOf(known, scope);
    for (const server of servers) listenAt(server, subscriber, client);

    const watching = setInterval(() => {
      if (config() === known) return;
      const before = servers;
      servers = serversOf((known = config()), scope);
      for (const server of servers) if (!before.includes(server)) listenAt(server, subscriber, client);
      announce();
    }, WATCH_CONFIG_MS).unref();
    const onLate = (agent: string, server: string) => {
      if (scope.server === undefined && agent === callerKeyIn(scope) && servers.includes(server)) announce();
    };
    gatherer.events.on('late', onLate);
    const stopHearing = parts.gate.onToolsAccepted((server) => {
      if (servers.includes(server)) client.notify('notifications/tools/list_changed', undefined);
    });
    client.gone.addEventListener('abort', () => {
      clearInterval(watching);
      stopHearing();
      gatherer.events.off('late', onLate);
    });
  }

  return {
    open,
    subscribe,
    unsubscribe,
    setLevel,
    attach,
    close: (subscriber: Subscriber) => all.delete(subscriber),
  };
}
