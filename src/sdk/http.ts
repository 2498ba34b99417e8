import { text as readText } from 'node:stream/consumers';
import { isObject, stringifyJson, tryParseJson } from '../core/json.js';
import { messageOf, type RefusalCode } from '../core/result.js';
import { startExchange } from './exchange.js';

/**
 * A refusal's code, or `unreachable`: no connection was made, so nothing was sent; or `no_answer`: the call may
 * have arrived, and no usable answer came back.
 */
export type ErrorCode = RefusalCode | 'unreachable' | 'no_answer';

export class CountersignError extends Error {
  override name = 'CountersignError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The HTTP status, where there was an answer. */
    readonly status?: number,
  ) {
    super(message);
  }
}

export interface Connection {
  /** The gateway's address, such as `http://127.0.0.1:8788`. */
  url: string;
  /** An agent's, a grant's or an approver's. A local gateway with no `agents` needs none from an agent. */
  token?: string;
}

export interface HttpCall {
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Seconds for which the gateway may hold the answer. */
  wait?: number;
}

/** How much longer than `wait` an answer may take. */
const ANSWER_MS_MAX = 30_000;

export function baseOf(url: string): URL {
  const base = URL.canParse(url) ? new URL(url) : undefined;
  if (base?.protocol !== 'http:' && base?.protocol !== 'https:') {
    throw new TypeError("The gateway's URL must start with http:// or https://.");
  }
  return new URL(base.origin + base.pathname.replace(/\/*$/, '/'));
}

export function createHttp({ url, token }: Connection) {
  const base = baseOf(url);
  if (token !== undefined && /[^ -~]/.test(token)) {
    throw new TypeError('The token holds a line break or another character that a header cannot carry.');
  }

  const noAnswer = (cause: string, status?: number) =>
    new CountersignError(
      'no_answer',
      `No usable answer came from ${base.href} (${cause}). The call may have arrived: look before you send it again.`,
      status,
    );

  async function* stream(method: string, path: string, call: HttpCall = {}): AsyncGenerator<string> {
    const target = new URL(path, base);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) target.searchParams.set(name, String(value));
    }
    const body = call.body && stringifyJson(call.body);
    const headers = {
      ...call.headers,
      ...(token !== undefined && { authorization: `Bearer ${token}` }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
    };
    const silenceMsMax = Math.round((call.wait ?? 0) * 1000) + ANSWER_MS_MAX;
    const exchange = startExchange(target, { method, headers, body, signal: call.signal, silenceMsMax });
    let refusal: { status: number; body: string };
    try {
      const response = await exchange.response;
      const status = response.statusCode ?? 0;
      if (status < 300) {
        yield* response.setEncoding('utf8') as AsyncIterable<string>;
        return;
      }
      refusal = { status, body: await readText(response) };
    } catch (error) {
      call.signal?.throwIfAborted();
      const cause = (error as NodeJS.ErrnoException).code ?? messageOf(error);
      if (exchange.mayHaveArrived()) throw noAnswer(cause);
      throw new CountersignError('unreachable', `Cannot reach ${base.href} (${cause}). Nothing was sent.`);
    }
    const { status } = refusal;
    const problem = tryParseJson(refusal.body);
    if (isObject(problem) && typeof problem.code === 'string' && typeof problem.detail === 'string') {
      throw new CountersignError(problem.code as RefusalCode, problem.detail, status);
    }
    throw noAnswer(`HTTP ${status}`, status);
  }

  const text = (method: string, path: string, call?: HttpCall) => readText(stream(method, path, call));

  async function json<Answer>(method: string, path: string, call?: HttpCall): Promise<Answer> {
    const answer = tryParseJson(await text(method, path, call));
    if (!isObject(answer)) throw noAnswer('it is not JSON');
    return answer as Answer;
  }

  return { stream, text, json };
}
