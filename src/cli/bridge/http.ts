import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { messageOf } from '../../core/result.js';

// The gateway writes a keep-alive every 15 s, so this much silence is a dead connection.
const SILENCE_MS_MAX = 60_000;

export interface Parcel {
  method: 'GET' | 'POST' | 'DELETE';
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  onAccepted?(response: IncomingMessage): void;
  onMessage?(this: void, text: string): void;
}

export type Delivery =
  /** No connection was made, so the gateway has seen nothing. */
  | { kind: 'unreached'; cause: string }
  | { kind: 'refused'; status: number; body: string }
  /** The response is over, whole or cut. */
  | { kind: 'ended' };

/** One request on a connection of its own. `fetch` may repeat a POST, and cannot say whether one left. */
export async function deliver(url: URL, parcel: Parcel): Promise<Delivery> {
  const { method, headers, signal, onMessage = () => {} } = parcel;
  const secure = url.protocol === 'https:';
  const request = (secure ? https : http).request(url, { method, headers, signal, agent: false });
  let connected = false;
  request.once('socket', (socket) =>
    socket.once(secure ? 'secureConnect' : 'connect', () => (connected = true)),
  );
  request.setTimeout(SILENCE_MS_MAX, () => request.destroy(new Error('it went silent')));
  request.on('error', () => {}).end(parcel.body);
  try {
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    const { statusCode: status = 0 } = response;
    if (status >= 300) return { kind: 'refused', status, body: await text(response) };
    parcel.onAccepted?.(response);
    if (response.headers['content-type']?.startsWith('text/event-stream')) {
      const parser = createParser({ onEvent: ({ data }) => onMessage(data) });
      for await (const chunk of response.setEncoding('utf8')) parser.feed(chunk as string);
    } else {
      onMessage(await text(response));
    }
    return { kind: 'ended' };
  } catch (error) {
    return connected
      ? { kind: 'ended' }
      : { kind: 'unreached', cause: messageOf(error) || 'connection refused' };
  }
}
