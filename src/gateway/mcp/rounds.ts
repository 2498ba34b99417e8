import { randomBytes, randomUUID } from 'node:crypto';
import { isObject, type JsonObject } from '../../core/json.js';
import type { Caller } from '../../core/upstream.js';
import { after } from '../../upstream/wire.js';
import { noticeFor } from './notices.js';
import type { McpResponse } from './response.js';
import { objectAt, type Outcome, type RpcRequest } from './rpc.js';
import { callerKeyIn, type McpParts, ownerOf, type Scope } from './scope.js';

const PARKED_PER_AGENT_MAX = 256;
const MAY_ASK = new Set(['tools/call', 'prompts/get', 'resources/read']);

/** One HTTP request of a call that may take several. */
export interface Leg {
  scope: Scope;
  request: RpcRequest;
  response: McpResponse;
  logRank: number;
  finish(outcome: Outcome): void;
}

interface Question {
  request: JsonObject;
  shown: boolean;
  settle(answer: unknown): void;
}

interface Running {
  agent: string;
  /** Who may resume it, and with what request. */
  identity: string;
  gone: AbortController;
  questions: Map<string, Question>;
  leg?: Leg;
  outcome?: Outcome;
}

const identityOf = ({ scope, request }: Leg): string =>
  JSON.stringify([ownerOf(scope), request.method, request.params?.name ?? request.params?.uri]);

/**
 * A stateless client is asked by an "input required" result, and answers by sending its request again. The call
 * keeps running meanwhile and that request rejoins it, so it is never submitted a second time.
 */
export function createRounds({ config }: McpParts) {
  const parked = new Map<string, { call: Running; timer: NodeJS.Timeout }>();

  function unpark(state: string): Running | undefined {
    const entry = parked.get(state);
    clearTimeout(entry?.timer);
    parked.delete(state);
    return entry?.call;
  }

  const abandon = (state: string) => unpark(state)?.gone.abort('gone');

  function park(call: Running): string {
    const own = [...parked].filter(([, entry]) => entry.call.agent === call.agent);
    if (own[0] && own.length >= PARKED_PER_AGENT_MAX) abandon(own[0][0]);
    const state = randomBytes(32).toString('base64url');
    parked.set(state, {
      call,
      timer: after(config().timing.idle, () => abandon(state)).unref(),
    });
    return state;
  }

  /** Answers the request that is waiting, if there is one and there is something to say. */
  function advance(call: Running): void {
    const { leg, outcome, questions } = call;
    if (!leg || (!outcome && questions.size === 0)) return;
    call.leg = undefined;
    if (outcome) {
      call.gone.abort('gone');
      return leg.finish(outcome);
    }
    for (const question of questions.values()) question.shown = true;
    const inputRequests = Object.fromEntries([...questions].map(([key, { request }]) => [key, request]));
    leg.finish({ result: { resultType: 'input_required', inputRequests, requestState: park(call) } });
  }

  function join(call: Running, leg: Leg): void {
    call.leg = leg;
    leg.response.onClose(() => call.leg === leg && call.gone.abort('gone'));
    advance(call);
  }

  function ask(call: Running, request: JsonObject, signal?: AbortSignal): Promise<JsonObject> {
    return new Promise((resolve, reject) => {
      const key = randomUUID();
      const signals = [call.gone.signal, signal];
      const withdraw = () => settle(undefined);
      const settle = (answer: unknown) => {
        call.questions.delete(key);
        for (const each of signals) each?.removeEventListener('abort', withdraw);
        if (isObject(answer)) resolve(answer);
        else reject(new Error('The client did not answer.'));
      };
      if (signals.some((each) => each?.aborted)) return withdraw();
      for (const each of signals) each?.addEventListener('abort', withdraw);
      call.questions.set(key, { request, shown: false, settle });
      // Questions asked together go in one round.
      setImmediate(advance, call);
    });
  }

  async function start(leg: Leg, capabilities: JsonObject, serve: (caller: Caller) => Promise<Outcome>) {
    const call: Running = {
      agent: callerKeyIn(leg.scope),
      identity: identityOf(leg),
      gone: new AbortController(),
      questions: new Map(),
    };
    const mayAsk = MAY_ASK.has(leg.request.method);
    join(call, leg);
    call.outcome = await serve({
      capabilities: mayAsk ? capabilities : {},
      gone: call.gone.signal,
      ask: (method, params, signal) =>
        mayAsk
          ? ask(call, { method, params }, signal)
          : Promise.reject(new Error('The client cannot be asked.')),
      notify: (method, params) => {
        const notice = call.leg && noticeFor(call.leg.request, call.leg.logRank, method, params);
        if (notice) call.leg?.response.send(notice);
      },
    });
    advance(call);
  }

  /** False when the state is unknown, spent, or another caller's. */
  function resume(leg: Leg, state: string): boolean {
    const call = parked.get(state)?.call;
    if (call?.identity !== identityOf(leg)) return false;
    unpark(state);
    const answers = objectAt(leg.request.params, 'inputResponses');
    for (const [key, question] of call.questions) if (question.shown) question.settle(answers?.[key]);
    join(call, leg);
    return true;
  }

  return { start, resume, close: () => [...parked.keys()].forEach(abandon) };
}
