import { once } from 'node:events';
import { request, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { configSchema } from '../../src/config/schema.js';
import { Fault, ok } from '../../src/core/result.js';
import { createApp } from '../../src/gateway/app.js';
import { createResults } from '../../src/load/results.js';
import { eventually } from '../support/processes.mjs';
import { isLoopback } from '../../src/gateway/hosts.js';

const AGENTS = [{ name: 'ci-bot', token: 'agent-secret' }];

// These checks come before the gate, so one that only records what reached it is enough.
let config: any;
let ledgerIsDown: boolean;
let submitted: any[];
let logged: string;
let server: Server;
let port: number;
let closeApp: () => Promise<void>;

const configure = (settings: object = {}) =>
  (config = configSchema.parse({
    listen: `127.0.0.1:${port}`,
    limits: { request_bytes: 1_000_000, depth: 10 },
    ...settings,
  }));

function ledger<T>(value: T): Promise<T> {
  return ledgerIsDown
    ? Promise.reject(new Fault('ledger', 'No ledger at db.internal.'))
    : Promise.resolve(value);
}

beforeAll(async () => {
  const gate: any = {
    authenticate: () => ledger(ok({ type: 'agent', name: 'local', env: 'dev', grants: [] })),
    submit: (_agent, submission) => (submitted.push(submission), ok({ request: { status: 'succeeded' } })),
    backlog: () => ledger({ pending: 3, unknown: 0, oldest_pending_at: null, paused: false }),
    onActivity: () => () => {},
    onChange: () => () => {},
  };
  configure();
  const made = createApp({
    gate,
    upstreams: { states: () => [] } as any,
    results: createResults(() => config.limits.bytes_in_flight),
    config: () => config,
    logger: pino({ level: 'debug' }, { write: (line) => void (logged += line) }),
    health: async () => ({
      ledger: !ledgerIsDown,
      temporal: true,
      worker: true,
      mode: 'enforce',
      paused: false,
    }),
  });
  closeApp = () => made.close();
  server = made.app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  port = (server.address() as any).port;
});

afterAll(async () => {
  await closeApp();
  server.closeAllConnections();
  server.close();
});

beforeEach(() => {
  configure();
  [ledgerIsDown, submitted, logged] = [false, [], ''];
});

function open(path: string, method: string, headers: object) {
  const outgoing = request({ host: '127.0.0.1', port, path, method, headers: { ...headers } });
  const answer = once(outgoing, 'response').then(async ([response]) => {
    const body = await text(response);
    const isJson = response.headers['content-type'].includes('json');
    return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(body) : body };
  });
  return { outgoing, answer };
}

function send(path: string, headers: object = {}, body?: string | Buffer) {
  const { outgoing, answer } = open(path, body === undefined ? 'GET' : 'POST', headers);
  outgoing.end(body);
  return answer;
}

const call = (args: string) => `{"server":"s","tool":"t","args":${args}}`;

describe('Host and Origin', () => {
  const exposed = { listen: '0.0.0.0:8788', agents: AGENTS };
  const published = { agents: AGENTS, public_url: 'https://gate.example.com' };

  test.each<[object, object, number]>([
    [{}, { host: 'LOCALHOST:9000' }, 200],
    [{}, { host: '[::1]:9000' }, 200],
    [{}, { host: 'other.example' }, 403],
    [{}, { host: '127.0.0.1.other.example' }, 403],
    [{ agents: AGENTS }, { host: 'other.example' }, 403],
    [{ allowed_hosts: ['Gate.Internal'] }, { host: 'gate.internal:8788' }, 200],
    [published, { host: 'gate.example.com' }, 200],
    [exposed, { host: 'gateway:8788' }, 200],
    [{ listen: exposed.listen }, { host: 'gateway:8788' }, 403],
    [{ ...exposed, allowed_hosts: ['gate'] }, { host: 'gateway:8788' }, 403],
    [{ ...exposed, allowed_hosts: ['gate'] }, { host: '192.0.2.7:8788' }, 200],
    [{}, { host: 'localhost:9000', origin: 'http://localhost:9000' }, 200],
    [{}, { origin: 'http://localhost:1' }, 403],
    [{}, { origin: 'https://other.example' }, 403],
    [{}, { origin: 'null' }, 403],
    [published, { origin: 'https://gate.example.com' }, 200],
    [published, { origin: 'http://gate.example.com' }, 403],
    [exposed, { host: 'other.example:8788', origin: 'http://other.example:8788' }, 403],
  ])('config %j, headers %j: %i', async (settings, headers, status) => {
    configure(settings);
    expect((await send('/v1/actions', headers, call('{}'))).status).toBe(status);
    expect(submitted).toHaveLength(status === 200 ? 1 : 0);
  });
});

describe('with no agents', () => {
  test.each([
    { 'x-forwarded-for': '192.0.2.7' },
    { forwarded: 'for=192.0.2.7' },
    { host: 'gate.example.com' },
  ])('a call through a proxy (%j) gets health checks and nothing else', async (headers) => {
    configure({ public_url: 'https://gate.example.com' });
    for (const path of ['/v1/actions', '/mcp'])
      expect((await send(path, headers, call('{}'))).status).toBe(403);
    expect((await send('/metrics', headers)).status).toBe(403);
    expect((await send('/readyz', headers)).status).toBe(200);
    expect(submitted).toEqual([]);
  });

  test.each([
    ['127.0.0.1', true],
    ['::ffff:127.0.0.1', true],
    ['::1', true],
    ['::1:2', false],
    ['192.0.2.127', false],
    [undefined, false],
  ])('the peer %s is loopback: %s', (remoteAddress, expected) => {
    expect(isLoopback({ socket: { remoteAddress }, headers: {} } as any, config)).toBe(expected);
  });
});

describe('bodies', () => {
  test.each<[string, string | Buffer, number, string, number]>([
    ['cut off', '{"server":', 400, 'invalid_request', -32700],
    ['not UTF-8', Buffer.from(call('{"a":"é"}'), 'latin1'), 400, 'invalid_request', -32700],
    ['deep', '['.repeat(900_000), 400, 'too_deep', -32600],
    ['large', ' '.repeat(1_000_001), 413, 'too_large', -32600],
  ])('one that is %s is refused, on /mcp in JSON-RPC', async (_name, body, status, code, rpcCode) => {
    const rest = await send('/v1/actions', {}, body);
    expect(rest).toMatchObject({ status, body: { status, code } });
    expect(rest.headers['content-type']).toContain('application/problem+json');
    expect(await send('/mcp/s', {}, body)).toMatchObject({
      status,
      body: { jsonrpc: '2.0', error: { code: rpcCode } },
    });
    expect(submitted).toEqual([]);
  });

  test('one at the limit is read, with a byte order mark and brackets inside its strings', async () => {
    const args = { text: '\\"['.repeat(100) };
    const body = `\uFEFF${call(JSON.stringify(args))}`;
    await send('/v1/actions', {}, body + ' '.repeat(1_000_000 - Buffer.byteLength(body)));
    expect(submitted).toMatchObject([{ args }]);
  });

  test.each([{ 'content-length': '9000000' }, {}])(
    'one past the limit is refused before it ends (%j)',
    async (headers) => {
      const { outgoing, answer } = open('/v1/actions', 'POST', headers);
      outgoing.write(' '.repeat(1_000_001));
      expect((await answer).body.detail).toContain('limits.request_bytes');
      outgoing.destroy();
    },
  );

  test.each([true, false])(
    'past limits.bytes_in_flight one is refused until the other has gone (with a length: %s)',
    async (stated) => {
      configure({ limits: { bytes_in_flight: 1_000_000 } });
      const body = call(JSON.stringify({ text: 'x'.repeat(400_000) }));
      const headers = stated ? { 'content-length': body.length } : { 'transfer-encoding': 'chunked' };
      const large = (path = '/v1/actions') => send(path, headers, body);
      const unfinished = open('/v1/actions', 'POST', headers);
      unfinished.answer.catch(() => undefined);
      unfinished.outgoing.write(body.slice(0, -1));
      await eventually(async () => (await large()).body.code === 'overloaded');

      submitted = [];
      expect(await large('/mcp')).toMatchObject({
        status: 503,
        headers: { 'retry-after': '1' },
        body: { error: { data: { code: 'overloaded' } } },
      });
      expect((await send('/metrics')).body).toMatch(/refusals_total\{limit="bytes_in_flight"\} [1-9]/);
      await send('/v1/actions', {}, call('{"small":true}'));
      expect(submitted).toMatchObject([{ args: { small: true } }]);

      unfinished.outgoing.destroy();
      await eventually(async () => (await large()).status === 200);
      expect((await large()).status).toBe(200);
    },
  );

  test('one of very many values counts as the memory that they would take', async () => {
    configure({ limits: { request_bytes: 1_000_000, bytes_in_flight: 1_000_000 } });
    const { body } = await send('/v1/actions', {}, call(`{"rows":[${Array(20_000).fill('{}')}]}`));
    expect(body).toMatchObject({ code: 'too_large', detail: expect.stringContaining('bytes_in_flight') });
    expect(submitted).toEqual([]);
  });

  test('none is read for a caller without a usable token', async () => {
    const { outgoing, answer } = open('/v1/actions', 'POST', { authorization: 'Basic abc' });
    outgoing.write('{');
    expect(await answer).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer realm="countersign"' },
    });
    outgoing.destroy();
  });

  test('an argument named __proto__ reaches the gate', async () => {
    await send('/v1/actions', {}, call('{"__proto__":{"a":1}}'));
    expect(JSON.stringify(submitted[0].args)).toBe('{"__proto__":{"a":1}}');
  });
});

test('a broken ledger gives 503, with its cause only in the log, and the gateway goes on', async () => {
  ledgerIsDown = true;
  const { status, headers, body } = await send('/v1/actions', {}, call('{}'));
  expect([status, body.code]).toEqual([503, 'unavailable']);
  expect(body.detail).toContain(headers['x-request-id']);
  expect(body.detail).not.toContain('db.internal');
  expect(logged).toMatch(new RegExp(`${headers['x-request-id']}.*db.internal`));
  expect(await send('/readyz')).toMatchObject({ status: 503, body: { ledger: false } });
  expect((await send('/metrics')).body).toMatch(/^countersign_ledger_up 0$/m);

  ledgerIsDown = false;
  expect((await send('/v1/actions', {}, call('{}'))).status).toBe(200);
  expect((await send('/metrics')).body).toMatch(/^countersign_pending_requests 3$/m);
});

test("the log has a proxy's request id, and no token, query or body", async () => {
  const headers = { authorization: 'Bearer secret-1', 'x-request-id': 'from-the-proxy' };
  await send('/v1/actions?wait=secret-2', headers, call('{"a":"secret-3"}'));
  const next = await send('/healthz', { 'x-request-id': 'two words, "quoted"' });
  expect(logged).toContain('"req_id":"from-the-proxy"');
  expect(logged).not.toContain('secret');
  expect(next.headers['x-request-id']).toMatch(/^[\da-f-]{36}$/);
});
