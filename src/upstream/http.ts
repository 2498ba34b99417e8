import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { type JsonObject, stringifyJson } from '../core/json.js';
import { isEventStream, readMessages, type StreamPosition } from './http-body.js';
import type { HttpServer } from './target.js';
import {
  after,
  atMost,
  backOffMs,
  type Flight,
  notSent,
  parseMessage,
  replyOf,
  tooLarge,
  type Transport,
  type TransportEvents,
} from './wire.js';

const KEEP_ALIVE_MS = 4000;
const TCP_KEEP_ALIVE_MS = 30_000;
const COURTESY_MS = 1000;
const POST_MS = 10_000;
const SESSION_LOST = 'it no longer knows the session';

type Headers = Record<string, string>;

const resumeHeaders = ({ lastEventId }: StreamPosition): Headers => ({
  accept: 'text/event-stream',
  ...(lastEventId && /^[ -~]+$/.test(lastEventId) && { 'last-event-id': lastEventId }),
});

/** Streamable HTTP on node:http, which unlike fetch follows no redirect and repeats no request. */
export class HttpTransport implements Transport {
  private readonly url: URL;
  private readonly secure: boolean;
  private readonly pool: http.Agent;
  /** Writes get a socket each: on a used one, "closed before" and "closed after" look the same. */
  private readonly fresh: http.Agent;
  private readonly session: Headers = {};
  private closed = false;
  private reopening?: NodeJS.Timeout;

  constructor(
    private readonly server: HttpServer,
    private readonly bytesMax: () => number,
    private readonly events: TransportEvents,
  ) {
    this.url = new URL(server.base_url);
    this.secure = this.url.protocol === 'https:';
    const { Agent } = this.secure ? https : http;
    this.pool = new Agent({ keepAlive: true, timeout: KEEP_ALIVE_MS });
    this.fresh = new Agent();
  }

  send(flight: Flight, pooled = flight.outgoing.harmless): void {
    const request = this.open('POST', flight.outgoing.headers, pooled ? this.pool : this.fresh);
    const hadSession = 'mcp-session-id' in this.session;
    let answered = false;
    const depart = () => flight.depart() && request.end(flight.outgoing.text);
    this.holdFor(flight, request);
    request.on('socket', (socket) => {
      if (request.reusedSocket) return depart();
      socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
      return socket.once(this.secure ? 'secureConnect' : 'connect', depart);
    });
    request.on('error', ({ code = 'no code' }: NodeJS.ErrnoException) => {
      if (answered || flight.settled) return;
      if (request.reusedSocket && !this.closed) this.send(flight, false);
      else if (flight.sent) flight.fail(`the connection broke before a reply came (${code})`);
      else flight.fail(`no connection could be made (${code}); check that it runs, and its \`base_url\``);
    });
    request.on('response', (response) => {
      answered = true;
      const id = response.headers['mcp-session-id'];
      if (typeof id === 'string') this.session['mcp-session-id'] ??= id;
      const status = response.statusCode ?? 0;
      if (status === 401 || status === 403) {
        flight.settle(
          notSent(`it refused the gateway (HTTP ${status}); check the credentials in \`headers\``),
        );
      } else if (status === 404 && hadSession) {
        this.events.onBroken(SESSION_LOST);
        flight.settle(notSent(SESSION_LOST));
      } else if (status < 300) void this.readReply(flight, response, {});
      else if (status >= 400 && status < 500 && status !== 429) void this.readRefusal(flight, response);
      else flight.fail(`it answered HTTP ${status}`);
    });
  }

  post(message: JsonObject): Promise<void> {
    return this.deliver('POST', POST_MS, stringifyJson(message));
  }

  async begin(protocolVersion: string): Promise<void> {
    this.session['mcp-protocol-version'] = protocolVersion;
    // Opened before the server hears "initialized", since many speak at that very moment.
    await atMost(COURTESY_MS, new Promise<void>((opened) => this.listen({}, 0, opened)));
  }

  lastWords(): string {
    return '';
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    clearTimeout(this.reopening);
    if ('mcp-session-id' in this.session) await this.deliver('DELETE', COURTESY_MS);
    this.pool.destroy();
    this.fresh.destroy();
  }

  private open(method: string, extra: Headers | undefined, agent: http.Agent): ClientRequest {
    const headers = {
      'user-agent': 'countersign',
      ...this.server.headers,
      accept: 'application/json, text/event-stream',
      ...(method === 'POST' && { 'content-type': 'application/json' }),
      ...this.session,
      ...extra,
    };
    return (this.secure ? https : http).request(this.url, { method, headers, agent });
  }

  private deliver(method: string, timeoutMs: number, body?: string): Promise<void> {
    return new Promise((resolve) => {
      const request = this.open(method, undefined, this.fresh);
      const timer = after(timeoutMs, () => request.destroy());
      request.on('response', () => request.destroy()).on('error', () => undefined);
      request.on('close', () => resolve(clearTimeout(timer))).end(body);
    });
  }

  private holdFor(flight: Flight, request: ClientRequest): void {
    flight.release = ({ kind }) => {
      if (kind === 'lost' || kind === 'not_sent') return void request.destroy();
      // The stream should end by itself after the reply, which lets its socket be used again.
      const timer = after(COURTESY_MS, () => request.destroy()).unref();
      request.once('close', () => clearTimeout(timer));
      if (request.destroyed) clearTimeout(timer);
    };
  }

  private async readReply(
    flight: Flight,
    response: IncomingMessage,
    position: StreamPosition,
  ): Promise<void> {
    const resumedAt = position.lastEventId;
    let flaw: string | undefined;
    const ending = await readMessages(response, this.bytesMax(), position, (text) => {
      const message = parseMessage(text);
      if (!message) flaw = 'the reply was not valid JSON';
      else if (typeof message.method === 'string') flight.outgoing.onMessage(message);
      else if (message.id === flight.outgoing.id) flight.settle(replyOf(message));
      else flaw = 'the reply was for another request';
    });
    if (flight.settled) return;
    if (ending === 'oversize') flight.fail(tooLarge(this.bytesMax()));
    else if (ending === 'cut') flight.fail('the reply was cut off');
    else if (!flaw && position.lastEventId !== resumedAt) this.resume(flight, position);
    else flight.fail(flaw ?? 'the reply ended with no result');
  }

  /** A server may end a stream on purpose, and give the rest to a GET, which cannot repeat the call. */
  private resume(flight: Flight, position: StreamPosition): void {
    const fail = () => flight.fail('the reply ended with no result, and could not be resumed');
    const timer = after(position.retryMs ?? 0, () => {
      const request = this.open('GET', resumeHeaders(position), this.fresh);
      this.holdFor(flight, request);
      request.on('response', (response) =>
        isEventStream(response) ? void this.readReply(flight, response, position) : fail(),
      );
      request.on('error', fail).end();
    });
    flight.release = () => clearTimeout(timer);
  }

  private async readRefusal(flight: Flight, response: IncomingMessage): Promise<void> {
    let body = '';
    await readMessages(response, this.bytesMax(), {}, (text) => (body = text));
    // Many servers say 400 for a lost session. That proves nothing about this call, but the next starts anew.
    if ('mcp-session-id' in this.session && /session/i.test(body)) this.events.onBroken(SESSION_LOST);
    const message = parseMessage(body);
    const reply = message && (message.id ?? flight.outgoing.id) === flight.outgoing.id && replyOf(message);
    if (reply && reply.kind === 'rpc_error') flight.settle(reply);
    else flight.fail(`it answered HTTP ${response.statusCode}`);
  }

  /** Keeps open the stream on which a server speaks outside any call. */
  private listen(position: StreamPosition, failures: number, opened?: () => void): void {
    const startedAt = Date.now();
    const request = this.open('GET', resumeHeaders(position), this.fresh);
    let offered = true;
    request.on('response', (response) => {
      const status = response.statusCode ?? 0;
      if (isEventStream(response)) {
        if (opened) opened();
        else this.events.onGap();
        return void readMessages(response, this.bytesMax(), position, (text) => {
          const message = parseMessage(text);
          if (typeof message?.method === 'string') this.events.onMessage(message);
        });
      }
      offered = status >= 500 || status === 409 || status === 429;
      if (!opened && (status === 404 || status === 400)) this.events.onBroken(SESSION_LOST);
      request.destroy();
    });
    request.on('error', () => undefined);
    request.on('close', () => {
      opened?.();
      if (this.closed || !offered) return;
      const recent = Date.now() - startedAt > POST_MS ? 0 : failures;
      this.reopening = after(backOffMs(recent), () => this.listen(position, recent + 1)).unref();
    });
    request.end();
  }
}
