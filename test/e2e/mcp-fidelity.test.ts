import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually, ROOT, startGateway, until } from '../support/gateway.js';
import { call, connect, GENERATIONS, jsonOf, textOf, wire } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';

const support = (file) => join(ROOT, 'test/support', file);
const stdio = (name, file) => ({
  name,
  transport: 'stdio',
  command: process.execPath,
  args: [support(file)],
});
const LOG = 'notifications/message';
const UPDATED = 'notifications/resources/updated';
const paramsOf = (client, method) =>
  client.heard.filter((each) => each.method === method).map((each) => each.params);

let gateway, mock, piped, stateless;

beforeAll(async () => {
  mock = await startMock({ transport: 'http' });
  piped = await startMock({ transport: 'stdio' });
  mock.control({
    tools: { get: { 'x-vendor': { a: [1] }, annotations: { readOnlyHint: true, costly: true } } },
  });
  stateless = spawn(process.execPath, [support('stateless-upstream.mjs'), '--http']);
  const [url] = await once(createInterface({ input: stateless.stdout }), 'line');
  gateway = await startGateway({
    servers: [
      stdio('fixture', 'conformance-server.mjs'),
      mock.server('mock', { reads: 'direct', roots: true }),
      { name: 'new-http', transport: 'http', base_url: url },
      stdio('new-stdio', 'stateless-upstream.mjs'),
      stdio('tasks', 'scripted-upstream.mjs'),
      piped.server('piped'),
    ],
    policies: [{ id: 'all', match: {}, effect: 'allow' }],
    tools: [{ match: { server: ['fixture', 'new-*'] }, kind: 'idempotent' }],
  });
}, 180_000);

afterAll(async () => {
  stateless?.kill();
  await Promise.all([gateway?.stop(), mock?.stop(), piped?.stop()]);
});

test('the official conformance suite passes 30 of 30 server scenarios', async () => {
  const suite = join(ROOT, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
  const args = [suite, 'server', '--url', `${gateway.url}/mcp/fixture`];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: gateway.folder }).catch(
    (error) => error,
  );
  expect(stdout.match(/^✗ .*/gm)).toBeNull();
  expect(stdout.match(/^✓ /gm)).toHaveLength(30);
}, 180_000);

describe('nothing is dropped or rewritten', () => {
  test('tools are listed as the server lists them, unknown fields included', async () => {
    const direct = await wire({ url: new URL(mock.url).origin } as any, undefined, {
      token: '',
    }).initialize();
    const { tools } = (await direct.request('tools/list')).result;
    const through = (await wire(gateway, 'mock').request('tools/list')).result.tools;
    expect(tools[0]['x-vendor']).toEqual({ a: [1] });
    expect(through.slice(0, -3)).toEqual(tools);
    expect(through.slice(-3).map(({ name }) => name)).toEqual([
      'countersign_status',
      'countersign_repeat',
      'countersign_withdraw',
    ]);
  });

  test('a result keeps unknown fields, unknown content and every digit, in both generations', async () => {
    const result = {
      content: [{ type: 'hologram', depth: 3 }],
      extra: 'raw:9007199254740993',
      _meta: { mine: 1 },
    };
    const peer = wire(gateway, 'mock');
    for (const reply of [
      await peer.call('reply', { result }),
      await peer.statelessCall({ name: 'reply', arguments: { result } }),
    ]) {
      expect(reply.result).toMatchObject({ content: result.content, _meta: { mine: 1 } });
      expect(reply.text).toContain('"extra":9007199254740993');
    }
  });

  test('a large request id comes back digit for digit', async () => {
    const { text } = await wire(gateway, 'mock').post(
      '{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}',
    );
    expect(text).toContain('"id":9007199254740993');
  });

  test("the client's _meta goes upstream, less what belongs to this hop", async () => {
    const client = await connect(gateway, 'stateless', 'mock');
    const _meta = { tenant: 'a', 'countersign/idempotency_key': 'echo-1' };
    const {
      progressToken: _,
      traceparent: __,
      ...meta
    } = jsonOf(await call(client, 'echo', {}, { _meta })).meta;
    expect(meta).toEqual({ tenant: 'a' });
  });

  test("a server's error result and its JSON-RPC errors keep their words", async () => {
    const client = await connect(gateway, 'sessions', 'mock');
    await client.listTools();
    const result = await call(client, 'order', {
      item: 'tea',
      fault: { kind: 'is_error', text: 'Sold out' },
    });
    expect(result).toMatchObject({ isError: true, content: [{ type: 'text', text: 'Sold out' }] });
    const { error } = await wire(gateway, 'fixture').request('resources/read', { uri: 'test://none' });
    expect(error).toEqual({ code: -32002, message: 'MCP error -32002: Resource not found' });
  });

  test('an unknown method is relayed whole, and a batch gets a list of answers', async () => {
    const { message } = await wire(gateway, 'mock').post(
      [
        { jsonrpc: '2.0', id: 'a', method: 'vendor/stats', params: { deep: { x: 1 } } },
        { jsonrpc: '2.0', id: 'b', method: 'ping' },
      ],
      { accept: 'application/json' },
    );
    expect(message.map(({ id }) => id).sort()).toEqual(['a', 'b']);
    expect(mock.notices('vendor/stats')[0].params).toEqual({ deep: { x: 1 } });
  });
});

describe.each(GENERATIONS)('a %s client', (generation) => {
  const accept = { action: 'accept', content: { username: 'dev-1', email: 'dev-1@example.com' } };

  test('answers the questions of a server with sessions, which is called once', async () => {
    const sample = { role: 'assistant', model: 'scripted', content: { type: 'text', text: 'Paris' } };
    const answer = async ({ method }) => (method === 'elicitation/create' ? accept : sample);
    const client = await connect(gateway, generation, undefined, { answer });
    expect(textOf(await call(client, 'fixture__test_sampling', { prompt: 'Capital?' }))).toBe(
      'LLM response: Paris',
    );
    const params = { message: generation, requestedSchema: { type: 'object', properties: {} } };
    const args = { method: 'elicitation/create', params, note: generation };
    expect(jsonOf(await call(client, 'mock__ask_then_write', args)).result).toEqual(accept);
    expect(mock.calls('ask_then_write', { note: generation })).toHaveLength(1);
  });

  test.each(['new-http', 'new-stdio'])('answers the question of the stateless server %s', async (server) => {
    const client = await connect(gateway, generation, server, { answer: async () => accept });
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('deploy');
    const { deployed } = jsonOf(await call(client, 'count'));
    expect(jsonOf(await call(client, 'deploy', { region: 'eu' }))).toEqual(accept);
    expect(jsonOf(await call(client, 'count')).deployed).toBe(deployed + 1);
    expect((await client.readResource({ uri: 'note://a' })).contents[0].text).toBe('a');
  });

  test('gets progress under its own token', async () => {
    const client = await connect(gateway, generation, 'fixture');
    const steps: number[] = [];
    const options = { onprogress: ({ progress, total }) => total === 100 && steps.push(progress) };
    await client.callTool(
      { name: 'test_tool_with_progress' },
      ...(generation === 'sessions' ? [undefined, options] : [options]),
    );
    expect(steps).toEqual([0, 50, 100]);
  });

  test('uses prompts, templates and completion at /mcp', async () => {
    const client = await connect(gateway, generation);
    const name = 'fixture__test_prompt_with_arguments';
    expect(client.getInstructions()).toContain('Every name here starts with test_.');
    expect((await client.listPrompts()).prompts.map((prompt) => prompt.name)).toContain(name);
    const { messages } = await client.getPrompt({ name, arguments: { arg1: 'a', arg2: 'b' } });
    expect(messages[0].content.text).toBe("arg1='a', arg2='b'");
    const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
    expect((await client.readResource({ uri: 'test://template/7/data' })).contents[0].text).toBe(
      'Data for 7',
    );
    const complete = async (ref) =>
      (await client.complete({ ref, argument: { name: 'id', value: 'x' } })).completion.values;
    expect(await complete({ type: 'ref/prompt', name })).toEqual(['x for test_prompt_with_arguments']);
    expect(await complete({ type: 'ref/resource', uri: uriTemplate })).toEqual([`x for ${uriTemplate}`]);
  });

  test.each([
    ['fixture', 'test://watched-resource', 'resources'],
    ['new-http', 'note://a', 'tools'],
  ])(
    'hears of changes at %s, and a client that did not subscribe hears only of lists',
    async (server, uri, list) => {
      const [client, bystander] = await Promise.all([
        connect(gateway, generation, server),
        connect(gateway, 'sessions', server),
      ]);
      if (generation === 'sessions') await client.subscribeResource({ uri });
      else await client.listen({ resourceSubscriptions: [uri], [`${list}ListChanged`]: true });
      await eventually(async () => {
        await call(client, 'touch', { uri });
        for (const each of [client, bystander])
          expect(paramsOf(each, `notifications/${list}/list_changed`)).not.toHaveLength(0);
        expect(paramsOf(client, UPDATED)[0]).toMatchObject({ uri });
      });
      expect(paramsOf(bystander, UPDATED)).toEqual([]);
      await client.close();
    },
  );
});

test("each session gets the logs it asked for, and does not silence another's", async () => {
  const [verbose, quiet] = await Promise.all([1, 2].map(() => connect(gateway, 'sessions', 'mock')));
  await verbose.setLoggingLevel('debug');
  await quiet.setLoggingLevel('error');
  expect(mock.notices('logging/setLevel').at(-1).params.level).toBe('debug');
  for (const client of [verbose, quiet]) {
    for (const level of ['info', 'error'])
      await call(client, 'emit', { method: LOG, params: { level, data: 'x' } });
  }
  expect(paramsOf(verbose, LOG).map(({ level }) => level)).toEqual(['info', 'error']);
  expect(paramsOf(quiet, LOG).map(({ level }) => level)).toEqual(['error']);
});

test('a server that may have roots gets them, and hears when they change', async () => {
  const roots = [{ uri: 'file:///srv/site', name: 'site' }];
  const capabilities = { roots: { listChanged: true } };
  const client = await connect(gateway, 'sessions', 'mock', {
    capabilities,
    answer: async () => ({ roots }),
  });
  expect(jsonOf(await call(client, 'ask', { method: 'roots/list' })).result).toEqual({ roots });
  await client.notification({ method: 'notifications/roots/list_changed', params: { why: 'moved' } });
  await until(() =>
    mock.notices('notifications/roots/list_changed').find(({ params }) => params.why === 'moved'),
  );
});

test('a cancelled read is cancelled upstream', async () => {
  const client = await connect(gateway, 'sessions', 'mock');
  const cancel = new AbortController();
  const reading = client.callTool({ name: 'list_keys', arguments: { fault: 'stall' } }, undefined, {
    signal: cancel.signal,
  });
  await until(() => mock.calls('list_keys', { fault: 'stall' })[0]);
  cancel.abort();
  await expect(reading).rejects.toThrow();
  await until(() => mock.notices('notifications/cancelled')[0]);
});

test("a stdio server's question reaches a session that has another call in flight", async () => {
  const client = await connect(gateway, 'sessions', 'piped', { answer: async () => ({ action: 'accept' }) });
  const held = call(client, 'echo', { fault: { after: 'go' } });
  await until(() => piped.calls().length);
  const question = { method: 'elicitation/create', params: { message: 'Sure?' } };
  expect(jsonOf(await call(client, 'ask', question))).toEqual({ result: { action: 'accept' } });
  piped.openGate('go');
  await held;
});

test("a tool that runs only as a task works by the SDK's way of calling one", async () => {
  const client = await connect(gateway, 'sessions', 'tasks');
  await client.listTools();
  const content = [{ type: 'text', text: 'Done' }];
  const job = { name: 'job', arguments: { outcome: { result: { content } } } };
  const messages = [];
  for await (const message of client.experimental.tasks.callToolStream(job)) messages.push(message);
  expect(messages).toMatchObject([{ type: 'result', result: { content } }]);
});
