import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually, isAlive, startGateway } from '../support/gateway.js';
import { call, connect, requestOf, textOf, wire } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';

const MB = 1024 * 1024;
const HEAP_MB_MAX = 384;

let gateway, mock, own, client;
const callText = (args: string) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"append","arguments":${args}}}`;
const nested = (depth: number) =>
  `{"text":"deep-${depth}","x":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;

beforeAll(async () => {
  [mock, own] = await Promise.all([startMock(), startMock()]);
  gateway = await startGateway(
    {
      servers: [mock.server('mock', { reads: 'direct' }), own.server('own', { connection: 'per_session' })],
      limits: { open_per_agent: 4 },
      timing: { idle: '3s' },
      approvals: { hold: '0s' },
      policies: [
        { id: 'ask', match: { tool: 'refund' }, effect: 'pending' },
        { id: 'all', match: {}, effect: 'allow' },
      ],
    },
    { nodeFlags: [`--max-old-space-size=${HEAP_MB_MAX}`] },
  );
  client = await connect(gateway, 'sessions', 'mock');
}, 180_000);

afterAll(() => Promise.all([gateway, mock, own].map((each) => each?.stop())));

test('500 calls over 100 dropped sessions leave process count and memory flat', async () => {
  const residentMb = () => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(gateway.pid)])) / 1024;
  const dropSessions = async (count: number) => {
    for (let session = 0; session < count; session++) {
      const peer = await wire(gateway, 'mock').initialize();
      const drop = new AbortController();
      await peer.open('GET', undefined, {}, drop.signal);
      for (let index = 0; index < 5; index++)
        expect((await peer.call('list_keys')).result.isError).toBeUndefined();
      drop.abort();
    }
  };
  await dropSessions(20);
  const before = residentMb();
  await dropSessions(100);
  expect(mock.pids().filter(isAlive)).toHaveLength(1);
  // Garbage that has not been collected yet counts too.
  expect(residentMb() - before).toBeLessThan(48);
}, 180_000);

test('a silent session is reaped with its stream and its process, and its pending action remains', async () => {
  const peer = await wire(gateway, 'own').initialize();
  const stream = await peer.open('GET');
  const { id } = requestOf((await peer.call('refund', { charge: 'c1', amount: 1 })).result);
  expect(await stream.text()).toContain('"method":"ping"');
  await eventually(() => expect(own.pids().filter(isAlive)).toEqual([]));
  expect((await peer.request('ping')).status).toBe(404);
  await gateway.waitForStatus(id, 'pending');
  await gateway.approver().reject(id);
});

test('a 3 MB argument and a 5 MB result work, with one effect', async () => {
  const result = await call(client, 'append', { text: 'a'.repeat(3 * MB), reply_bytes: 5 * MB });
  expect(textOf(result).length).toBe(5 * MB);
  expect(mock.effects('append').map(({ args }) => args.text.length)).toEqual([3 * MB]);
});

test('request_bytes: a body just under it runs, and one over it is refused by name', async () => {
  const peer = wire(gateway, 'mock');
  expect((await peer.call('list_keys', { note: 'n'.repeat(16 * MB - 200) })).result.isError).toBeUndefined();
  const { status, error } = await peer.call('list_keys', { note: 'n'.repeat(16 * MB) });
  expect([status, error.message]).toEqual([413, expect.stringContaining('request_bytes')]);
});

test('result_bytes: a result just under it arrives, and one over it is refused by name', async () => {
  const peer = wire(gateway, 'mock');
  const { result } = await peer.call('blob', { bytes: 64 * MB + 1 });
  expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining('result_bytes')]);
  const whole = await peer.request(
    'tools/call',
    { name: 'blob', arguments: { bytes: 63 * MB } },
    { accept: 'application/json' },
  );
  expect(textOf(whole.result).length).toBe(63 * MB);
}, 180_000);

test('depth: 128 levels run, and more are refused by name', async () => {
  const peer = wire(gateway, 'mock');
  expect((await peer.post(callText(nested(128)))).result.isError).toBeUndefined();
  for (const depth of [129, 1_000_000])
    expect((await peer.post(callText(nested(depth)))).text).toContain('limits.depth');
  expect(mock.calls('append').filter(({ args }) => args.x)).toHaveLength(1);
});

test('a number of more than 1000 characters is refused, not rounded', async () => {
  const { result } = await wire(gateway, 'mock').post(callText(`{"text":"big","n":${'7'.repeat(1001)}}`));
  expect(result._meta['countersign/error'].code).toBe('unsafe_number');
  expect(mock.calls('append', { text: 'big' })).toEqual([]);
});

test.each([
  ['{"jsonrpc":', -32700],
  ['null', -32600],
  ['[]', -32600],
  ['{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600],
  ['{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', -32600],
  [JSON.stringify(Array(101).fill({ jsonrpc: '2.0', method: 'notifications/initialized' })), -32600],
  [callText('"text"'), -32602],
])('malformed message %# gets its JSON-RPC error', async (body, code) => {
  expect((await wire(gateway, 'mock').post(body)).error.code).toBe(code);
});

test('a stateless request whose headers name another tool runs nothing', async () => {
  const params = { name: 'append', arguments: { text: 'mislabelled' } };
  const { status, error } = await wire(gateway, 'mock').statelessCall(params, {}, { 'mcp-name': 'get' });
  expect([status, error.code]).toEqual([400, -32020]);
  expect(mock.calls('append', params.arguments)).toEqual([]);
});

test('open_per_agent: one more open request is refused by name', async () => {
  for (let amount = 1; amount <= 4; amount++)
    expect(requestOf(await call(client, 'refund', { charge: 'c2', amount })).executed).toBe('no');
  expect(textOf(await call(client, 'refund', { charge: 'c2', amount: 5 }))).toContain('open_per_agent');
  expect((await gateway.as().get('/metrics')).text).toContain(
    'countersign_overload_refusals_total{limit="open_per_agent"} 1\n',
  );
});
