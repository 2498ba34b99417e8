import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JsonObject, stringifyJson } from '../../core/json.js';
import { messageOf } from '../../core/result.js';
import type { RpcRequest } from '../../gateway/mcp/rpc.js';
import { deliver, type Delivery, type Parcel } from './http.js';

// Under the 60 s after which most clients give up, with room for the call itself.
const REACH_MS_MAX = 30_000;
const RETRY_MS = 250;
const REOPEN_MS = 1000;
const GOODBYE_MS_MAX = 2000;

export interface LineParts {
  /** Asked before each attempt, since a restarted gateway may have another port. */
  address: () => URL;
  token?: string;
  /** Takes a message for the client. */
  print: (text: string) => void;
  warn: (text: string) => void;
}

/** The way to the gateway. It keeps the client's session alive through restarts, and repeats only what never arrived. */
export class Line {
  /** One for each process, and so for each window of a client. Unlike the MCP session, it outlives a restart. */
  private readonly sessionName = `connect-${randomUUID()}`;
  private session: string | undefined;
  private initialize: string | undefined;
  private renewal: Promise<unknown> | undefined;
  private stream: AbortController | undefined;
  /** The subscriptions and the log level, which a restarted gateway has forgotten. */
  private readonly settings = new Map<string, JsonObject>();

  constructor(private readonly parts: LineParts) {}

  async open(parcel: Parcel): Promise<Delivery> {
    this.session = undefined;
    this.initialize = parcel.body;
    const opening = this.handshake(parcel);
    this.renewal = opening;
    const delivery = await opening;
    if (this.session) void this.listen(false);
    return delivery;
  }

  async send(parcel: Parcel): Promise<Delivery> {
    await this.renewal;
    const session = this.session;
    const delivery = await this.reach(parcel);
    if (delivery.kind !== 'refused' || delivery.status !== 404 || session === undefined) return delivery;
    // The gateway turned it away before reading it.
    await this.renew(session);
    return this.reach(parcel);
  }

  remember({ method, params }: RpcRequest): void {
    const key = stringifyJson(params?.uri ?? null);
    if (method === 'resources/unsubscribe') this.settings.delete(key);
    if (method === 'resources/subscribe' || method === 'logging/setLevel')
      this.settings.set(key, { method, params });
  }

  async close(): Promise<void> {
    this.stream?.abort();
    if (this.session)
      await this.attempt({ method: 'DELETE', headers: {}, signal: AbortSignal.timeout(GOODBYE_MS_MAX) });
  }

  private async attempt(parcel: Parcel): Promise<Delivery> {
    const { token, address } = this.parts;
    const headers = {
      accept: 'application/json, text/event-stream',
      ...(parcel.body !== undefined && { 'content-type': 'application/json' }),
      ...(token && { authorization: `Bearer ${token}` }),
      'countersign-session': this.sessionName,
      ...(this.session && { 'mcp-session-id': this.session }),
      ...parcel.headers,
    };
    try {
      return await deliver(address(), { ...parcel, headers });
    } catch (error) {
      return { kind: 'unreached', cause: messageOf(error) };
    }
  }

  private async reach(parcel: Parcel): Promise<Delivery> {
    const deadline = Date.now() + REACH_MS_MAX;
    for (let first = true; ; first = false) {
      const delivery = await this.attempt(parcel);
      if (delivery.kind !== 'unreached' || parcel.signal?.aborted || Date.now() > deadline) return delivery;
      if (first) this.parts.warn(`Waiting for the gateway: ${delivery.cause}`);
      await sleep(RETRY_MS);
    }
  }

  private handshake(parcel: Parcel): Promise<Delivery> {
    return this.reach({
      ...parcel,
      onAccepted: ({ headers }) => (this.session = headers['mcp-session-id']?.toString()),
    });
  }

  /** Calls that find the same session gone share one new session. */
  private async renew(lost: string): Promise<void> {
    this.renewal = this.renewal?.then(async () => {
      if (this.session !== lost) return;
      await this.handshake({ method: 'POST', headers: {}, body: this.initialize });
      if (this.session !== lost) void this.listen(true);
    });
    await this.renewal;
  }

  private async listen(resumed: boolean): Promise<void> {
    this.stream?.abort();
    const { signal } = (this.stream = new AbortController());
    for (; !signal.aborted; resumed = true) {
      const session = this.session ?? '';
      const onAccepted = () => void (resumed && this.restore());
      const delivery = await this.attempt({
        method: 'GET',
        headers: {},
        signal,
        onAccepted,
        onMessage: this.parts.print,
      });
      if (delivery.kind === 'refused' && delivery.status === 404) await this.renew(session);
      await sleep(REOPEN_MS, undefined, { ref: false });
    }
  }

  private async restore(): Promise<void> {
    for (const [key, setting] of this.settings) {
      const body = stringifyJson({ jsonrpc: '2.0', id: `restore:${key}`, ...setting });
      await this.attempt({ method: 'POST', headers: {}, body });
    }
    this.parts.print(stringifyJson({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' }));
  }
}
