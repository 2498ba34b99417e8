import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';

/** How a body ended: whole, cut off, or past the size limit. */
type Ending = 'whole' | 'cut' | 'oversize';

/** Where an event stream can be taken up again. */
export interface StreamPosition {
  lastEventId?: string;
  retryMs?: number;
}

export const isEventStream = (response: IncomingMessage): boolean =>
  response.statusCode === 200 && /^text\/event-stream/i.test(response.headers['content-type'] ?? '');

/** Hands over each message of a body: an event stream's many, or the one of any other type. */
export function readMessages(
  response: IncomingMessage,
  bytesMax: number,
  position: StreamPosition,
  onText: (text: string) => void,
): Promise<Ending> {
  let bytes = 0;
  let body = '';
  const parser = isEventStream(response)
    ? createParser({
        onRetry: (ms) => (position.retryMs = ms),
        onComment: () => (bytes = 0),
        onEvent({ id, event = 'message', data }) {
          bytes = 0;
          position.lastEventId = id ?? position.lastEventId;
          if (data && event === 'message') onText(data);
        },
      })
    : undefined;
  return new Promise((resolve) => {
    response.setEncoding('utf8').on('data', (text: string) => {
      bytes += Buffer.byteLength(text);
      if (bytes > bytesMax) {
        resolve('oversize');
        response.destroy();
      } else if (parser) parser.feed(text);
      else body += text;
    });
    response.on('end', () => {
      if (body) onText(body);
      resolve('whole');
    });
    response.on('error', () => resolve('cut')).on('close', () => resolve('cut'));
  });
}
