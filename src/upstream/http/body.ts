import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { createParser } from 'eventsource-parser';
import type { ReplyBounds } from '../wire.js';

/** How a body ended: whole, cut off, or past the size limit. */
type Ending = 'whole' | 'cut' | 'oversize';

/** Where an event stream can be taken up again. */
export interface StreamPosition {
  lastEventId?: string;
  retryMs?: number;
}

export const isEventStream = (response: IncomingMessage): boolean =>
  response.statusCode === 200 && /^text\/event-stream/i.test(response.headers['content-type'] ?? '');

const DECOMPRESSORS = new Map<string, () => Transform>([
  ['br', createBrotliDecompress],
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
]);

/** No request asks for compression, yet some servers and proxies apply it. */
function decompressed(response: IncomingMessage): Readable {
  const decompressor = DECOMPRESSORS.get(response.headers['content-encoding']?.toLowerCase() ?? '');
  return decompressor ? pipeline(response, decompressor(), () => undefined) : response;
}

/** Hands over each message of a body: an event stream's many, or the one of any other type. */
export function readMessages(
  response: IncomingMessage,
  bounds: ReplyBounds,
  position: StreamPosition,
  onText: (text: string) => void,
  onEndpoint?: (address: string) => void,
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
          else if (event === 'endpoint') onEndpoint?.(data);
        },
      })
    : undefined;
  const source = decompressed(response);
  const meter = bounds.results.meter(source);
  const bytesMax = bounds.bytesMax();
  return new Promise<Ending>((resolve) => {
    source.setEncoding('utf8').on('data', (text: string) => {
      bytes += Buffer.byteLength(text);
      if (bytes > bytesMax) {
        resolve('oversize');
        source.destroy();
      } else if (parser) parser.feed(text);
      else body += text;
      meter(source.destroyed ? 0 : bytes);
    });
    source.on('end', () => {
      if (body) onText(body);
      body = '';
      resolve('whole');
    });
    source.on('error', () => resolve('cut')).on('close', () => resolve('cut'));
  }).finally(() => meter(0));
}
