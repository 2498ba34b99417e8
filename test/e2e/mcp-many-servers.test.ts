import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually, startGateway, until } from '../support/gateway.js';
import { AGENTS, call, connect, jsonOf, requestOf, textOf, wire } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';

const LONG_TOOL = 'refunds.list_'.padEnd(60, 'x');

let gateway, a, b, twin, mute, dead, client;
const names = async (peer) => (await peer.listTools()).tools.map(({ name }) => name);

beforeAll(async () => {
  [a, b, twin, mute, dead] = await Promise.all(
    [
      ['--name', 'a', '--extra-tools', '120', '--page-size', '50'],
      ['--name', 'b'],
      ['--name', 'a'],
      ['--mute'],
      [],
    ].map((flags) => startMock({ transport: 'http', flags })),
  );
  await dead.stop();
  b.control({ tools: { list_refunds: { name: LONG_TOOL } } });
  gateway = await startGateway({
    agents: AGENTS,
    servers: [
      a.server('a'),
      b.server('my.srv'),
      twin.server('twin'),
      mute.server('mute'),
      dead.server('dead'),
    ],
    timing: { handshake: '10m' },
    policies: [
      { id: 'no', match: { server: 'my.srv', tool: 'charge' }, effect: 'deny' },
      { id: 'ask', match: { tool: 'refund' }, effect: 'pending' },
      { id: 'all', match: {}, effect: 'allow' },
    ],
    approvals: { hold: '0s' },
  });
  client = await connect(gateway, 'sessions');
}, 180_000);

afterAll(() => Promise.all([gateway, a, b, twin, mute].map((each) => each?.stop())));

const inB = async (tool) =>
  (await names(client)).find((name) => name.startsWith('my-srv') && name.endsWith(`__${tool}`));

test('all tools come in one page, though one server is dead and one never answers', async () => {
  const { tools, nextCursor } = await client.listTools();
  expect(nextCursor).toBeUndefined();
  expect(tools.filter(({ name }) => name.startsWith('a__extra_'))).toHaveLength(120);
  expect(new Set(tools.map(({ name }) => name)).size).toBe(tools.length);
  for (const { name } of tools) expect(`mcp__countersign__${name}`).toMatch(/^[\w-]{1,64}$/);
  expect((await gateway.as().get('/readyz')).text).toMatch(/"dead".{0,30}"down"/);
});

test('a shortened name calls the tool by its real name', async () => {
  await call(
    client,
    (await names(client)).find((name) => name.startsWith('my-srv') && name.includes('__refunds_list_')),
    { charge: 'c1' },
  );
  expect(b.calls(LONG_TOOL)).toHaveLength(1);
});

test('the endpoint of a dead server connects, and says what is wrong', async () => {
  const alone = await connect(gateway, 'sessions', 'dead');
  await expect(alone.listTools()).rejects.toThrow(/dead/);
  const result = await call(alone, 'charge', { amount: 1 });
  expect(result.isError).toBe(true);
  expect(textOf(result)).toContain('dead');
});

test('one tool name on two servers has two policies and two hashes', async () => {
  const [first, second] = [
    await call(client, 'a__charge', { amount: 5 }),
    await call(client, await inB('charge'), { amount: 5 }),
  ];
  expect([requestOf(first).status, requestOf(second).status]).toEqual(['succeeded', 'denied']);
  expect(requestOf(first).hash).not.toBe(requestOf(second).hash);
  expect([a.effects('charge').length, b.effects('charge').length]).toEqual([1, 0]);
});

test('a call at /mcp and the same call at /mcp/<server> are one action', async () => {
  await call(client, 'a__append', { text: 'once' });
  expect(
    requestOf(await call(await connect(gateway, 'stateless', 'a'), 'append', { text: 'once' })).duplicate,
  ).toBe(true);
  expect(a.effects('append', { text: 'once' })).toHaveLength(1);
});

test('an unknown tool or server is an error that says so', async () => {
  expect(textOf(await call(client, 'charge'))).toMatch(/There is no tool "charge"/);
  expect(await wire(gateway, 'nope').request('ping')).toMatchObject({
    status: 404,
    error: { message: expect.stringContaining('my.srv') },
  });
});

test('a resource link is read from the server that gave it, and no other hears of it', async () => {
  const uri = 'report://7';
  await call(client, await inB('reply'), {
    result: { content: [{ type: 'resource_link', uri, name: 'report' }] },
  });
  expect((await client.readResource({ uri })).contents[0].text).toBe('Read from b');
  expect(a.notices('resources/read')).toEqual([]);
});

test('one URI on two servers is listed twice, and each is read from its own', async () => {
  const uris = (await client.listResources()).resources.map(({ uri }) => uri);
  expect(uris).toEqual(['mock://a/note', 'mock://b/note', expect.stringMatching(/^countersign:/)]);
  await client.readResource({ uri: uris[2] });
  expect(twin.notices('resources/read').map(({ params }) => params.uri)).toEqual(['mock://a/note']);
});

test('the tools of a restarted server return unaided', async () => {
  await b.kill();
  await b.start();
  await eventually(async () => expect(jsonOf(await call(client, await inB('list_keys')))).toEqual([]));
});

test('no spelling of a tool call gets past the gate', async () => {
  const peer = await wire(gateway, 'my.srv').initialize();
  const params = { name: 'charge', arguments: { amount: 9 } };
  for (const method of ['Tools/Call', ' tools/call', 'tools/call/', 'tasks/result']) {
    expect((await peer.request(method, params)).error.code).toBe(-32601);
    expect(b.notices(method)).toEqual([]);
  }
  expect((await peer.post({ jsonrpc: '2.0', method: 'tools/call', params })).status).toBe(202);
  await peer.call('list_keys');
  expect(b.calls('charge')).toEqual([]);
});

describe('who may do what', () => {
  const grant = async (token, server) =>
    (
      await gateway
        .as(token)
        .post('/v1/grants', { name: 'sub', allow: [{ server, tool: '*' }], expires: '1h' })
    ).body;

  test("MCP takes an agent's token, which never goes upstream", async () => {
    expect((await wire(gateway, 'a', { token: '' }).request('resources/list')).status).toBe(401);
    expect(
      (await wire(gateway, 'a', { token: gateway.approverToken() }).request('resources/list')).status,
    ).toBe(403);
    const { headers } = jsonOf(await call(client, 'a__echo'));
    expect(JSON.stringify(headers)).not.toContain(gateway.agentToken());
  });

  test("a session id is of no use to another agent, to the agent's grant, or at another endpoint", async () => {
    const own = await wire(gateway, 'a').initialize();
    const { session } = own;
    const { token } = await grant(gateway.agentToken(), 'a');
    for (const other of [
      wire(gateway, 'a', { session, token: gateway.agentToken('other-bot') }),
      wire(gateway, 'a', { session, token }),
      wire(gateway, 'my.srv', { session }),
    ]) {
      expect((await other.request('ping')).status).toBe(404);
      expect((await other.open('GET')).status).toBe(404);
      expect((await other.open('DELETE')).status).toBe(404);
    }
    expect((await own.request('ping')).status).toBe(200);
    await own.open('DELETE');
    expect((await own.request('ping')).status).toBe(404);
  });

  test('a grant reaches nothing of a server that it, or its parent, does not name', async () => {
    const { token: parent } = await grant(gateway.agentToken(), 'a');
    const { token } = await grant(parent, '*');
    const all = await wire(gateway, undefined, { token }).initialize();
    const listed = (await all.request('resources/list')).result.resources;
    expect(listed.map(({ uri }) => uri)).toEqual(['mock://a/note']);
    const alias = (await client.listResources()).resources[2].uri;
    const heard = () =>
      [b, twin].flatMap((mock) =>
        ['resources/read', 'resources/subscribe', 'prompts/get'].flatMap(mock.notices),
      );
    const before = heard();
    const direct = await wire(gateway, 'my.srv', { token }).initialize();
    for (const uri of ['mock://b/note', alias]) {
      for (const method of ['resources/read', 'resources/subscribe']) {
        await all.request(method, { uri });
        expect((await direct.request(method, { uri })).result).toBeUndefined();
      }
    }
    expect((await all.request('prompts/get', { name: 'my.srv__x' })).error.code).toBe(-32602);
    expect((await direct.request('prompts/get', { name: 'x' })).error.message).toMatch(/grant does not name/);
    expect(heard()).toEqual(before);
  });

  test('a stream ends when its grant is revoked', async () => {
    const { id, token } = await grant(gateway.agentToken(), 'a');
    const stream = await (await wire(gateway, 'a', { token }).initialize()).open('GET');
    expect(stream.status).toBe(200);
    await gateway.agent().delete(`/v1/grants/${id}`);
    await expect(stream.text()).rejects.toThrow();
  });
});

test('a client hears of a server that a reload adds', async () => {
  const watcher = await connect(gateway, 'stateless');
  await watcher.listen({ promptsListChanged: true });
  gateway.config.servers.push(twin.server('added'));
  writeFileSync(gateway.configFile, JSON.stringify(gateway.config));
  process.kill(gateway.pid, 'SIGHUP');
  await until(() => watcher.heard.find(({ method }) => method === 'notifications/prompts/list_changed'));
  expect(await names(watcher)).toContain('added__get');
  await watcher.close();
});

test('after a restart with one more server, the old session is served, with the same names and hashes', async () => {
  const args = { charge: 'c1', amount: 3 };
  const before = await names(client);
  const pending = requestOf(await call(client, 'a__refund', args));
  const servers = [b.server('a_'), ...gateway.config.servers.filter(({ name }) => name !== 'mute')];
  await gateway.restart({ config: { ...gateway.config, servers } });
  expect(await names(client)).toEqual(expect.arrayContaining(before));
  expect(requestOf(await call(client, 'a__refund', args))).toMatchObject({
    id: pending.id,
    hash: pending.hash,
  });
}, 180_000);
