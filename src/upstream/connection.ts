import type { Config } from '../config/schema.js';
import { formatDuration } from '../core/duration.js';
import { isObject, type JsonObject, stringifyJson } from '../core/json.js';
import type { SendOptions } from '../core/upstream.js';
import type { Results } from '../load/results.js';
import type { Listeners } from './listeners.js';
import type { Bearer } from './http/endpoint.js';
import { SseTransport } from './http/sse.js';
import { StreamableTransport } from './http/streamable.js';
import type { ProcessGroups } from './process-groups.js';
import { type CallSource, Relay } from './relay.js';
import { META, STATELESS_REVISION, statelessHeaders, withoutHopMeta } from './stateless.js';
import { StdioTransport } from './stdio.js';
import type { Target } from './target.js';
import { validTraceparent } from './traceparent.js';
import { after, PendingRequest, idOf, type Transport, type TransportEvents, type WireReply } from './wire.js';

export const CLIENT_INFO = { name: 'countersign', version: '1' };

const MAY_ASK = new Set(['tools/call', 'prompts/get', 'resources/read', 'tasks/result']);
/** A server may ask about a call that it was told to drop. That question must not reach the next caller. */
const ABANDONED_MS = 30_000;

export interface ConnectionParts extends Omit<TransportEvents, 'onMessage'> {
  target: Target;
  config: () => Config;
  groups: ProcessGroups;
  results: Results;
  listeners: Listeners;
  /** For a server with `oauth`. */
  bearer?: Bearer;
  onToolsChanged(this: void): void;
}

export interface Request extends SendOptions {
  method: string;
  params?: JsonObject;
  timeoutMs: number;
  /** For the headers of a stateless server. */
  inputSchema?: JsonObject;
  logLevel?: string;
  /** The tool runs only as a task. */
  asTask?: boolean;
  handshake?: boolean;
}

/** One process or session: JSON-RPC requests with deadlines, over any transport and either generation. */
export class Connection {
  readonly transport: Transport;
  readonly relay: Relay;
  /** Whether requests take the form of revision 2026-07-28. */
  stateless = false;
  /** False for a server that refuses the kinds of elicitation, which revision 2025-11-25 added. */
  knowsElicitationKinds = true;
  broken = false;
  /** Hears `notifications/subscriptions/acknowledged`, with the id of the request that it confirms. */
  onAcknowledged?: (id: unknown) => void;
  private readonly unanswered = new Set<PendingRequest>();
  private nextId = 1;

  constructor(private readonly parts: ConnectionParts) {
    const { target, config, groups, listeners, bearer } = parts;
    const bounds = { bytesMax: () => config().limits.result_bytes, results: parts.results };
    const events: TransportEvents = {
      onMessage: (message) => this.receive(message),
      onGap: () => parts.onGap(),
      onBroken: (cause) => {
        if (this.broken) return;
        this.broken = true;
        parts.onBroken(cause);
      },
    };
    this.relay = new Relay(target, listeners, parts.onToolsChanged);
    const { server } = target;
    if (server.transport === 'stdio') this.transport = new StdioTransport(server, bounds, groups, events);
    else if (server.transport === 'sse') this.transport = new SseTransport(server, bounds, events, bearer);
    else this.transport = new StreamableTransport(server, bounds, events, bearer);
  }

  /** The same for every caller, since they share the connection. What one of them lacks is declined. */
  get capabilities(): JsonObject {
    const roots = this.parts.target.server.roots && { roots: { listChanged: true } };
    return { sampling: {}, elicitation: this.knowsElicitationKinds ? { form: {}, url: {} } : {}, ...roots };
  }

  /** Sends one request, once. After its timeout a write is still listened for, and a read is cancelled. */
  exchange(request: Request): Promise<WireReply> {
    const { method, caller, harmless, timeoutMs } = request;
    const source: CallSource = { caller, onAnswer: request.onAnswer };
    const pending = this.start(request, source);
    const { id } = pending.outgoing;
    if (MAY_ASK.has(method)) this.relay.sources.set(id, source);
    const cancel = () => this.cancel(pending, 'the caller cancelled it');
    if (harmless) caller?.gone.addEventListener('abort', cancel);
    return new Promise((resolve) => {
      let timer = after(timeoutMs, () => {
        const cause = `no reply came within ${formatDuration(timeoutMs)}`;
        this.transport.doubt?.();
        if (pending.sent) resolve({ kind: 'lost', cause, late: pending.reply });
        if (harmless || !pending.sent) return this.cancel(pending, cause);
        timer = after(this.parts.config().timing.late_reply, () => pending.fail('no late reply came'));
      });
      void pending.reply.then((reply) => {
        clearTimeout(timer);
        if (harmless) caller?.gone.removeEventListener('abort', cancel);
        source.over?.abort();
        source.caller = source.onAnswer = undefined;
        const forget = () => this.relay.sources.delete(id);
        if (reply.kind === 'lost' && this.parts.target.shared) after(ABANDONED_MS, forget).unref();
        else forget();
        resolve(reply);
      });
    });
  }

  /** Sends a request that has no deadline. */
  start(request: Omit<Request, 'timeoutMs'>, source?: CallSource): PendingRequest {
    const { method, harmless, handshake, sendBy } = request;
    const id = this.nextId++;
    const traceparent = validTraceparent(request.traceparent);
    const params = this.paramsOf(request, id, traceparent);
    const pending = new PendingRequest({
      id,
      text: stringifyJson({ jsonrpc: '2.0', id, method, params }),
      headers: {
        ...(traceparent && { traceparent }),
        ...(this.stateless && statelessHeaders(method, params, request.inputSchema)),
      },
      harmless,
      handshake,
      sendBy,
      onMessage: (message) => this.receive(message, source),
    });
    this.transport.send(pending);
    this.unanswered.add(pending);
    void pending.reply.then(() => this.unanswered.delete(pending));
    return pending;
  }

  cancel(pending: PendingRequest, reason: string): void {
    if (pending.settled) return;
    pending.fail(reason);
    // A stateless HTTP server takes the closed stream for the cancellation.
    if (pending.sent && !(this.stateless && this.parts.target.server.transport !== 'stdio'))
      void this.notify('notifications/cancelled', { requestId: pending.outgoing.id, reason });
  }

  notify(method: string, params?: JsonObject): Promise<void> {
    return this.transport.post({ jsonrpc: '2.0', method, params });
  }

  /** Resolves when every write that is now in flight has its reply, late or not, or is given up. */
  async writesSettled(): Promise<void> {
    await Promise.all(
      [...this.unanswered].filter(({ outgoing }) => !outgoing.harmless).map(({ reply }) => reply),
    );
  }

  get awaitsWrite(): boolean {
    return [...this.unanswered].some(({ outgoing }) => !outgoing.harmless);
  }

  async close(): Promise<void> {
    this.broken = true;
    for (const pending of this.unanswered) pending.fail('the gateway closed the connection');
    await this.transport.close();
  }

  private paramsOf(request: Omit<Request, 'timeoutMs'>, id: number, traceparent?: string): JsonObject {
    const { params = {}, meta, caller, method, logLevel = 'debug' } = request;
    const given = meta || params._meta ? { ...(isObject(params._meta) && params._meta), ...meta } : undefined;
    const _meta = {
      ...(given && (withoutHopMeta({ _meta: given })._meta as JsonObject | undefined)),
      ...(traceparent && { traceparent }),
      ...(caller && MAY_ASK.has(method) && { progressToken: id }),
      ...(this.stateless && {
        [META.protocolVersion]: STATELESS_REVISION,
        [META.clientInfo]: CLIENT_INFO,
        [META.clientCapabilities]: this.capabilities,
        ...(caller && { [META.logLevel]: given?.[META.logLevel] ?? logLevel }),
      }),
    };
    return { ...params, _meta: Object.keys(_meta).length > 0 ? _meta : undefined };
  }

  private receive(message: JsonObject, source?: CallSource): void {
    if (message.method === 'notifications/subscriptions/acknowledged') {
      const meta = isObject(message.params) && message.params._meta;
      return this.onAcknowledged?.(isObject(meta) && idOf(meta[META.subscriptionId]));
    }
    this.relay
      .receive(message, source)
      .then((answer) => answer && this.transport.post(answer))
      // A client that cannot take a notice must not disturb the connection that others share.
      .catch(() => undefined);
  }
}
