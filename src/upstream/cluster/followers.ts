import type { Caller, Route, Upstreams } from '../../core/upstream.js';
import { LISTS } from '../wire.js';
import type { RelayClient } from './relay-client.js';

/** A listener, or else a session that has subscriptions. */
interface Follower {
  route: Route;
  listener?: Caller;
  uris: Set<string>;
  /** Those that its present node has yet to be asked for. */
  lapsed: Set<string>;
  /** A list may have been served to it without this server's part. */
  shortchanged?: boolean;
  attached?: { node: string; detach: AbortController };
}

/** Keeps this node's listeners and subscriptions attached to whichever node runs their server. */
export function createFollowers(parts: {
  self: string;
  nodeOf: (server: string) => string | undefined;
  local: Upstreams;
  relayClient: RelayClient;
  request: Upstreams['request'];
}) {
  const { self, nodeOf, local, relayClient, request } = parts;
  const followers = new Map<Caller | string, Follower>();
  const sessionKey = ({ server, session }: Route) => JSON.stringify([server, session]);

  function attach(follower: Follower, node: string | undefined): void {
    const { route, listener } = follower;
    follower.attached?.detach.abort();
    const attached = (follower.attached =
      node === undefined ? node : { node, detach: new AbortController() });
    if (!attached) return;
    if (node === self) return listener && local.listen(route, listener);
    relayClient.listen(attached.node, route, listener, attached.detach.signal).catch(() => {
      if (follower.attached === attached) follower.attached = undefined;
    });
  }

  function add(key: Caller | string, route: Route, listener?: Caller): Follower {
    const follower = { route, listener, uris: new Set<string>(), lapsed: new Set<string>() };
    followers.set(key, follower);
    attach(follower, nodeOf(route.server));
    return follower;
  }

  function remove(key: Caller | string): void {
    followers.get(key)?.attached?.detach.abort();
    followers.delete(key);
  }

  async function renew({ route, listener, uris, lapsed }: Follower, uri: string): Promise<void> {
    lapsed.delete(uri);
    if (!uris.has(uri)) return;
    const reply = await request(route, 'resources/subscribe', { uri }, { caller: listener });
    // The server may be slow to start on its new node, as when the old process still holds a lock.
    if ('cause' in reply) lapsed.add(uri);
  }

  const subscriberOf = (route: Route, caller?: Caller) =>
    (caller && followers.get(caller)) ?? followers.get(sessionKey(route));

  return {
    listen(route: Route, listener: Caller): void {
      if (listener.gone.aborted || followers.has(listener)) return;
      add(listener, route, listener);
      listener.gone.addEventListener('abort', () => remove(listener), { once: true });
    },

    /** Noted before it is sent, so that a session which ends meanwhile leaves nothing behind. */
    subscribe(uri: string, route: Route, caller?: Caller): void {
      const follower =
        subscriberOf(route, caller) ?? (route.session ? add(sessionKey(route), route) : undefined);
      follower?.uris.add(uri);
    },

    unsubscribe: (uri: string, route: Route, caller?: Caller) =>
      subscriberOf(route, caller)?.uris.delete(uri),

    endSession(session: string, servers: string[]): void {
      for (const server of servers) remove(sessionKey({ server, agent: '', session }));
    },

    /** The home could not be asked about this server. */
    missed(server: string): void {
      for (const follower of followers.values()) follower.shortchanged ||= follower.route.server === server;
    },

    /** Moves those whose server has moved, or whom the home has lost. They may have missed a change. */
    settle(): void {
      for (const follower of followers.values()) {
        const node = nodeOf(follower.route.server);
        if (node !== follower.attached?.node) {
          attach(follower, node);
          follower.lapsed = new Set(follower.uris);
          follower.shortchanged = true;
        }
        if (!follower.attached) continue;
        if (follower.shortchanged)
          for (const list of LISTS)
            follower.listener?.notify(`notifications/${list}/list_changed`, undefined);
        follower.shortchanged = false;
        for (const uri of follower.lapsed) void renew(follower, uri);
      }
    },
  };
}
