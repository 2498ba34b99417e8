import type { JsonObject } from '../core/json.js';
import type { Caller, Route } from '../core/upstream.js';
import { callerKey } from '../core/request.js';

/** A listener, or else a session, whose listener may come and go. */
type Subscriber = Caller | string;

const sessionOf = (route: Route): string => JSON.stringify([callerKey(route), route.session]);

/** The clients that listen to one connection, and their resource subscriptions. It outlives reconnections. */
export class Listeners {
  private readonly routes = new Map<Caller, Route>();
  private readonly subscriptions = new Map<string, Map<Subscriber, Route>>();

  /** `onUnwanted` hears of each resource whose last subscriber has gone. */
  constructor(private readonly onUnwanted: (uri: string) => void) {}

  get empty(): boolean {
    return this.routes.size === 0 && this.subscriptions.size === 0;
  }

  get uris(): string[] {
    return [...this.subscriptions.keys()];
  }

  get members(): [Caller, Route][] {
    return [...this.routes];
  }

  add(route: Route, listener: Caller): void {
    if (listener.gone.aborted || this.routes.has(listener)) return;
    this.routes.set(listener, route);
    listener.gone.addEventListener('abort', () => this.remove(route, listener), { once: true });
  }

  subscribe(uri: string, route: Route, caller?: Caller): void {
    const subscribers = this.subscriptions.get(uri) ?? new Map<Subscriber, Route>();
    this.subscriptions.set(uri, subscribers.set(this.subscriberOf(route, caller), route));
  }

  unsubscribe(uri: string, route: Route, caller?: Caller): void {
    const leaving = this.subscriberOf(route, caller);
    this.release((subscriber, _route, each) => each === uri && subscriber === leaving);
  }

  endSession(session: string): void {
    this.release((_subscriber, route) => route.session === session);
  }

  broadcast(method: string, params: JsonObject | undefined): void {
    for (const listener of this.routes.keys()) listener.notify(method, params);
  }

  /** An update may name a part of the resource that was subscribed to. */
  resourceUpdated(method: string, params: JsonObject | undefined): void {
    const updated = String(params?.uri);
    const groups = [...this.subscriptions]
      .filter(([uri]) => updated === uri || updated.startsWith(uri.endsWith('/') ? uri : `${uri}/`))
      .map(([, subscribers]) => subscribers);
    for (const [listener, route] of this.routes)
      if (groups.some((group) => group.has(listener) || group.has(sessionOf(route))))
        listener.notify(method, params);
  }

  newestWithRoots(): Caller | undefined {
    return [...this.routes.keys()].findLast(({ capabilities }) => capabilities.roots);
  }

  /** Moves listeners and subscriptions to wherever their routes lead after a change of config. */
  handOver(successorOf: (route: Route) => Listeners | undefined): void {
    for (const [listener, route] of this.routes) successorOf(route)?.add(route, listener);
    for (const [uri, subscribers] of this.subscriptions)
      for (const [subscriber, route] of subscribers)
        successorOf(route)?.subscribe(uri, route, typeof subscriber === 'string' ? undefined : subscriber);
    this.broadcast('notifications/tools/list_changed', undefined);
    this.routes.clear();
    this.subscriptions.clear();
  }

  private subscriberOf(route: Route, caller?: Caller): Subscriber {
    return caller && this.routes.has(caller) ? caller : sessionOf(route);
  }

  private remove(route: Route, listener: Caller): void {
    this.routes.delete(listener);
    // With no session id, no `endSession` will come: the last listener takes the subscriptions along.
    const session = sessionOf(route);
    const last = !route.session && ![...this.routes.values()].some((other) => sessionOf(other) === session);
    this.release((subscriber) => subscriber === listener || (last && subscriber === session));
  }

  private release(leaves: (subscriber: Subscriber, route: Route, uri: string) => boolean): void {
    for (const [uri, subscribers] of this.subscriptions) {
      for (const [subscriber, route] of subscribers)
        if (leaves(subscriber, route, uri)) subscribers.delete(subscriber);
      if (subscribers.size > 0) continue;
      this.subscriptions.delete(uri);
      this.onUnwanted(uri);
    }
  }
}
