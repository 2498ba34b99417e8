import { rmSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually, startGateway, tempFolder } from '../support/gateway.js';
import { AGENTS, call, connect, requestOf, textOf, wire } from '../support/mcp-clients.js';
import { oddServer, toolNamed, TOOLS } from '../support/odd-server.js';
import { makeCertificate, startProxy } from '../support/proxy.js';

const LINK = 'https://login.example.com/connect?state=a1&scope=write';
const taking = (properties, more = {}) => ({ inputSchema: { type: 'object', properties, ...more } });
const paged = (cursor, second) => (x) =>
  x.method === 'tools/list' &&
  (x.params.cursor === cursor && second
    ? second(x)
    : x.answer({ tools: x.params.cursor === cursor ? [TOOLS[0]] : [TOOLS[1]], nextCursor: cursor }));

const folder = tempFolder();
const { certFile, ...tls } = makeCertificate(folder, 'hidden.test');
const servers = {
  plain: oddServer(),
  old: oddServer({ sse: true }),
  hidden: oddServer({ tls }),
  malformed: oddServer({
    tools: [
      { name: 'bare' },
      {
        name: 'nulls',
        description: null,
        inputSchema: { properties: { a: true }, required: null },
        annotations: null,
      },
      toolNamed('rows', { outputSchema: { type: 'array' } }),
      toolNamed('dangling', { outputSchema: { type: 'object', properties: { s: { $ref: '#/$defs/S' } } } }),
      toolNamed('sound', { outputSchema: { type: 'object', required: ['n'] }, novel: 1 }),
    ],
    quirk: (x) =>
      x.params?.name === 'rows' && x.run() && x.answer({ content: [], structuredContent: [1, 2] }),
  }),
  empty_cursor: oddServer({ quirk: paged('') }),
  endless_cursor: oddServer({ quirk: paged('a') }),
  last_cursor: oddServer({ quirk: paged('', (x) => x.fail(200, x.id, -32602, 'Invalid cursor')) }),
  growing: oddServer(),
  expiring: oddServer(),
  widening: oddServer({ tools: [toolNamed('write', taking({ a: {} }, { additionalProperties: false }))] }),
  schemas: oddServer({
    tools: [
      toolNamed(
        'draft4',
        taking(
          { n: { type: 'integer', minimum: 0, exclusiveMinimum: true } },
          { $schema: 'http://json-schema.org/draft-04/schema#' },
        ),
      ),
      toolNamed('memo', taking({ memo: { type: 'string', default: null } })),
      toolNamed('lenient', taking({ n: { type: 'integer' } })),
      toolNamed('strict', taking({ n: { type: 'integer' } })),
    ],
  }),
};

let gateway, proxy, env;
beforeAll(async () => {
  proxy = await startProxy();
  env = { https_proxy: `http://${proxy.address}`, no_proxy: 'other.test', NODE_EXTRA_CA_CERTS: certFile };
  await Promise.all(Object.values(servers).map((server) => server.start()));
  servers.hidden.url = servers.hidden.url.replace('127.0.0.1', 'hidden.test');
  gateway = await startGateway(
    {
      servers: Object.entries(servers).map(([name, server]) => server.config(name)),
      agents: AGENTS,
      policies: [{ id: 'all', match: {}, effect: 'allow' }],
      tools: [{ match: { server: 'schemas', tool: 'lenient' }, check_schema: false }],
    },
    { env },
  );
});
afterAll(async () => {
  await gateway?.stop();
  for (const server of [proxy, ...Object.values(servers)]) server.stop();
  rmSync(folder, { recursive: true });
});

const submit = async (server, tool, args = {}) =>
  (await gateway.agent().submit(server, tool, args, { wait: 60 })).body;
const statusOf = async (server, tool, args?) => (await submit(server, tool, args)).status;
const namesAt = async (server) =>
  (await (await gateway.mcp(server)).listTools()).tools
    .map(({ name }) => name)
    .filter((name) => !name.startsWith('countersign_'));

/** Gives what the server was sent and did while `quirk` held. */
async function counting(server, quirk, run) {
  const before = [server.writes(), server.effects.length];
  server.quirk = quirk;
  await run();
  server.quirk = () => false;
  return { sent: server.writes() - before[0], effects: server.effects.length - before[1] };
}

describe('replies', () => {
  test('a write after a restart that is reported with 400 has one effect', async () => {
    await submit('plain', 'read');
    servers.plain.forget();
    const counts = await counting(
      servers.plain,
      (x) => x.isForgotten && x.fail(400, null, -32000, 'Bad Request: Server not initialized'),
      async () => expect(await statusOf('plain', 'write', { case: 'restart' })).toBe('succeeded'),
    );
    expect(counts).toEqual({ sent: 2, effects: 1 });
  });

  test('a sign-in link reaches the model, and after sign-in the same call runs', async () => {
    const client = await gateway.mcp('plain');
    const data = { elicitations: [{ mode: 'url', elicitationId: '1', message: 'Sign in', url: LINK }] };
    const counts = await counting(
      servers.plain,
      (x) => x.isWrite && x.fail(200, x.id, -32042, 'Sign-in required', data),
      async () => {
        const refused = await call(client, 'write', { case: 'sign-in' });
        expect(requestOf(refused)).toMatchObject({ status: 'failed', executed: 'no' });
        expect(textOf(refused).split(/\s/)).toContain(LINK);
        servers.plain.quirk = () => false;
        expect(requestOf(await call(client, 'write', { case: 'sign-in' })).status).toBe('succeeded');
      },
    );
    expect(counts).toEqual({ sent: 2, effects: 1 });
  });

  test.each([200, 400, 429, 500])("the model reads a server's error under HTTP %i", async (status) => {
    const client = await gateway.mcp('plain');
    const counts = await counting(
      servers.plain,
      (x) => x.isWrite && x.run() && x.fail(status, x.id, -32603, 'Row 7 is locked'),
      async () => {
        for (const answer of [
          await call(client, 'write', { status }),
          await call(client, 'write', { status }),
        ])
          expect([requestOf(answer).status, textOf(answer)]).toEqual([
            'ambiguous',
            expect.stringContaining('Row 7 is locked'),
          ]);
      },
    );
    expect(counts).toEqual({ sent: 1, effects: 1 });
  });

  test.each([
    ['HTTP+SSE', 'old', (x) => x.send(202) && x.stream().destroy()],
    ['HTTPS_PROXY', 'hidden', (x) => x.request.socket.destroy()],
  ])(
    'over %s a write succeeds, and one whose reply is lost is never sent again',
    async (_way, name, drop) => {
      const counts = await counting(
        servers[name],
        (x) => x.isWrite && x.params.arguments.n === 2 && x.run() && drop(x),
        async () => {
          const statuses = [];
          for (const n of [1, 2, 2, 3]) statuses.push(await statusOf(name, 'write', { n }));
          expect(statuses).toEqual(['succeeded', 'ambiguous', 'ambiguous', 'succeeded']);
        },
      );
      expect(counts).toEqual({ sent: 3, effects: 3 });
      expect(new Set(proxy.seen.map(({ url }) => url))).toEqual(
        new Set([`hidden.test:${servers.hidden.port}`]),
      );
    },
  );
});

test.each([
  ['every request', () => true],
  ['calls alone', (x) => x.method === 'tools/call'],
])('a token that has expired for %s shows in /readyz, the overview and doctor', async (which, applies) => {
  const stateOf = async () =>
    (await gateway.as().get('/readyz')).body.upstreams.find(({ name }) => name === 'expiring');
  const refusing = async () => (await gateway.approver().get('/v1/overview')).body.credentials_refused;
  const counts = await counting(
    servers.expiring,
    (x) => applies(x) && x.send(401, '', { 'www-authenticate': 'Bearer error="invalid_token"' }),
    async () => {
      expect(await submit('expiring', 'write', { which })).toMatchObject({
        status: 'failed',
        executed: 'no',
      });
      // This lists the tools again, which proves nothing about the token.
      await submit('expiring', 'unlisted');
      const problem = expect.stringContaining('may have expired');
      expect(await stateOf()).toMatchObject({ state: 'down', credentials: 'refused', problem });
      expect(await refusing()).toEqual(['expiring']);
      const doctor = JSON.parse((await gateway.cli(['doctor', '--json'], { env })).stdout);
      expect(doctor.servers.filter(({ ok }) => !ok)).toMatchObject([{ name: 'expiring', detail: problem }]);
    },
  );
  expect([counts.effects, await statusOf('expiring', 'write', { which })]).toEqual([0, 'succeeded']);
  expect([await stateOf(), await refusing()]).toEqual([
    { name: 'expiring', state: 'up', connections: 1 },
    [],
  ]);
});

describe('tool lists', () => {
  test.each(['sessions', 'stateless'])('a client of %s loads malformed tools, mended', async (generation) => {
    for (const [server, prefix] of [
      [undefined, 'malformed__'],
      ['malformed', ''],
    ]) {
      const client = await connect(gateway, generation, server);
      const { tools } = await client.listTools();
      const outputs = servers.malformed.tools.map(
        ({ name }) => tools.find((tool) => tool.name === prefix + name).outputSchema?.type,
      );
      expect(outputs).toEqual([
        undefined,
        undefined,
        generation === 'stateless' ? 'array' : undefined,
        undefined,
        'object',
      ]);
      const rows = await call(client, `${prefix}rows`, { generation, prefix });
      expect(generation === 'stateless' ? rows.structuredContent : JSON.parse(textOf(rows))).toEqual([1, 2]);
      await client.close();
    }
  });

  test('a sound tool is listed as it came, also when `params` is null', async () => {
    const { result } = await (await wire(gateway, 'malformed').initialize()).request('tools/list', null);
    expect(result.tools[4]).toEqual(servers.malformed.tools[4]);
  });

  test.each(['empty_cursor', 'endless_cursor'])('%s gives each tool once', async (name) => {
    expect(await namesAt(name)).toEqual(['read', 'write']);
    expect([await statusOf(name, 'write'), servers[name].effects.length]).toEqual(['succeeded', 1]);
  });

  test('an empty cursor that the server will not take ends the list', async () => {
    expect(await namesAt('last_cursor')).toEqual(['read']);
  });

  test('a new client sees a tool that was never announced, and older clients are told', async () => {
    const earlier = await connect(gateway, 'sessions', 'growing');
    await earlier.listTools();
    const handshakes = servers.growing.count('initialize');
    servers.growing.tools = [...TOOLS, toolNamed('novel')];
    await eventually(async () => expect(await namesAt('growing')).toContain('novel'));
    await eventually(() =>
      expect(earlier.heard).toMatchObject([{ method: 'notifications/tools/list_changed' }]),
    );
    expect(servers.growing.count('initialize')).toBe(handshakes);
  });
});

describe('input schemas', () => {
  test('an argument that was never announced is taken at the first try', async () => {
    expect(await statusOf('widening', 'write', { a: 1 })).toBe('succeeded');
    servers.widening.tools = [toolNamed('write', taking({ a: {}, b: {} }, { additionalProperties: false }))];
    expect(await statusOf('widening', 'write', { b: 1 })).toBe('succeeded');
    expect([await statusOf('widening', 'write', { c: 1 }), servers.widening.effects.length]).toEqual([
      'denied',
      2,
    ]);
  });

  test.each([
    ['draft4', { n: 1 }, 'succeeded'],
    ['draft4', { n: 0 }, 'denied'],
    ['memo', { memo: null }, 'succeeded'],
    ['memo', { memo: 7 }, 'denied'],
    ['lenient', { n: '2' }, 'succeeded'],
    ['strict', { n: '2' }, 'denied'],
  ])('%s with %j is %s', async (tool, args, status) => {
    servers.schemas.effects.length = 0;
    expect(await statusOf('schemas', tool, args)).toBe(status);
    expect(servers.schemas.effects.map((raw) => JSON.parse(raw).params.arguments)).toEqual(
      status === 'denied' ? [] : [args],
    );
  });
});
