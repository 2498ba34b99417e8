import { isObject, type JsonObject } from '../core/json.js';
import type { Connection, Request } from './connection.js';
import type { CallSource } from './relay.js';
import { plainResult } from './stateless.js';
import { after, lost, saysNeverRan, type WireReply } from './wire.js';

const ROUNDS_MAX = 10;

function finalReply(reply: WireReply, round: number): WireReply {
  if (reply.kind === 'lost' && reply.late)
    return { ...reply, late: reply.late.then((late) => finalReply(late, round)) };
  if (reply.kind === 'result')
    return (reply.result.resultType ?? 'complete') === 'complete'
      ? { kind: 'result', result: plainResult(reply.result) }
      : lost('it left the call unfinished');
  // The tool has already run once to ask its question, so nothing can now show that it never ran.
  return saysNeverRan(reply) && round > 0
    ? lost('it asked a question, and the answer could not be delivered')
    : reply;
}

async function gatherAnswers(
  connection: Connection,
  { caller, onAnswer }: Request,
  questions: unknown,
  deadline: number,
): Promise<JsonObject | undefined> {
  const source: CallSource = { caller, onAnswer, over: new AbortController() };
  const timer = after(deadline - Date.now(), () => source.over?.abort());
  try {
    const answers: [string, JsonObject][] = [];
    for (const [key, question] of Object.entries(isObject(questions) ? questions : {})) {
      if (!isObject(question)) return undefined;
      const params = isObject(question.params) ? question.params : undefined;
      const answer = await connection.relay.answer(
        String(question.method),
        params,
        source,
        source.over?.signal,
      );
      if ('error' in answer) return undefined;
      answers.push([key, answer.result]);
    }
    return source.over?.signal.aborted ? undefined : Object.fromEntries(answers);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * A stateless server asks its questions by answering "input required", and is then sent the request again with
 * the answers. That continues one call, at the server's own wish, and only within the call's timeout.
 */
export async function exchangeInRounds(connection: Connection, first: Request): Promise<WireReply> {
  const deadline = Date.now() + first.timeoutMs;
  let request = first;
  for (let round = 0; ; round++) {
    const reply = await connection.exchange(request);
    if (reply.kind !== 'result' || reply.result.resultType !== 'input_required' || round === ROUNDS_MAX)
      return finalReply(reply, round);
    const { inputRequests, requestState } = reply.result;
    const inputResponses = await gatherAnswers(connection, first, inputRequests, deadline);
    if (!inputResponses) return lost('it asked for input that the caller could not give');
    request = {
      ...first,
      params: { ...first.params, ...(inputRequests !== undefined && { inputResponses }), requestState },
      sendBy: deadline,
      timeoutMs: Math.max(1, deadline - Date.now()),
    };
  }
}
