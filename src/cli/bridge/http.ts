import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { messageOf } from '../../core/result.js';
import { startExchange } from '../../sdk/exchange.js';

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

export async function deliver(url: URL, parcel: Parcel): Promise<Delivery> {
  const { method, headers, body, signal, onMessage = () => {} } = parcel;
  const exchange = startExchange(url, { method, headers, body, signal, silenceMsMax: SILENCE_MS_MAX });
  try {
    const response = await exchange.response;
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
    return exchange.mayHaveArrived()
      ? { kind: 'ended' }
      : { kind: 'unreached', cause: messageOf(error) || 'connection refused' };
  }
}
