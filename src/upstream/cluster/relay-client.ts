import type { Config } from '../../config/schema.js';
import type { Caller, ListOptions, Route, ToolDefinition, UpstreamDescription } from '../../core/upstream.js';
import { callerKey } from '../../core/request.js';
import type { Request } from '../connection.js';
import { errorAnswerOf } from '../relay.js';
import { lost, type WireReply } from '../wire.js';
import type {
  Callback,
  CallerRef,
  RelayedCall,
  QuestionAnswer,
  RequestAnswer,
  ToolsAnswer,
} from './relayed-calls.js';
import type { Peers } from './peers.js';

/** The side of a node that is not home. Whatever returns a promise rejects as `Peers.call` does. */
export function createRelayClient({
  peers,
  config,
}: {
  peers: Peers<RelayedCall | Callback>;
  config: () => Config;
}) {
  const ids = new WeakMap<object, number>();
  /** The clients that have a relayed call open, which are all that the home may speak to. */
  const present = new Map<number, { caller: Caller; calls: number }>();
  /** By server and agent. The home is asked each time, and sends a list only if it differs. */
  const toolLists = new Map<string, Required<ToolsAnswer>>();
  let nextId = 0;

  /** The home applies the real limits, and says which was reached. This one is for a home that is stuck. */
  function timeLimitMs({ server }: Route, timeoutMs?: number): number {
    const { servers, timing } = config();
    const callMs = timeoutMs ?? servers.find(({ name }) => name === server)?.timeout ?? 0;
    return timing.handshake + callMs + timing.heartbeat;
  }

  function idOf(thing: object): number {
    const id = ids.get(thing) ?? nextId++;
    ids.set(thing, id);
    return id;
  }

  async function onBehalfOf<T>(caller: Caller | undefined, run: (ref?: CallerRef) => Promise<T>): Promise<T> {
    if (!caller) return run();
    const id = idOf(caller);
    const entry = present.get(id) ?? { caller, calls: 0 };
    present.set(id, entry);
    entry.calls++;
    try {
      return await run({
        id,
        client: idOf(typeof caller.client === 'object' ? caller.client : caller),
        capabilities: caller.capabilities,
      });
    } finally {
      if (--entry.calls === 0) present.delete(id);
    }
  }

  return {
    describe: (home: string, route: Route) =>
      peers.call(
        home,
        { op: 'describe', route },
        { timeoutMs: timeLimitMs(route, 0) },
      ) as Promise<UpstreamDescription>,

    async listTools(home: string, route: Route, options: ListOptions): Promise<ToolDefinition[]> {
      const key = JSON.stringify([route.server, callerKey(route)]);
      const known = toolLists.get(key);
      const call: RelayedCall = { op: 'tools', route, ...options, knownSha256: known?.sha256 };
      const timeoutMs = timeLimitMs(route, config().timing.handshake);
      const { sha256, tools = known?.tools ?? [] } = (await peers.call(home, call, {
        timeoutMs,
      })) as ToolsAnswer;
      toolLists.set(key, { sha256, tools });
      return tools;
    },

    async request(home: string, route: Route, request: Omit<Request, 'timeoutMs'> & { timeoutMs?: number }) {
      const { method, params, caller, onAnswer, ...options } = request;
      const limits = {
        signal: options.harmless ? caller?.gone : undefined,
        timeoutMs: timeLimitMs(route, options.timeoutMs),
      };
      const { reply, timedOut, answers } = (await onBehalfOf(caller, (ref) =>
        peers.call(home, { op: 'request', route, method, params, options, caller: ref }, limits),
      )) as RequestAnswer;
      for (const answer of answers) onAnswer?.(...answer);
      const late = Promise.resolve(lost('a late reply is not passed between nodes'));
      return (timedOut ? { ...reply, late } : reply) as WireReply;
    },

    /** Lasts until `signal`, or until the home has lost track of it. */
    listen: (home: string, route: Route, listener: Caller | undefined, signal: AbortSignal) =>
      onBehalfOf(listener, (caller) => peers.call(home, { op: 'attend', route, caller }, { signal })),

    async hear({ type, caller: id, method, params }: Callback, over: AbortSignal): Promise<QuestionAnswer> {
      const caller = present.get(id)?.caller;
      try {
        if (type === 'question') return { result: await caller?.ask(method, params, over) };
        caller?.notify(method, params);
      } catch (error) {
        return errorAnswerOf(error) ?? {};
      }
      return {};
    },
  };
}

export type RelayClient = ReturnType<typeof createRelayClient>;
