import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI, eventually, runCli, startGateway, until } from '../support/gateway.js';
import { AGENTS, call, jsonOf, requestOf, STATELESS, textOf } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';

let gateway, mock;
const clients: any[] = [];
const INITIALIZE = {
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'pipe', version: '1' },
};
const line = (id, method, params = {}) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
const messagesOf = (stdout: string) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((each) => JSON.parse(each));

async function bridged(server: string, options = {}) {
  const client: any = new Client(
    { name: 'bridged', version: '1' },
    { capabilities: { elicitation: {} }, ...options },
  );
  client.heard = [];
  client.fallbackNotificationHandler = async ({ method }) => void client.heard.push(method);
  client.setRequestHandler('elicitation/create', async () => ({ action: 'accept', content: {} }));
  const env = { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_TOKEN: gateway.agentToken() };
  clients.push(client);
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, 'connect', server],
      env,
      stderr: 'ignore',
    }),
  );
  return client;
}

beforeAll(async () => {
  mock = await startMock({ transport: 'http' });
  gateway = await startGateway({
    agents: AGENTS,
    limits: { request_bytes: 100_000 },
    servers: [mock.server('mock'), mock.server('own', { connection: 'per_session' })],
    policies: [{ id: 'all', match: {}, effect: 'allow' }],
  });
}, 180_000);

afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all([gateway?.stop(), mock?.stop()]);
});

test('stdout holds one answer for each request and nothing else, with the address from the state folder', async () => {
  const result = { content: [], note: 'line\u2028break', big: 'raw:9007199254740993' };
  const lines = [
    line(1, 'initialize', INITIALIZE),
    '',
    'not json',
    line(2, 'tools/call', { name: 'mock__reply', arguments: { result } }),
  ];
  const env = { COUNTERSIGN_TOKEN: gateway.agentToken() };
  const { code, stdout } = await runCli(['connect'], {
    cwd: gateway.folder,
    env,
    input: `\uFEFF${lines.join('\r\n')}`,
  });
  expect(code).toBe(0);
  expect(messagesOf(stdout)).toMatchObject([
    { id: null, error: { code: -32700 } },
    { id: 1 },
    { id: 2, result: { note: result.note } },
  ]);
  expect(stdout).toContain('"big":9007199254740993');
});

test("without a token it asks for one, and does not take the approver's from the state folder", async () => {
  const { stdout } = await runCli(['connect'], {
    cwd: gateway.folder,
    input: line(1, 'initialize', INITIALIZE),
  });
  expect(messagesOf(stdout)).toMatchObject([
    { id: 1, error: { message: expect.stringMatching(/401.*COUNTERSIGN_TOKEN/) } },
  ]);
});

test('a call past request_bytes is refused by name, though the refusal comes in mid-upload', async () => {
  const params = { name: 'append', arguments: { text: 'x'.repeat(20_000_000) } };
  const { stdout } = await runCli(['connect', 'mock'], {
    env: { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_TOKEN: gateway.agentToken() },
    input: [1, 2, 3].map((id) => line(id, 'tools/call', params)).join('\n'),
  });
  expect(messagesOf(stdout).map(({ result }) => textOf(result))).toEqual(
    Array(3).fill(expect.stringMatching(/413.*request_bytes/)),
  );
});

test('an address that is no URL is bad usage', async () => {
  const { code, stdout, stderr } = await runCli(['connect'], { env: { COUNTERSIGN_URL: 'not an address' } });
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringContaining('COUNTERSIGN_URL')]);
});

test('clients of both generations outlive a killed gateway, and nothing is sent twice', async () => {
  const [kept, renewed, stateless] = await Promise.all([
    bridged('mock'),
    bridged('own'),
    bridged('mock', STATELESS),
  ]);
  const uri = 'mock://mock-upstream/note';
  await kept.subscribeResource({ uri });
  await stateless.listen({ resourceSubscriptions: [uri] });
  const question = {
    method: 'elicitation/create',
    params: { message: '?', requestedSchema: { type: 'object', properties: {} } },
  };
  for (const client of [kept, stateless])
    expect(jsonOf(await call(client, 'ask', question)).result.action).toBe('accept');

  // The gateway would run an idempotent write again, so only the bridge stands between it and a second effect.
  const cut = call(kept, 'put', { key: 'cut', value: 'v', fault: 'stall' });
  await until(() => mock.effects('put')[0]);
  await gateway.kill('SIGKILL');
  expect(textOf(await cut)).toMatch(/may have run, and was not sent again/);

  const meanwhile = call(renewed, 'append', { text: 'meanwhile' });
  await gateway.start();
  // On a busy machine the start can outlast the bridge's wait, and then it says that nothing was sent.
  if (/Nothing was sent/.test(textOf(await meanwhile))) await call(renewed, 'append', { text: 'meanwhile' });
  expect(mock.calls('append')).toHaveLength(1);
  expect(requestOf(await call(stateless, 'list_keys')).status).toBe('succeeded');

  const method = 'notifications/resources/updated';
  await eventually(async () => {
    await call(kept, 'emit', { method, params: { uri }, outside: true });
    for (const client of [kept, stateless]) expect(client.heard).toContain(method);
  });
  expect((await gateway.approver().get('/v1/actions?tool=put')).body.items).toHaveLength(1);
  expect(mock.calls('put')).toHaveLength(1);
}, 240_000);
