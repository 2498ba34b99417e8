import type { IncomingMessage, ServerResponse } from 'node:http';
import { type JsonObject, stringifyJson } from '../../core/json.js';
import { writeAnswer } from '../large-answers.js';
import { sendJson } from '../problem.js';
import type { Outcome, RpcId } from './rpc.js';

const STREAM_AFTER_MS = 1000;
const KEEP_ALIVE_MS = 15_000;
const UNREAD_BYTES_MAX = 16 * 1024 * 1024;

/** Turns a whole HTTP request away. */
export function turnAway(
  res: ServerResponse,
  status: number,
  outcome: Outcome,
  id: RpcId | null = null,
): void {
  sendJson(res, status, { jsonrpc: '2.0', id, ...outcome });
}

/**
 * One HTTP response. A quick answer goes as plain JSON, which costs both sides least. It becomes an event stream
 * when something must precede the answer, or when the wait is long enough for a proxy to miss the headers.
 */
export class McpResponse {
  readonly canStream: boolean;
  private streaming = false;
  private timer: NodeJS.Timeout | undefined;
  private readonly answers: JsonObject[] = [];

  constructor(
    req: IncomingMessage,
    private readonly res: ServerResponse,
    readonly batch = false,
  ) {
    this.canStream = req.headers.accept?.includes('text/event-stream') ?? false;
    if (this.canStream) this.timer = setTimeout(() => this.stream(), STREAM_AFTER_MS);
    this.onClose(() => clearTimeout(this.timer));
  }

  get open(): boolean {
    return !this.res.writableEnded && !this.res.destroyed;
  }

  /** Once the response has ended, or the client has hung up. */
  onClose(listener: () => void): void {
    if (this.res.destroyed) queueMicrotask(listener);
    else this.res.once('close', listener);
  }

  stream(): void {
    if (this.streaming || !this.open) return;
    this.streaming = true;
    clearTimeout(this.timer);
    this.timer = setInterval(() => this.open && this.res.write(': keep-alive\n\n'), KEEP_ALIVE_MS);
    this.res.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    this.res.flushHeaders();
    for (const answer of this.answers.splice(0)) this.write(answer);
  }

  /** A notification or a question. False when it cannot go, as to a client that has stopped reading. */
  send(message: JsonObject): boolean {
    if (!this.canStream || !this.open || this.res.writableLength > UNREAD_BYTES_MAX) return false;
    this.stream();
    this.write({ jsonrpc: '2.0', ...message });
    return true;
  }

  answer(id: RpcId, outcome: Outcome): void {
    const message = { jsonrpc: '2.0', id, ...outcome };
    if (!this.streaming) this.answers.push(message);
    else if (this.open) this.write(message);
  }

  end(): void {
    if (!this.open) return;
    if (this.streaming) this.res.end();
    else if (this.answers.length === 0) this.res.writeHead(202).end();
    else sendJson(this.res, 200, this.batch ? this.answers : this.answers[0]);
    clearTimeout(this.timer);
  }

  private write(message: JsonObject): void {
    writeAnswer(this.res, `event: message\ndata: ${stringifyJson(message)}\n\n`, 'write');
  }
}
