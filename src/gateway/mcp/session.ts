import { randomUUID } from 'node:crypto';
import { type JsonObject, stringifyJson } from '../../core/json.js';
import type { Caller } from '../../core/upstream.js';
import type { Subscriber } from './subscribers.js';
import { noticeFor } from './notices.js';
import type { McpResponse } from './response.js';
import type { Outcome, RpcId, RpcRequest } from './rpc.js';

const STREAM_GRACE_MS = 5000;
const UNSENT_MAX = 100;

/** One client of the generation that has sessions: its calls in flight, its standing stream and its questions. */
export class Session {
  heardAtMs = Date.now();
  private readonly calls = new Map<AbortController, string>();
  private readonly questions = new Map<string, (outcome: Outcome) => void>();
  private stream: McpResponse | undefined;
  private listening: AbortController | undefined;
  private graceTimer: NodeJS.Timeout | undefined;
  private unsent: JsonObject[] = [];

  constructor(
    readonly subscriber: Subscriber,
    private readonly capabilities: JsonObject,
    private readonly attach: (listener: Caller) => void,
  ) {}

  get busy(): boolean {
    return this.calls.size > 0;
  }

  get streaming(): boolean {
    return this.stream !== undefined;
  }

  /** Runs one request. Nothing is answered once the client has cancelled it or hung up. */
  async run(
    request: RpcRequest,
    response: McpResponse,
    serve: (caller: Caller) => Promise<Outcome>,
  ): Promise<void> {
    const call = new AbortController();
    const gone = new Promise<undefined>((resolve) =>
      call.signal.addEventListener('abort', () => resolve(undefined)),
    );
    response.onClose(() => call.abort('gone'));
    this.calls.set(call, stringifyJson(request.id));
    const send = (message: JsonObject) => response.send(message);
    try {
      const outcome = await Promise.race([
        gone,
        serve({
          client: this,
          capabilities: response.canStream ? this.capabilities : {},
          gone: call.signal,
          ask: (method, params, signal) => this.ask(send, { method, params }, [call.signal, signal]),
          notify: (method, params) => {
            const notice = noticeFor(request, this.subscriber.logRank ?? 0, method, params);
            if (notice && !call.signal.aborted) send(notice);
          },
        }),
      ]);
      // A dialog that is still open is taken down while the stream lasts. Otherwise the response's end is soon enough.
      if (this.questions.size > 0 || response.batch) call.abort('gone');
      if (outcome) response.answer(request.id, outcome);
      else if (response.canStream) response.stream();
    } finally {
      this.calls.delete(call);
      this.heardAtMs = Date.now();
    }
  }

  cancel(id: unknown): void {
    for (const [call, key] of this.calls) if (key === stringifyJson(id ?? null)) call.abort('gone');
  }

  answered(id: RpcId, outcome: Outcome): void {
    this.questions.get(String(id))?.(outcome);
  }

  /** Servers ask for roots as they start, before the client has opened its stream, so listening begins early. */
  listen(): void {
    clearTimeout(this.graceTimer);
    if (this.listening) return;
    this.listening = new AbortController();
    const gone = this.listening.signal;
    const send = (message: JsonObject) =>
      this.stream?.send(message) ?? (this.unsent.length < UNSENT_MAX && this.unsent.push(message) > 0);
    this.attach({
      capabilities: this.capabilities,
      gone,
      ask: (method, params, signal) => this.ask(send, { method, params }, [gone, signal]),
      notify: (method, params) => void send({ method, params }),
    });
  }

  /** Stops listening unless a stream opens soon: a client that has left must not be the one a server asks. */
  expectStream(): void {
    clearTimeout(this.graceTimer);
    if (!this.stream) this.graceTimer = setTimeout(() => this.stopListening(), STREAM_GRACE_MS).unref();
  }

  /** A newer stream replaces the older, which may be a dead connection that nobody has noticed. */
  openStream(response: McpResponse): void {
    this.stream?.end();
    this.stream = response;
    response.stream();
    for (const message of this.unsent.splice(0)) response.send(message);
    this.listen();
    response.onClose(() => {
      if (this.stream !== response) return;
      this.stream = undefined;
      this.stopListening();
    });
  }

  /** A client that is only listening shows by its answer that it is still there. */
  ping(): void {
    this.stream?.send({ id: randomUUID(), method: 'ping' });
  }

  /** Calls in flight are left to their answers, which need no session. */
  close(): void {
    this.stopListening();
    this.stream?.end();
  }

  private stopListening(): void {
    clearTimeout(this.graceTimer);
    this.listening?.abort('gone');
    this.listening = undefined;
    this.unsent = [];
  }

  private ask(
    send: (message: JsonObject) => boolean,
    question: JsonObject,
    signals: (AbortSignal | undefined)[],
  ): Promise<JsonObject> {
    return new Promise((resolve, reject) => {
      const id = randomUUID();
      if (signals.some((signal) => signal?.aborted) || !send({ id, ...question })) {
        return reject(new Error('The client cannot be asked.'));
      }
      const forget = () => {
        this.questions.delete(id);
        for (const signal of signals) signal?.removeEventListener('abort', withdraw);
      };
      const withdraw = () => {
        forget();
        send({ method: 'notifications/cancelled', params: { requestId: id } });
        reject(new Error('The question was withdrawn before the client answered.'));
      };
      for (const signal of signals) signal?.addEventListener('abort', withdraw);
      this.questions.set(id, (outcome) => {
        forget();
        if ('result' in outcome) resolve(outcome.result);
        else reject(Object.assign(new Error(outcome.error.message), outcome.error));
      });
    });
  }
}
