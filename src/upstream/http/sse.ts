import type { IncomingMessage } from 'node:http';
import { type PendingRequest, notSent, tooLarge, type WireReply } from '../wire.js';
import { isEventStream, readMessages } from './body.js';
import { BAD_REDIRECT, isRedirect, PostingTransport, unreachable } from './posting.js';
import { refusedCredentials } from './refusal.js';

const notSse = (what: string) =>
  notSent(
    `${what}; check that \`base_url\` is its HTTP+SSE endpoint, or set \`transport: http\``,
    'unreachable',
  );

const FOREIGN_ENDPOINT = notSent(
  'it asks for messages at another origin; set `base_url` to the address by which it knows itself',
  'unreachable',
);

/** HTTP+SSE, of revision 2024-11-05. One GET is the session: it says where to post, and carries every answer. */
export class SseTransport extends PostingTransport {
  private open = false;
  private ended?: string;

  override send(pending: PendingRequest): void {
    if (this.open) return super.send(pending);
    // Only the handshake comes this early.
    this.listen((failure) => {
      if (failure) pending.settle(failure);
      else super.send(pending);
    });
  }

  protected override get namesSession(): boolean {
    return true;
  }

  protected accept(pending: PendingRequest, response: IncomingMessage): void {
    void readMessages(response, this.bounds, {}, (text) => this.hear(text)).then(() =>
      this.ended ? pending.fail(this.ended) : this.awaitStream(pending),
    );
  }

  private listen(done: (failure?: WireReply) => void): void {
    const request = this.endpoint.request({ method: 'GET', headers: { accept: 'text/event-stream' } });
    request.on('error', (error) => this.open || done(unreachable(error)));
    request.on('response', (response) => {
      if (isEventStream(response)) return void this.read(response, done);
      const status = response.statusCode ?? 0;
      const challenge = response.headers['www-authenticate'];
      if (status === 401 || status === 403)
        done(this.endpoint.bearer?.refused(status, challenge) ?? refusedCredentials(status, challenge));
      else if (!isRedirect(response)) done(notSse(`it answered HTTP ${status} with no event stream`));
      else if (this.follow(response)) this.listen(done);
      else done(BAD_REDIRECT);
      response.destroy();
    });
  }

  private async read(stream: IncomingMessage, done: (failure?: WireReply) => void): Promise<void> {
    const onEndpoint = (address: string) => {
      if (this.open) return;
      this.open = this.endpoint.moveTo(address);
      done(this.open ? undefined : FOREIGN_ENDPOINT);
    };
    const ending = await readMessages(stream, this.bounds, {}, (text) => this.hear(text), onEndpoint);
    if (!this.open) done(notSse('its event stream ended without an endpoint'));
    this.ended = ending === 'oversize' ? tooLarge(this.bounds.bytesMax()) : 'its event stream ended';
    this.loseSession(this.ended);
    // A call whose POST is still open is left to that, since its status may yet show that it never ran.
    for (const pending of this.awaitingStream) pending.fail(this.ended);
  }
}
