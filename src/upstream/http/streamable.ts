import type { IncomingMessage } from 'node:http';
import {
  after,
  atMost,
  backOffMs,
  type PendingRequest,
  idOf,
  parseMessage,
  replyOf,
  tooLarge,
} from '../wire.js';
import { isEventStream, readMessages, type StreamPosition } from './body.js';
import type { Headers } from './endpoint.js';
import { GRACE_MS, PostingTransport } from './posting.js';

/** A stream that lasted this long ends a run of failures. */
const STABLE_MS = 10_000;
const NO_RESULT = 'the reply ended with no result';

const resumeHeaders = ({ lastEventId }: StreamPosition): Headers => ({
  accept: 'text/event-stream',
  ...(lastEventId && /^[ -~]+$/.test(lastEventId) && { 'last-event-id': lastEventId }),
});

/** Streamable HTTP, with sessions or without. */
export class StreamableTransport extends PostingTransport {
  /** The server's own stream is open, or about to be opened again. */
  private listening = false;
  private reopening?: NodeJS.Timeout;

  override async begin(protocolVersion: string): Promise<void> {
    await super.begin(protocolVersion);
    // Opened before the server hears "initialized", since many speak at that very moment.
    await atMost(GRACE_MS, new Promise<void>((opened) => this.listen({}, 0, opened)));
  }

  override close(): Promise<void> {
    clearTimeout(this.reopening);
    return super.close();
  }

  protected accept(pending: PendingRequest, response: IncomingMessage): void {
    const id = response.headers['mcp-session-id'];
    if (typeof id === 'string') this.endpoint.session['mcp-session-id'] ??= id;
    void this.readReply(pending, response, {});
  }

  private async readReply(
    pending: PendingRequest,
    response: IncomingMessage,
    position: StreamPosition,
  ): Promise<void> {
    const resumedAt = position.lastEventId;
    let flaw: string | undefined;
    const ending = await readMessages(response, this.bounds, position, (text) => {
      const message = parseMessage(text);
      if (!message) flaw = 'the reply was not valid JSON';
      else if (typeof message.method === 'string') pending.outgoing.onMessage(message);
      else if (idOf(message.id) === pending.outgoing.id) pending.settle(replyOf(message));
      else flaw = 'the reply was for another request';
    });
    if (pending.settled) return;
    if (response.statusCode === 202 && this.listening) this.awaitStream(pending);
    else if (ending === 'oversize') pending.fail(tooLarge(this.bounds.bytesMax()));
    else if (ending === 'cut') pending.fail('the reply was cut off');
    else if (!flaw && position.lastEventId !== resumedAt) this.resume(pending, position);
    else pending.fail(flaw ?? NO_RESULT);
  }

  /** A server may end a stream on purpose, and give the rest to a GET, which cannot repeat the call. */
  private resume(pending: PendingRequest, position: StreamPosition): void {
    const fail = () => pending.fail(`${NO_RESULT}, and could not be resumed`);
    const timer = after(position.retryMs ?? 0, () => {
      const request = this.endpoint.request({ method: 'GET', headers: resumeHeaders(position) });
      this.holdFor(pending, request);
      request.on('response', (response) =>
        isEventStream(response) ? void this.readReply(pending, response, position) : fail(),
      );
      request.on('error', fail);
    });
    pending.release = () => clearTimeout(timer);
  }

  /** Keeps open the stream on which a server speaks outside any call. */
  private listen(position: StreamPosition, failures: number, opened?: () => void): void {
    const startedAt = Date.now();
    const request = this.endpoint.request({ method: 'GET', headers: resumeHeaders(position) });
    let reading: Promise<unknown> | undefined;
    this.listening = true;
    request.on('response', (response) => {
      const status = response.statusCode ?? 0;
      if (isEventStream(response)) {
        if (opened) opened();
        else this.events.onGap();
        reading = readMessages(response, this.bounds, position, (text) => this.hear(text));
        return;
      }
      // The next call renews a token that has expired.
      const mayPass = status === 401 && this.endpoint.bearer !== undefined && !opened;
      this.listening = mayPass || status >= 500 || status === 409 || status === 429;
      if (!opened && (status === 404 || status === 400)) this.loseSession();
      request.destroy();
    });
    const ended = () => {
      opened?.();
      if (reading) this.doubt();
      if (!reading || position.lastEventId === undefined)
        for (const pending of this.awaitingStream) pending.fail('the stream for its reply ended');
      if (this.closed || !this.listening) return;
      const recent = Date.now() - startedAt > STABLE_MS ? 0 : failures;
      this.reopening = after(backOffMs(recent), () => this.listen(position, recent + 1)).unref();
    };
    request.on('error', () => undefined).on('close', () => void Promise.resolve(reading).then(ended));
  }
}
