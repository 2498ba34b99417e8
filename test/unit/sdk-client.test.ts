import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { createClient, ExactNumber } from '../../src/sdk/index.js';
import { freePort } from '../support/gateway.js';

type Reply = (response: ServerResponse) => unknown;

const CALL = { server: 'pay', tool: 'charge' };
const request =
  (status: string): Reply =>
  (response) =>
    response.end(JSON.stringify({ id: 'r1', status }));
const reset: Reply = (response) => response.destroy();

let replies: Reply[];
let seen: { line: string; body: string }[];
let url: string;

const server = createServer(async (incoming, response) => {
  seen.push({ line: `${incoming.method} ${incoming.url}`, body: await text(incoming) });
  replies.shift()?.(response);
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(server.address() as any).port}`;
});
afterAll(() => {
  server.closeAllConnections();
  server.close();
});
beforeEach(() => {
  [replies, seen] = [[], []];
});

test.each<[string, Reply]>([
  ['a reset', reset],
  ['a cut answer', (response) => response.write('{"id":', () => response.destroy())],
  ['HTTP 421', (response) => response.writeHead(421).end()],
  ['a redirect', (response) => response.writeHead(307, { location: '/v1/actions' }).end()],
  ["a proxy's 502", (response) => response.writeHead(502).end('<html>')],
  ['a page that is not JSON', (response) => response.end('<html>')],
])('after %s a write is not sent again, and is not called unsent', async (_name, reply) => {
  replies = [reply, request('succeeded')];
  await expect(createClient({ url }).call(CALL)).rejects.toMatchObject({ code: 'no_answer' });
  expect(seen).toHaveLength(1);
});

test('a closed port is reported as nothing sent', async () => {
  const client = createClient({ url: `http://127.0.0.1:${await freePort()}` });
  await expect(client.submit(CALL)).rejects.toMatchObject({ code: 'unreachable' });
});

test('call sends once, then only reads, through an outage and under a path prefix', async () => {
  replies = [request('pending'), reset, request('executing'), request('succeeded')];
  expect(await createClient({ url: `${url}/gate` }).call(CALL)).toMatchObject({ status: 'succeeded' });
  expect(seen.map(({ line }) => line)).toEqual([
    'POST /gate/v1/actions',
    ...Array(3).fill('GET /gate/v1/actions/r1?wait=25'),
  ]);
});

test('a signal ends the waiting', async () => {
  const stop = new AbortController();
  replies = [() => stop.abort(new Error('enough'))];
  await expect(createClient({ url }).ended('r1', { signal: stop.signal })).rejects.toThrow('enough');
});

test('large integers keep their digits both ways', async () => {
  replies = [(response) => response.end('{"result":{"id":9007199254740993}}')];
  const { result } = await createClient({ url }).submit({
    ...CALL,
    args: { id: new ExactNumber('9007199254740995') },
  });
  expect(seen[0].body).toContain('"id":9007199254740995');
  expect(String(result.id)).toBe('9007199254740993');
});

test('an id stays one segment of the path', async () => {
  replies = [request('pending')];
  await createClient({ url }).get('r1/receipts?x');
  await expect(createClient({ url }).approve('..')).rejects.toMatchObject({ code: 'not_found' });
  expect(seen.map(({ line }) => line)).toEqual(['GET /v1/actions/r1%2Freceipts%3Fx']);
});
