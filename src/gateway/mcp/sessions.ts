import { randomUUID } from 'node:crypto';
import { upstreamServers } from '../../config/servers.js';
import { sha256 } from '../../core/hash.js';
import { isObject, type JsonObject } from '../../core/json.js';
import type { Subscribers } from './subscribers.js';
import { Recent } from './recent.js';
import { objectAt } from './rpc.js';
import { callerKeyIn, type McpParts, ownerOf, type Scope } from './scope.js';
import { Session } from './session.js';

const SESSIONS_PER_AGENT_MAX = 1000;
const ENDED_IDS_MAX = 10_000;
const REAP_EVERY_MS_MAX = 10_000;
const ABILITIES: [name: string, part?: string][] = [
  ['roots'],
  ['sampling'],
  ['elicitation'],
  ['roots', 'listChanged'],
  ['sampling', 'context'],
  ['sampling', 'tools'],
  ['elicitation', 'form'],
  ['elicitation', 'url'],
];
const SESSION_ID = /^([0-9a-f-]{36}\.([01]{8}))\.([0-9a-f]{16})$/;

/**
 * A session id says what its client can do and whose it is, so any node can serve it, after a restart too. It is
 * no credential: every request is authenticated, and making up an id gives no more than `initialize` does.
 */
const seal = (body: string, scope: Scope): string => sha256(body + ownerOf(scope)).slice(0, 16);

function mintId(scope: Scope, capabilities: JsonObject): string {
  const bits = ABILITIES.map(([name, part]) =>
    (part ? objectAt(capabilities, name)?.[part] : isObject(capabilities[name])) ? 1 : 0,
  );
  const body = `${randomUUID()}.${bits.join('')}`;
  return `${body}.${seal(body, scope)}`;
}

/** Undefined unless the id is this caller's. */
function capabilitiesIn(id: string, scope: Scope): JsonObject | undefined {
  const [, body, bits, sealed] = SESSION_ID.exec(id) ?? [];
  if (!body || !bits || sealed !== seal(body, scope)) return undefined;
  const capabilities: Record<string, JsonObject> = {};
  for (const [name, part] of ABILITIES.filter((_, index) => bits[index] === '1')) {
    capabilities[name] = { ...capabilities[name], ...(part && { [part]: part === 'listChanged' || {} }) };
  }
  return capabilities;
}

export function createSessions({ upstreams, config }: McpParts, subscribers: Subscribers) {
  const live = new Map<string, Session>();
  const ended = new Recent<true>(ENDED_IDS_MAX);
  let reaper: NodeJS.Timeout | undefined;

  function create(scope: Scope, capabilities: JsonObject): Session {
    const subscriber = subscribers.open(scope);
    return new Session(subscriber, capabilities, (listener) => subscribers.attach(subscriber, listener));
  }

  function drop(session: Session): void {
    const id = session.subscriber.scope.session;
    session.close();
    subscribers.close(session.subscriber);
    if (id !== undefined && live.delete(id)) upstreams.endSession(id);
  }

  /** At the bound, the agent's own longest-silent session makes room; one with a stream goes last. */
  function admit(scope: Scope, id: string, capabilities: JsonObject): Session | 'full' {
    const own = [...live.values()].filter(
      ({ subscriber }) => callerKeyIn(subscriber.scope) === callerKeyIn(scope),
    );
    if (own.length >= SESSIONS_PER_AGENT_MAX) {
      const [spare] = own
        .filter(({ busy }) => !busy)
        .sort((a, b) => Number(a.streaming) - Number(b.streaming) || a.heardAtMs - b.heardAtMs);
      if (!spare) return 'full';
      drop(spare);
    }
    const session = create({ ...scope, session: id }, capabilities);
    live.set(id, session);
    reaper ??= reapLater();
    return session;
  }

  function reapLater(): NodeJS.Timeout {
    return setTimeout(reap, Math.min(REAP_EVERY_MS_MAX, config().timing.idle / 4)).unref();
  }

  function reap(): void {
    const { idle } = config().timing;
    for (const session of live.values()) {
      const silentMs = session.busy ? 0 : Date.now() - session.heardAtMs;
      if (silentMs >= idle) drop(session);
      else if (silentMs >= idle / 2) session.ping();
    }
    reaper = live.size > 0 ? reapLater() : undefined;
  }

  function open(scope: Scope, declared: JsonObject): Session | 'full' {
    const id = mintId(scope, declared);
    return admit(scope, id, capabilitiesIn(id, scope) ?? {});
  }

  function find(scope: Scope, id: string): Session | 'full' | undefined {
    const capabilities = capabilitiesIn(id, scope);
    if (!capabilities || ended.has(id)) return undefined;
    const session = live.get(id);
    if (session) {
      session.heardAtMs = Date.now();
      return session;
    }
    // The state of a `per_session` connection went with the session, and its client has to learn that.
    const stateful = upstreamServers(config()).some(
      ({ name, connection }) => connection === 'per_session' && (scope.server ?? name) === name,
    );
    return stateful ? undefined : admit(scope, id, capabilities);
  }

  function end(session: Session): void {
    const id = session.subscriber.scope.session;
    if (id !== undefined) ended.set(id, true);
    drop(session);
  }

  function close(): void {
    clearTimeout(reaper);
    for (const session of live.values()) drop(session);
  }

  return { open, find, end, close, passing: (scope: Scope) => create(scope, {}) };
}
