import { isObject, type JsonObject, parseJson } from '../core/json.js';
import { neverReachedATool } from '../core/replies.js';
import type { NotSentCode, Reply, RpcError } from '../core/upstream.js';
import type { Results } from '../load/results.js';

export type WireReply = Reply<JsonObject>;

export const notSent = (cause: string, code?: NotSentCode): WireReply => ({ kind: 'not_sent', cause, code });
export const lost = (cause: string, said?: RpcError): WireReply => ({ kind: 'lost', cause, said });

/** What a server may say has changed, with `notifications/<list>/list_changed`. */
export const LISTS = ['tools', 'prompts', 'resources'];

export const TOO_LATE = 'the time allowed for sending had passed';
export const tooLarge = (bytesMax: number): string =>
  `the reply was larger than limits.result_bytes (${bytesMax})`;

/** How large one reply may be, and where all of them are counted. */
export interface ReplyBounds {
  bytesMax: () => number;
  results: Pick<Results, 'meter'>;
}

interface Outgoing {
  id: number;
  text: string;
  headers?: Record<string, string>;
  harmless?: boolean;
  /** It opens the connection, and so may be redirected. */
  handshake?: boolean;
  sendBy?: number;
  /** Takes what the server says on this request's own stream. Only HTTP has such streams. */
  onMessage(message: JsonObject): void;
}

/** One request on its way. It settles once, and knows whether any of its bytes have left. */
export class PendingRequest {
  readonly reply: Promise<WireReply>;
  sent = false;
  settled = false;
  /** Set by the transport, to free what the request holds. */
  release?: (reply: WireReply) => void;
  private resolve!: (reply: WireReply) => void;

  constructor(readonly outgoing: Outgoing) {
    this.reply = new Promise((resolve) => (this.resolve = resolve));
  }

  /** Asked just before the first byte, with nothing asynchronous in between. */
  markSent(): boolean {
    if (Date.now() > (this.outgoing.sendBy ?? Infinity)) this.fail(TOO_LATE, 'too_late');
    if (this.settled) return false;
    return (this.sent = true);
  }

  settle(reply: WireReply): void {
    if (this.settled) return;
    this.settled = true;
    this.release?.(reply);
    this.resolve(reply);
  }

  fail(cause: string, code?: NotSentCode): void {
    this.settle(this.sent ? lost(cause) : notSent(cause, code));
  }
}

export interface TransportEvents {
  /** A request or notification that the transport cannot tie to a call. */
  onMessage(message: JsonObject): void;
  /** The process or the session is gone. Told before the requests that it takes along are settled. */
  onBroken(cause: string): void;
  /** Notifications may have been missed. */
  onGap(): void;
}

export interface Transport {
  send(pending: PendingRequest): void;
  /** A call has gone unanswered, perhaps because the server has lost the session. */
  doubt?(): void;
  /** Sends a notification or an answer, and resolves when later messages cannot overtake it. */
  post(message: JsonObject): Promise<void>;
  /** The `initialize` handshake has agreed on this revision. */
  begin(protocolVersion: string): Promise<void>;
  /** What the process last wrote to stderr, secrets included. */
  stderrTail(): string;
  close(): Promise<void>;
}

export function parseMessage(text: string): JsonObject | undefined {
  try {
    const message = parseJson(text);
    return isObject(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

/** `String` throws on JSON such as `{"toString": 0}`, and a throw in a stream's handler ends the process. */
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

/** The gateway's ids are numbers, which some servers echo as text. */
export const idOf = (id: unknown): unknown => (typeof id === 'string' && /^\d+$/.test(id) ? Number(id) : id);

export const saysNeverRan = (reply: WireReply): boolean =>
  reply.kind === 'not_sent' || (reply.kind === 'rpc_error' && neverReachedATool(reply.error));

export function replyOf({ result, error }: JsonObject): WireReply {
  if (isObject(result) && !error) return { kind: 'result', result };
  if (isObject(error) && typeof error.code === 'number' && !result)
    return { kind: 'rpc_error', error: { ...error, code: error.code, message: textOf(error.message) } };
  return lost('the reply was neither a result nor an error');
}

export const TIMER_MS_MAX = 2 ** 31 - 1;

/** `setTimeout`, which on its own fires at once when given more than 24 days. */
export const after = (ms: number, action: () => void): NodeJS.Timeout =>
  setTimeout(action, Math.min(ms, TIMER_MS_MAX));

/** Waits for `work`, but no longer than `ms`. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([work, new Promise<void>((resolve) => (timer = after(ms, resolve)))]);
  clearTimeout(timer);
}

export const backOffMs = (failures: number): number => Math.min(250 * 2 ** failures, 15_000);
