import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { basicCredentials } from './connect.js';
import { Origin } from './origin.js';

const BODY_BYTES_MAX = 8 * 2 ** 20;
const WITHOUT_BODY = [204, 205, 304];

async function bodyOf(response: IncomingMessage): Promise<Uint8Array<ArrayBuffer>> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > BODY_BYTES_MAX)
      throw new Error(`The answer is over ${BODY_BYTES_MAX} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * `fetch` for every request that leaves this machine. It obeys the proxy variables, sends once, follows no redirect,
 * takes credentials from the URL, and reads the whole answer. Give it a `signal`: it has no deadline of its own.
 */
export async function fetchOutside(address: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(address);
  const authorization = basicCredentials(url);
  url.username = url.password = '';
  const wanted = new Request(url, init);
  const signal = init.signal ?? undefined;
  const headers = {
    'user-agent': 'countersign',
    ...(authorization && { authorization }),
    ...Object.fromEntries(wanted.headers),
    'accept-encoding': 'identity',
  };
  const body = wanted.body ? Buffer.from(await wanted.arrayBuffer()) : undefined;
  const origin = new Origin(url);
  try {
    const request = origin.request(url, { method: wanted.method, headers, body, signal });
    request.on('error', () => undefined);
    const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
    const { statusCode: status = 0, headersDistinct } = response;
    const answer = await bodyOf(response);
    return new Response(WITHOUT_BODY.includes(status) ? null : answer, {
      status,
      headers: Object.entries(headersDistinct).flatMap(([name, values = []]) =>
        values.map((value): [string, string] => [name, value]),
      ),
    });
  } finally {
    origin.close();
  }
}
