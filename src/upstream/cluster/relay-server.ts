import { once } from 'node:events';
import { findAgent, needsTokens } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import { sha256 } from '../../core/hash.js';
import { stringifyJson } from '../../core/json.js';
import type { Caller, ToolDefinition, Upstreams } from '../../core/upstream.js';
import {
  type Callback,
  type CallerRef,
  type RelayedCall,
  notHome,
  type QuestionAnswer,
  type RequestAnswer,
  type ToolsAnswer,
} from './relayed-calls.js';
import { type Peers, Unanswered } from './peers.js';

type RelayedCallOf<Op> = Extract<RelayedCall, { op: Op }>;

/** The home's side: runs other nodes' calls on its own connections, as if their clients were its own. */
export function createRelayServer(parts: {
  local: Upstreams;
  peers: Peers<RelayedCall | Callback>;
  config: () => Config;
  isHome: () => boolean;
}) {
  const { local, peers, config, isHome } = parts;
  /** By node and caller. A subscription may hang on a listener, so a later call must find the same object. */
  const listening = new Map<string, { listener?: Caller; end: AbortController }>();
  const hashes = new WeakMap<ToolDefinition[], string>();

  const remoteCaller = (
    node: string,
    { id, client, capabilities }: CallerRef,
    gone: AbortSignal,
  ): Caller => ({
    capabilities,
    client: `${node} ${client}`,
    gone,
    notify: (method, params) =>
      peers.tell(node, { op: 'callback', type: 'notice', caller: id, method, params }),
    async ask(method, params, withdrawn) {
      const signal = AbortSignal.any(withdrawn ? [gone, withdrawn] : [gone]);
      const question: Callback = { op: 'callback', type: 'question', caller: id, method, params };
      const { result, error } = (await peers.call(node, question, { signal })) as QuestionAnswer;
      if (result) return result;
      throw Object.assign(new Error('The client did not answer.'), error);
    },
  });

  async function listTools({
    route,
    fresh,
    maxAgeMs,
    knownSha256,
  }: RelayedCallOf<'tools'>): Promise<ToolsAnswer> {
    const tools = await local.listTools(route, { fresh, maxAgeMs });
    const hash = hashes.get(tools) ?? sha256(stringifyJson(tools));
    hashes.set(tools, hash);
    return { sha256: hash, tools: hash === knownSha256 ? undefined : tools };
  }

  async function request(call: RelayedCallOf<'request'>, node: string, over: AbortSignal) {
    const { route, method, params, options, caller } = call;
    const answers: RequestAnswer['answers'] = [];
    const reply = await local.request(route, method, params, {
      ...options,
      caller: caller && (listening.get(`${node} ${caller.id}`)?.listener ?? remoteCaller(node, caller, over)),
      onAnswer: (...answer) => answers.push(answer),
    });
    const timedOut = reply.kind === 'lost' && reply.late !== undefined;
    return { reply: timedOut ? { ...reply, late: undefined } : reply, timedOut, answers };
  }

  async function listen({ route, caller }: RelayedCallOf<'attend'>, node: string, over: AbortSignal) {
    const key = `${node} ${caller?.id ?? stringifyJson(route)}`;
    // The node has given up an earlier one, and its word of that was lost.
    listening.get(key)?.end.abort();
    const end = new AbortController();
    const listener = caller && remoteCaller(node, caller, end.signal);
    listening.set(key, { listener, end });
    if (listener) local.listen(route, listener);
    over.addEventListener('abort', () => {
      if (end.signal.aborted) return;
      listening.delete(key);
      end.abort();
      if (!listener && route.session) local.endSession(route.session);
    });
    await once(end.signal, 'abort');
    throw notHome();
  }

  function stepDown(): void {
    for (const { end } of listening.values()) end.abort();
    listening.clear();
  }

  async function run(call: RelayedCall, node: string, over: AbortSignal): Promise<unknown> {
    if (!isHome()) throw notHome();
    if (call.op === 'states') return local.states();
    if (call.op === 'endSession') return local.endSession(call.session);
    const { route } = call;
    // Not knowing the agent's own credentials, this node would lend it the server's.
    if (needsTokens(config()) && !findAgent(config(), route.agent)) {
      throw new Unanswered(
        `the node that runs it has no agent "${route.agent}"; give every node the same config`,
      );
    }
    switch (call.op) {
      case 'describe':
        return local.describe(route);
      case 'tools':
        return listTools(call);
      case 'request':
        return request(call, node, over);
      case 'notify':
        return local.notify(route, call.method, call.params);
      case 'attend':
        return listen(call, node, over);
    }
  }

  return { run, stepDown };
}
