import type { ClientRequest, IncomingMessage } from 'node:http';
import { type JsonObject, stringifyJson } from '../../core/json.js';
import { ProxyError } from '../../net/proxy.js';
import { CODES } from '../codes.js';
import type { HttpServer } from '../target.js';
import {
  after,
  atMost,
  PendingRequest,
  idOf,
  notSent,
  parseMessage,
  replyOf,
  type ReplyBounds,
  type Transport,
  type TransportEvents,
  type WireReply,
} from '../wire.js';
import { readMessages } from './body.js';
import { type Bearer, Endpoint } from './endpoint.js';
import { isAnswer, readRefusal, type Refusal, replyTo, SESSION_LOST } from './refusal.js';

export const GRACE_MS = 1000;
const POST_MS = 10_000;
const PING_MS = 2000;
/** Pings count down from here, and so never meet the ids of calls. */
const PING_ID_FIRST = 2 ** 31 - 1;
const REDIRECTS_MAX = 5;
const REDIRECTS = [301, 302, 307, 308];
/** The errors with which servers say that they have lost a session. */
const SESSION_CODES = [CODES.transport, CODES.sessionNotFound, CODES.invalidRequest];

const mayMeanLostSession = (reply: WireReply) =>
  reply.kind === 'lost' || (reply.kind === 'rpc_error' && SESSION_CODES.includes(reply.error.code));

export const unreachable = (error: NodeJS.ErrnoException): WireReply =>
  notSent(
    error instanceof ProxyError
      ? `${error.message}; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY`
      : `no connection could be made (${error.code ?? 'no code'}); check that it runs, and its \`base_url\``,
    'unreachable',
  );

export const BAD_REDIRECT = notSent(
  'it redirects to another origin, or without end; set `base_url` to the final address',
  'unreachable',
);

export const isRedirect = ({ statusCode = 0 }: IncomingMessage): boolean => REDIRECTS.includes(statusCode);

/**
 * What both HTTP transports share: each message is one POST, made once. After anything that could mean a lost
 * session, a ping finds out before the next call is sent.
 */
export abstract class PostingTransport implements Transport {
  protected readonly endpoint: Endpoint;
  protected closed = false;
  /** Calls that got 2xx and no answer, which must then come on the server's own stream. */
  protected readonly awaitingStream = new Set<PendingRequest>();
  private readonly unanswered = new Map<unknown, PendingRequest>();
  private readonly responded = new WeakSet<PendingRequest>();
  private initialized = false;
  private inDoubt = false;
  private sessionLost = false;
  private checking?: Promise<Refusal | undefined>;
  private pingId = PING_ID_FIRST;
  private redirects = 0;

  constructor(
    server: HttpServer,
    protected readonly bounds: ReplyBounds,
    protected readonly events: TransportEvents,
    bearer?: Bearer,
  ) {
    this.endpoint = new Endpoint(server, bearer);
  }

  /** Takes a response with a status of 2xx. */
  protected abstract accept(pending: PendingRequest, response: IncomingMessage): void;

  send(pending: PendingRequest): void {
    void pending.reply.then((reply) => mayMeanLostSession(reply) && this.doubt());
    const transmit = () => {
      if (this.sessionLost) pending.settle(notSent(SESSION_LOST, 'session'));
      else this.transmit(pending, (refusal) => void this.judge(pending, refusal));
    };
    if (this.inDoubt || this.checking) void this.check().then(transmit);
    else transmit();
  }

  doubt(): void {
    this.inDoubt = this.initialized;
  }

  post(message: JsonObject): Promise<void> {
    return this.deliver('POST', POST_MS, stringifyJson(message));
  }

  begin(protocolVersion: string): Promise<void> {
    this.initialized = true;
    this.endpoint.session['mcp-protocol-version'] = protocolVersion;
    return Promise.resolve();
  }

  stderrTail(): string {
    return '';
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    if (this.endpoint.hasSession) await this.deliver('DELETE', GRACE_MS);
    this.endpoint.close();
  }

  /** Takes a message from the stream that belongs to no one call. */
  protected hear(text: string): void {
    const message = parseMessage(text);
    if (typeof message?.method === 'string') this.events.onMessage(message);
    else if (message) this.unanswered.get(idOf(message.id))?.settle(replyOf(message));
  }

  protected awaitStream(pending: PendingRequest): void {
    this.awaitingStream.add(pending);
    void pending.reply.then(() => this.awaitingStream.delete(pending));
  }

  protected loseSession(cause = SESSION_LOST): void {
    this.sessionLost = true;
    this.events.onBroken(cause);
  }

  /** Only for requests that have no effect. */
  protected follow({ headers }: IncomingMessage): boolean {
    return ++this.redirects <= REDIRECTS_MAX && this.endpoint.moveTo(headers.location);
  }

  protected holdFor(pending: PendingRequest, request: ClientRequest): void {
    pending.release = ({ kind }) => {
      if (kind === 'lost' || kind === 'not_sent') return void request.destroy();
      // The stream should end by itself after the reply, which lets its socket be used again.
      const timer = after(GRACE_MS, () => request.destroy()).unref();
      request.once('close', () => clearTimeout(timer));
      if (request.destroyed) clearTimeout(timer);
    };
  }

  private transmit(
    pending: PendingRequest,
    onRefusal: (refusal: Refusal) => void,
    pooled = pending.outgoing.harmless,
  ) {
    if (pending.settled) return;
    const { id, headers, text: body, handshake } = pending.outgoing;
    // An attempt that failed may have left the id of a session that never began.
    if (handshake) this.endpoint.session = {};
    const mayLeave = () => {
      if (pending.markSent()) this.unanswered.set(id, pending);
      return !pending.settled;
    };
    const request = this.endpoint.request({ method: 'POST', headers, body, pooled, mayLeave });
    let responded = false;
    this.holdFor(pending, request);
    void pending.reply.then(() => this.unanswered.delete(id));
    request.on('error', (error: NodeJS.ErrnoException) => {
      if (responded || pending.settled) return;
      if (request.reusedSocket && !this.closed) this.transmit(pending, onRefusal, false);
      else if (!pending.sent) pending.settle(unreachable(error));
      else pending.fail(`the connection broke before a reply came (${error.code ?? 'no code'})`);
    });
    request.on('response', (response) => {
      responded = true;
      this.responded.add(pending);
      const status = response.statusCode ?? 0;
      if (status < 300) return this.accept(pending, response);
      if (handshake && isRedirect(response)) {
        request.destroy();
        return this.follow(response) ? this.transmit(pending, onRefusal) : pending.settle(BAD_REDIRECT);
      }
      let text = '';
      const reading = readMessages(response, this.bounds, {}, (message) => (text = message));
      const challenge = response.headers['www-authenticate'];
      void atMost(PING_MS, reading).then(() => onRefusal({ ...readRefusal(status, text, id), challenge }));
    });
  }

  /** Whether requests name a session, which the server could have lost. */
  protected get namesSession(): boolean {
    return this.endpoint.hasSession;
  }

  private async judge(pending: PendingRequest, refusal: Refusal): Promise<void> {
    const { handshake } = pending.outgoing;
    const { bearer } = this.endpoint;
    // The session outlives its token.
    if (bearer && [401, 403].includes(refusal.status) && !isAnswer(refusal))
      return pending.settle(bearer.refused(refusal.status, refusal.challenge));
    const ping = this.initialized && !isAnswer(refusal) ? await this.check() : undefined;
    const reply = replyTo(refusal, ping, !handshake && this.namesSession);
    // A stateless server has no ping. Its address or its cookie may be out of date, and a handshake is cheap.
    const outdated = !this.initialized && !handshake && reply.kind === 'lost' && refusal.status <= 404;
    if (outdated || (reply.kind === 'not_sent' && reply.code === 'session')) this.loseSession();
    pending.settle(reply);
  }

  private check(): Promise<Refusal | undefined> {
    return (this.checking ??= this.ping().finally(() => (this.checking = undefined)));
  }

  /** Ends the session if the server responds to a ping without answering it. Gives the refusal, if there is one. */
  private async ping(): Promise<Refusal | undefined> {
    const id = this.pingId--;
    const text = stringifyJson({ jsonrpc: '2.0', id, method: 'ping' });
    const pending = new PendingRequest({ id, text, onMessage: (message) => this.events.onMessage(message) });
    let refusal: Refusal | undefined;
    this.transmit(pending, (given) => {
      refusal = given;
      pending.settle(replyTo(given, undefined, false));
    });
    await atMost(PING_MS, pending.reply);
    // A server that is only busy keeps its session. One that could not be reached is asked again next time.
    this.inDoubt = pending.settled && !this.responded.has(pending);
    pending.fail('no reply came');
    const dead = refusal ? !isAnswer(refusal) : mayMeanLostSession(await pending.reply);
    if (dead && this.responded.has(pending)) this.loseSession();
    return refusal;
  }

  private async deliver(method: 'POST' | 'DELETE', timeoutMs: number, body?: string): Promise<void> {
    const request = this.endpoint.request({ method, body });
    await atMost(timeoutMs, new Promise((resolve) => request.on('response', resolve).on('error', resolve)));
    request.destroy();
  }
}
