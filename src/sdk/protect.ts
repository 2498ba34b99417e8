import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject, parseJson, stringifyJson } from '../core/json.js';
import type { Executed } from '../core/request.js';
import { messageOf } from '../core/result.js';
import type { RequestView } from '../core/views.js';
import type { Client } from './client.js';
import { CountersignError } from './http.js';

export interface ProtectOptions<Args> {
  /** A server with `transport: client`. */
  server: string;
  tool: string;
  session?: string;
  /** With a key, the same call gets the first one's value for ever. */
  idempotencyKey?: (args: Args) => string;
  /** What policies and approvers see as `context`. It is asked for again just before the run, and must not differ. */
  context?: (args: Args) => JsonObject | Promise<JsonObject>;
  /** Told of a request that waits for a person. */
  onWaiting?: (request: RequestView) => unknown;
  /** Stops the waiting, never the request. */
  signal?: AbortSignal;
}

/** The function was not called. The message is written for a model to read, and `request` says what happened. */
export class NotRunError extends Error {
  override name = 'NotRunError';

  constructor(readonly request: RequestView) {
    super(explain(request));
  }

  /** For a duplicate, what the function returned the first time. */
  get value(): unknown {
    return storedValue(this.request);
  }
}

/** Long enough for a call to be judged, so that `onWaiting` hears of one that waits. */
const FIRST_WAIT_SECONDS = 1;
const RETRY_MS = 1000;
const REPORT_TRIES_MAX = 30;

function storedValue({ result }: RequestView): unknown {
  return isObject(result?.structuredContent) ? result.structuredContent.value : undefined;
}

function explain(request: RequestView): string {
  const { id, status, reason, executed, sent_at } = request;
  if (status === 'succeeded') {
    const stored = stringifyJson(storedValue(request) ?? null);
    return `DUPLICATE: the same call already ran at ${sent_at}, as request ${id}. Nothing was run now. Its result was ${stored}`;
  }
  const why = reason ? ` Reason: ${reason.replace(/\.$/, '')}.` : '';
  return executed === 'no'
    ? `This call did NOT run: request ${id} is ${status}.${why}`
    : `Nothing was run now: the same call may already have run, as request ${id}, which is ${status}.${why}`;
}

/** What JSON cannot hold is not kept. The call has run all the same. */
function asResult(value: unknown): JsonObject | undefined {
  try {
    return { structuredContent: parseJson(stringifyJson({ value })) };
  } catch {
    return undefined;
  }
}

/** The call has had its effect, so a failure here is never thrown. With no report, the request becomes `ambiguous`. */
async function report(client: Client, id: string, executed: Executed, result?: JsonObject): Promise<void> {
  for (let tries = 1; tries <= REPORT_TRIES_MAX; tries++) {
    const error = await client.report(id, { executed, result }).then(
      () => undefined,
      (thrown: unknown) => (thrown instanceof CountersignError ? thrown : undefined),
    );
    if (!error) return;
    const refused = error.status !== undefined && error.status < 500;
    if (refused) return result && report(client, id, executed);
    await sleep(RETRY_MS);
  }
}

/** Puts `fn` behind the gate: each call is judged, waits for approval if it must, runs at most once and gets a receipt. */
export function protect<Args extends object, Rest extends unknown[], Value>(
  client: Client,
  options: ProtectOptions<Args>,
  fn: (args: Args, ...rest: Rest) => Value,
): (args: Args, ...rest: Rest) => Promise<Awaited<Value>> {
  const { server, tool, session, signal } = options;

  /** True for the one caller that may run it. */
  async function claim(id: string, args: Args): Promise<boolean> {
    for (;;) {
      try {
        await client.claim(id, await options.context?.(args));
        return true;
      } catch (error) {
        if (!(error instanceof CountersignError) || error.status !== 409) throw error;
        if (error.code !== 'paused') return false;
      }
      await sleep(RETRY_MS, undefined, { signal });
    }
  }

  return async (given, ...rest): Promise<Awaited<Value>> => {
    // A copy, so that what runs is what was approved even if the caller changes its object during the wait.
    const args = structuredClone(given);
    const idempotency_key = options.idempotencyKey?.(args);
    const call = { server, tool, args: args as JsonObject, session, idempotency_key };
    // Always sent, since a server that is no client server then refuses the call and sends nothing.
    const context = (await options.context?.(args)) ?? {};
    let request = await client.submit({ ...call, context }, { wait: FIRST_WAIT_SECONDS, signal });
    if (request.status === 'pending') await options.onWaiting?.(request);
    if (request.status === 'received' || request.status === 'pending')
      request = await client.decided(request.id, { signal });

    if (request.status !== 'approved' || !(await claim(request.id, args))) {
      const ended = await client.ended(request.id, { signal });
      // A caller that chose the key expects the first value back. Any other must learn that nothing ran now.
      if (ended.status === 'succeeded' && idempotency_key !== undefined)
        return storedValue(ended) as Awaited<Value>;
      throw new NotRunError(ended);
    }

    let value: Awaited<Value>;
    try {
      value = await fn(args, ...rest);
    } catch (error) {
      const result = { isError: true, content: [{ type: 'text', text: messageOf(error) }] };
      await report(client, request.id, 'unknown', result);
      throw error;
    }
    await report(client, request.id, 'yes', asResult(value));
    return value;
  };
}
