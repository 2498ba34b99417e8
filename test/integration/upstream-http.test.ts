import { once } from 'node:events';
import { createServer } from 'node:http';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test } from '@jest/globals';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { meaningOf } from '../../src/core/replies.js';
import { until } from '../support/gateway.js';
import { oddServer } from '../support/odd-server.js';
import { cleanUp, onCleanUp, ROUTE, upstreamsFor } from '../support/upstream-rig.js';

afterEach(cleanUp);

const RAN = 'succeeded yes';
const NOT_RUN = 'failed no';
const UNKNOWN = 'ambiguous unknown';

function clientOf(server, settings = {}) {
  const rig = upstreamsFor({ servers: [server], ...settings });
  const outcomeOf = async (reply) => {
    const { status, executed } = meaningOf(await reply, 'once', () => false);
    return `${status} ${executed}`;
  };
  return {
    ...rig,
    write: (route = {}) => outcomeOf(rig.call('write', {}, {}, route)),
    read: () => outcomeOf(rig.call('read', {}, { harmless: true })),
  };
}

async function rigFor(quirk?, { sse = false, server: more = {}, ...settings } = {}) {
  const server = await oddServer({ quirk, sse }).start();
  onCleanUp(server.stop);
  return { server, ...clientOf(server.config('mock', more), settings) };
}

describe('a server that forgets its sessions', () => {
  test.each([
    ['400, not initialized', (x) => x.fail(400, null, -32000, 'Bad Request: Server not initialized')],
    ['400, no valid id', (x) => x.fail(400, null, -32000, 'Bad Request: No valid session ID provided')],
    ['400 in another language', (x) => x.fail(400, undefined, -32000, 'Sitzung unbekannt')],
    ['400 in plain text', (x) => x.send(400, 'Invalid session ID')],
    ['401', (x) => x.fail(401, null, -32000, 'Unauthorized: Session not found')],
    ["404 with the request's id", (x) => x.fail(404, x.id, -32001, 'Session not found')],
  ])('and says %s is given the write on a new session', async (_name, refuse) => {
    const { server, write } = await rigFor((x) => x.isForgotten && refuse(x));
    await write();
    server.forget();
    expect(await Promise.all([write(), write()])).toEqual([RAN, RAN]);
    expect([server.effects.length, server.count('initialize')]).toEqual([3, 2]);
  });

  test.each([
    ["400 with the call's id", (x) => x.fail(400, x.id, -32000, 'Bad Request: No valid session ID provided')],
    ['400 that names nothing', (x) => x.send(400, 'Bad Request')],
    ['503', (x) => x.fail(503, null, -32001, 'Session not found')],
    ['500', (x) => x.send(500, 'Oops')],
    ['410', (x) => x.send(410)],
    ['429', (x) => x.send(429)],
    ['302', (x) => x.send(302, '', { location: '/sign-in' })],
    ['200 with no id', (x) => x.fail(200, null, -32001, 'Session not found')],
    ["200 with the call's id", (x) => x.fail(200, x.id, -32001, 'Session not found')],
    ['200 with a web page', (x) => x.send(200, '<html>')],
  ])('after an effect, and says %s, leaves that write unknown and takes the next', async (_name, refuse) => {
    const { server, write, read } = await rigFor((x) => {
      if (x.isWrite && server.effects.length === 0) {
        x.run();
        server.forget();
        return refuse(x);
      }
      return x.isForgotten && refuse(x);
    });
    expect([await write(), server.writes(), server.effects.length]).toEqual([UNKNOWN, 1, 1]);
    expect([await write(), await read(), server.effects.length]).toEqual([RAN, RAN, 2]);
  });

  test('and ends its stream is asked about the session before the next write', async () => {
    const { server, write } = await rigFor((x) => x.isForgotten && x.send(503));
    await write();
    const streams = [...server.sessions.values()];
    server.forget();
    for (const stream of streams) stream.end();
    await until(() => server.seen.some((x) => x.isForgotten));
    expect([await write(), server.writes()]).toEqual([RAN, 2]);
  });
});

describe('a server that keeps its session', () => {
  test.each([
    ['400 about a session', (x) => x.fail(400, null, -32000, 'Bad Request: No valid session ID provided')],
    ["404 with the call's id", (x) => x.fail(404, x.id, -32603, 'No such row')],
    ['500 that says -32601', (x) => x.fail(500, x.id, -32601, 'Method not found')],
    ['429', (x) => x.send(429)],
    ['307', (x) => x.send(307, '', { location: '/mcp/' })],
  ])('and answers a write with %s is not sent it again', async (_name, refuse) => {
    const { server, write, read } = await rigFor((x) => x.isWrite && x.run() && refuse(x));
    expect([await write(), await read()]).toEqual([UNKNOWN, RAN]);
    expect([server.writes(), server.effects.length, server.count('initialize')]).toEqual([1, 1, 1]);
  });

  test.each([
    ["404 with the call's id", (x) => x.fail(404, x.id, -32603, 'No such row')],
    ['400 with no id', (x) => x.fail(400, null, -32000, 'Bad Request')],
  ])('has no ping, and answers a write with %s, is not sent it again', async (_name, refuse) => {
    const { server, write } = await rigFor((x) =>
      x.method === 'ping' ? x.fail(404, x.id, -32601, 'Method not found') : x.isWrite && x.run() && refuse(x),
    );
    expect([await write(), server.effects.length]).toEqual([UNKNOWN, 1]);
  });

  test('may answer an unknown method with 404', async () => {
    const { server, upstreams, write } = await rigFor(
      (x) => x.method === 'resources/list' && x.fail(404, x.id, -32601, 'Method not found'),
    );
    const reply = await upstreams.request(ROUTE, 'resources/list', {}, { harmless: true });
    expect(reply).toMatchObject({ kind: 'rpc_error', error: { code: -32601 } });
    expect([await write(), server.count('initialize')]).toEqual([RAN, 1]);
  });
});

describe('the handshake', () => {
  test.each([200, 400, 500])(
    'offers less to a server that refuses kinds of elicitation with %i',
    async (status) => {
      const offers = (server) =>
        server.seen.filter((x) => x.method === 'initialize').map((x) => x.params.capabilities.elicitation);
      const strict = await rigFor(
        (x) =>
          Object.keys(x.params?.capabilities?.elicitation ?? {}).length > 0 &&
          x.fail(status, x.id, -32603, 'Unrecognized field "form"'),
      );
      const other = await rigFor();
      expect([await strict.write(), await other.write()]).toEqual([RAN, RAN]);
      expect([offers(strict.server).at(-1), offers(other.server)]).toEqual([{}, [{ form: {}, url: {} }]]);
    },
  );

  test('goes on when discovery is never answered, with default timing', async () => {
    const { server, write } = await rigFor((x) => x.method === 'server/discover');
    expect([await write(), server.effects.length]).toEqual([RAN, 1]);
  });

  test.each([
    [307, false],
    [308, false],
    [301, true],
  ])('follows %i to the final address (HTTP+SSE: %s)', async (status, sse) => {
    const { server, write } = await rigFor(
      (x) => x.pathname === '/mcp' && x.send(status, '', { location: '/mcp/' }),
      { sse },
    );
    expect([await write(), server.writes(), server.effects.length]).toEqual([RAN, 1, 1]);
  });

  test.each([false, true])(
    'follows no redirect to another origin, nor for ever (HTTP+SSE: %s)',
    async (sse) => {
      const elsewhere = await rigFor();
      for (const location of [elsewhere.server.url, '/mcp']) {
        const { server, call } = await rigFor((x) => x.send(307, '', { location }), { sse });
        expect(await call('write')).toMatchObject({
          kind: 'not_sent',
          cause: expect.stringContaining('the final address'),
        });
        expect(new Set(server.seen.map((x) => x.request.headers.host))).toEqual(
          new Set([new URL(server.url).host]),
        );
      }
      expect(elsewhere.server.seen).toEqual([]);
    },
  );
});

describe('answers', () => {
  test('are not compressed by a server that asks', async () => {
    const { server, write } = await rigFor();
    await write();
    expect(new Set(server.seen.map((x) => x.request.headers['accept-encoding']))).toEqual(
      new Set(['identity']),
    );
  });

  test.each([
    ['br', brotliCompressSync],
    ['gzip', gzipSync],
    ['deflate', deflateSync],
  ])('in %s are read all the same, up to limits.result_bytes', async (encoding, compress) => {
    const { call, write } = await rigFor(
      (x) =>
        x.id &&
        x.send(200, compress(JSON.stringify(x.run()) + ' '.repeat(x.params.arguments?.pad ?? 0)), {
          'content-encoding': encoding,
        }),
      { limits: { result_bytes: 100_000 } },
    );
    expect(await write()).toBe(RAN);
    expect((await call('write', { pad: 200_000 })).cause).toContain('limits.result_bytes');
  });

  test.each([
    ['after', (x) => x.send(202) && setTimeout(() => x.push(x.run()), 50)],
    ['before', (x) => x.push(x.run()) && setTimeout(() => x.send(202), 50)],
  ])('may come on the other stream, %s the 202', async (_when, answer) => {
    const { server, write } = await rigFor((x) => x.isWrite && answer(x));
    expect([await write(), server.effects.length]).toEqual([RAN, 1]);
  });

  test.each([
    ['ends', (x) => x.isWrite && x.run() && x.send(202) && setTimeout(() => x.stream().end(), 50)],
    [
      'does not exist',
      (x) => (x.request.method === 'GET' ? x.send(405) : x.isWrite && x.run() && x.send(202)),
    ],
  ])('are not waited for after a 202 if the other stream %s', async (_what, quirk) => {
    const { server, write } = await rigFor(quirk);
    expect([await write(), server.writes()]).toEqual([UNKNOWN, 1]);
  });

  test('may have their ids as text', async () => {
    const { server, write } = await rigFor((x) => x.id && x.send(200, { ...x.run(), id: String(x.id) }));
    expect([await write(), server.effects.length]).toEqual([RAN, 1]);
  });
});

test("a load balancer's cookie goes back on its own connection only, beside those in `headers`", async () => {
  const nodes = new Map();
  const { server, write } = await rigFor(
    (x) => {
      if (x.sessionId) return x.request.headers.cookie !== `mine=1; ${nodes.get(x.sessionId)}` && x.send(404);
      if (x.request.headers.cookie !== 'mine=1') return x.send(400);
      if (x.method !== 'initialize') return false;
      const answer = x.run();
      const cookie = `node=${nodes.size}`;
      nodes.set(x.response.getHeader('mcp-session-id'), cookie);
      return x.send(200, answer, { 'set-cookie': [`${cookie}; Path=/; HttpOnly`, 'old=1; Max-Age=0'] });
    },
    { server: { headers: { Cookie: 'mine=1' } } },
  );
  expect([await write(), await write({ agent: 'other-bot' }), await write()]).toEqual([RAN, RAN, RAN]);
  expect([server.writes(), nodes.size]).toEqual([3, 2]);
});

describe('HTTP+SSE', () => {
  test.each([
    ['after the 202', (x) => x.send(202) && setTimeout(() => x.stream().destroy(), 20)],
    ['before the 202', (x) => x.stream().destroy() && setTimeout(() => x.send(202), 20)],
  ])('a stream that drops %s leaves the write unknown, and the next call connects', async (_when, drop) => {
    const { server, write } = await rigFor((x) => x.isWrite && server.writes() === 1 && x.run() && drop(x), {
      sse: true,
    });
    expect([await write(), server.writes()]).toEqual([UNKNOWN, 1]);
    expect([await write(), server.effects.length, server.count('initialize')]).toEqual([RAN, 2, 2]);
  });

  test('a forgotten session is made anew', async () => {
    const { server, write } = await rigFor(undefined, { sse: true });
    await write();
    server.forget();
    expect([await write(), server.effects.length]).toEqual([RAN, 2]);
  });

  test('an endpoint at another origin is given nothing', async () => {
    const elsewhere = await rigFor();
    const { server, write } = await rigFor(
      (x) =>
        x.send(200, `event: endpoint\ndata: ${elsewhere.server.url}\n\n`, {
          'content-type': 'text/event-stream',
        }),
      { sse: true },
    );
    expect([await write(), elsewhere.server.seen, server.seen.length]).toEqual([NOT_RUN, [], 1]);
  });

  test('the wrong choice of transport is named', async () => {
    const refusing = (method) => (x) => x.request.method === method && x.send(405);
    expect((await (await rigFor(refusing('POST'))).call('write')).cause).toContain('transport: sse');
    expect((await (await rigFor(refusing('GET'), { sse: true })).call('write')).cause).toContain(
      'transport: http',
    );
  });
});

describe("the SDK's own servers", () => {
  let effects;

  async function connected(transport) {
    const server = new McpServer({ name: 'real', version: '1.0.0' });
    server.registerTool('write', {}, () => ({ content: [{ type: 'text', text: String(++effects) }] }));
    await server.connect(transport);
    return transport;
  }

  async function serve(transport, handle) {
    effects = 0;
    const listener = createServer(handle);
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    onCleanUp(() => listener.close().closeAllConnections());
    return clientOf({ name: 'mock', transport, base_url: `http://127.0.0.1:${listener.address().port}/sse` });
  }

  test('HTTP+SSE lists its tools and takes writes, before and after its stream ends', async () => {
    let session;
    const { write, upstreams } = await serve('sse', async (request, response) =>
      request.method === 'GET'
        ? connected((session = new SSEServerTransport('/messages', response)))
        : session.handlePostMessage(request, response),
    );
    expect(await upstreams.listTools(ROUTE)).toMatchObject([{ name: 'write' }]);
    expect(await write()).toBe(RAN);
    await session.close();
    await until(() => upstreams.states()[0].connections === 0);
    expect([await write(), effects]).toEqual([RAN, 2]);
  });

  test('Streamable HTTP takes a write after a restart, which it reports as "not initialized"', async () => {
    const start = () =>
      connected(new StreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID() }));
    let session = await start();
    const { write } = await serve('http', (request, response) => session.handleRequest(request, response));
    expect(await write()).toBe(RAN);
    session = await start();
    expect([await write(), effects]).toEqual([RAN, 2]);
  });
});
