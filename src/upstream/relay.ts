import { isDeeperThan } from '../core/bounds.js';
import { isObject, type JsonObject } from '../core/json.js';
import type { Caller, RpcError, SendOptions } from '../core/upstream.js';
import type { Listeners } from './listeners.js';
import { CODES } from './codes.js';
import { withoutHopMeta } from './stateless.js';
import type { Target } from './target.js';
import { idOf } from './wire.js';

export type Answer = { result: JsonObject } | { error: RpcError };

/** A request in flight, as far as the server's questions and notices are concerned. */
export interface CallSource extends Pick<SendOptions, 'caller' | 'onAnswer'> {
  /** Made when a question comes, and aborted when the call ends. */
  over?: AbortController;
}

const clientOf = (caller: Caller) => caller.client ?? caller;

const CAPABILITY_FOR = new Map([
  ['elicitation/create', 'elicitation'],
  ['sampling/createMessage', 'sampling'],
  ['roots/list', 'roots'],
]);
/** Far beyond any real message, and well short of where writing JSON overflows the stack. */
const DEPTH_MAX = 1000;
const NOT_FOUND: Answer = { error: { code: CODES.methodNotFound, message: 'Method not found' } };

function declined(method: string): Answer {
  if (method === 'elicitation/create') return { result: { action: 'decline' } };
  if (method === 'roots/list') return { result: { roots: [] } };
  return { error: { code: -1, message: 'No client is there to answer this request' } };
}

/** What `Caller.ask` rejected with, if that was the client's own answer. */
export const errorAnswerOf = (error: unknown): { error: RpcError } | undefined =>
  isObject(error) && typeof error.code === 'number'
    ? { error: { code: error.code, message: String(error.message) } }
    : undefined;

function canAnswer({ gone, capabilities }: Caller, name: string, params: JsonObject | undefined): boolean {
  const capability = capabilities[name];
  if (gone.aborted || !isObject(capability)) return false;
  if (name === 'sampling') return !params?.tools || 'tools' in capability;
  if (name !== 'elicitation') return true;
  return params?.mode === 'url' ? 'url' in capability : 'form' in capability || !('url' in capability);
}

/** Decides who hears what one connection's server says of its own accord. */
export class Relay {
  /** By request id, which is also the progress token. */
  readonly sources = new Map<unknown, CallSource>();
  /** The agents that have used this connection. */
  readonly agents = new Set<string>();
  private readonly questions = new Map<unknown, AbortController>();

  constructor(
    private readonly target: Target,
    private readonly listeners: Listeners,
    private readonly onToolsChanged: () => void,
  ) {}

  /** `source` is known when the message came on a request's own stream. Resolves to the answer to send. */
  async receive(message: JsonObject, source?: CallSource): Promise<JsonObject | undefined> {
    const method = String(message.method);
    const params = isObject(message.params) ? message.params : undefined;
    if (message.id === undefined)
      return void (isDeeperThan(params, DEPTH_MAX) || this.notice(method, params, source));
    const withdrawn = new AbortController();
    this.questions.set(message.id, withdrawn);
    const answer = await this.answerAmong(
      source ? [source] : this.originsOfOneClient(),
      method,
      params,
      withdrawn.signal,
    );
    this.questions.delete(message.id);
    return withdrawn.signal.aborted ? undefined : { jsonrpc: '2.0', id: message.id, ...answer };
  }

  async answer(
    method: string,
    params: JsonObject | undefined,
    source: CallSource | undefined,
    withdrawn?: AbortSignal,
  ): Promise<Answer> {
    if (method === 'ping') return { result: {} };
    const capability = CAPABILITY_FOR.get(method);
    // Roots replace the folders that a server was configured with, so the operator has to opt in.
    if (!capability || (capability === 'roots' && !this.target.server.roots)) return NOT_FOUND;
    const standIn =
      capability === 'roots' && !this.target.shared ? this.listeners.newestWithRoots() : undefined;
    const caller = source?.caller ?? standIn;
    let answer = declined(method);
    if (caller && canAnswer(caller, capability, params) && !isDeeperThan(params, DEPTH_MAX)) {
      const over = source && capability !== 'roots' ? (source.over ??= new AbortController()) : undefined;
      const signal = AbortSignal.any([withdrawn, over?.signal].filter((each) => each !== undefined));
      try {
        answer = { result: await caller.ask(method, params, signal) };
      } catch (error) {
        if (!caller.gone.aborted) answer = errorAnswerOf(error) ?? answer;
      }
    }
    source?.onAnswer?.(method, 'result' in answer ? answer.result : answer);
    return answer;
  }

  /**
   * The question is about one of these calls, and travels with the newest. If that call ends first, it was not
   * the one, so the next carries the question. The answer is noted on each call that it may have been for.
   */
  private async answerAmong(
    sources: CallSource[],
    method: string,
    params: JsonObject | undefined,
    withdrawn: AbortSignal,
  ): Promise<Answer> {
    const carrier = sources.at(-1);
    const answer = await this.answer(method, params, carrier, withdrawn);
    const others = sources.slice(0, -1).filter(({ caller }) => caller);
    if (!CAPABILITY_FOR.has(method) || withdrawn.aborted) return answer;
    if (carrier?.over?.signal.aborted && others.length > 0)
      return this.answerAmong(others, method, params, withdrawn);
    for (const { onAnswer } of others) onAnswer?.(method, 'result' in answer ? answer.result : answer);
    return answer;
  }

  /** The calls in flight, if one client made them all and still waits for each. */
  private originsOfOneClient(): CallSource[] {
    const sources = [...this.sources.values()];
    const clients = new Set(sources.map(({ caller }) => caller && !caller.gone.aborted && clientOf(caller)));
    return sources.length === 1 || (clients.size === 1 && [...clients].every(Boolean)) ? sources : [];
  }

  private notice(method: string, hopParams: JsonObject | undefined, source?: CallSource): void {
    const params = hopParams && withoutHopMeta(hopParams);
    if (method === 'notifications/progress') {
      const { progressToken, ...progress } = params ?? {};
      this.sources.get(idOf(progressToken))?.caller?.notify(method, progress);
    } else if (method === 'notifications/cancelled') this.questions.get(params?.requestId)?.abort();
    else if (method === 'notifications/resources/updated') this.listeners.resourceUpdated(method, params);
    else if (method.endsWith('/list_changed')) {
      if (method === 'notifications/tools/list_changed') this.onToolsChanged();
      this.listeners.broadcast(method, this.target.shared ? undefined : params);
    } else if (source) source.caller?.notify(method, params);
    else this.untiedNotice(method, params);
  }

  /** A log line that names no call may be about any earlier one, so only a connection's one user gets it. */
  private untiedNotice(method: string, params: JsonObject | undefined): void {
    if (this.agents.size > 1) return;
    const caller = this.originsOfOneClient().at(-1)?.caller;
    if (caller) return caller.notify(method, params);
    for (const [listener, { agent }] of this.listeners.members)
      if (!this.target.shared || this.agents.has(agent)) listener.notify(method, params);
  }
}
