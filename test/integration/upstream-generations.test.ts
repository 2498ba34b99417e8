import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { until } from '../support/gateway.js';
import { cleanUp, fakeCaller, jsonOf, onCleanUp, ROUTE, upstreamsFor } from '../support/upstream-rig.js';

const PROGRAM = 'test/support/stateless-upstream.mjs';

async function serverFor(flags) {
  if (!flags.includes('--http')) return { transport: 'stdio', command: process.execPath, args: [PROGRAM] };
  const child = spawn(process.execPath, [PROGRAM, ...flags]);
  onCleanUp(() => child.kill());
  return { transport: 'http', base_url: String(await once(child.stdout, 'data')).trim() };
}

describe.each([[[]], [['--http']], [['--http', '--both']]])('a 2026-07-28 server %j', (flags) => {
  let rig;
  beforeAll(async () => {
    rig = upstreamsFor({ servers: [{ name: 'mock', ...(await serverFor(flags)) }] });
  });
  afterAll(cleanUp);

  test('looks like any other', async () => {
    const { upstreams, call } = rig;
    expect((await upstreams.describe(ROUTE)).serverInfo.name).toBe('stateless');
    expect((await upstreams.listTools(ROUTE)).map(({ name }) => name)).toEqual(['count', 'deploy', 'touch']);
    expect(await upstreams.request(ROUTE, 'ping')).toEqual({ kind: 'result', result: {} });
    const read = await upstreams.request(ROUTE, 'resources/read', { uri: 'note://a' });
    expect(read.result.contents).toEqual([{ uri: 'note://a', text: 'a' }]);
    const caller = fakeCaller();
    expect((await call('count', { region: 'Zürich' }, { caller })).result).toEqual({
      content: [{ type: 'text', text: '{"deployed":0,"region":"Zürich"}' }],
    });
    expect(caller.heard).toMatchObject([{ params: { progress: 1 } }, { params: { data: 'counting' } }]);
  });

  test('its question is put to the caller, and only an answer in time continues the call', async () => {
    const { call } = rig;
    const answers = [];
    const caller = fakeCaller({ elicitation: {} }, () => ({ action: 'accept', content: {} }));
    const reply = await call('deploy', {}, { caller, onAnswer: (method) => answers.push(method) });
    expect([jsonOf(reply).action, answers]).toEqual(['accept', ['elicitation/create']]);
    expect(jsonOf(await call('deploy')).action).toBe('decline');
    const slow = fakeCaller({ elicitation: {} }, async (_method, _params, signal) => {
      await once(signal, 'abort');
      return { action: 'accept', content: {} };
    });
    expect((await call('deploy', {}, { caller: slow, timeoutMs: 500 })).kind).toBe('lost');
    expect(jsonOf(await call('count')).deployed).toBe(1);
  });

  test('list changes and resource updates reach a listener', async () => {
    const listener = fakeCaller();
    rig.upstreams.listen(ROUTE, listener);
    await rig.upstreams.request(ROUTE, 'resources/subscribe', { uri: 'note://a' });
    await rig.call('touch');
    await until(() => listener.heard.length >= 2);
    expect(listener.heard).toEqual([
      { method: 'notifications/resources/updated', params: { uri: 'note://a' } },
      { method: 'notifications/tools/list_changed', params: {} },
    ]);
  });
});

describe('a server with sessions', () => {
  afterAll(cleanUp);

  test('the reference server samples through the caller', async () => {
    const args = ['node_modules/@modelcontextprotocol/server-everything/dist/index.js'];
    const { call } = upstreamsFor({
      servers: [{ name: 'mock', transport: 'stdio', command: process.execPath, args }],
    });
    const sample = { role: 'assistant', model: 'scripted', content: { type: 'text', text: 'forty-two' } };
    const caller = fakeCaller({ sampling: {} }, () => sample);
    await call('echo', { message: 'up' });
    const reply = await call('trigger-sampling-request', { prompt: 'Well?' }, { caller });
    expect(reply.result.content[0].text).toContain('forty-two');
  });

  test('a stream that it ends on purpose is resumed with a GET, and the call is not sent again', async () => {
    const calls = [];
    const server = createServer(async (request, response) => {
      const { id, method } = JSON.parse((await text(request)) || '{}');
      const stream = (body) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(body);
      const answer = (to, result) =>
        stream(`data: ${JSON.stringify({ jsonrpc: '2.0', id: to, result })}\n\n`);
      if (method === 'initialize') answer(id, { protocolVersion: '2025-11-25' });
      else if (method === 'tools/call') stream(`id: e${calls.push(id)}\nretry: 10\ndata:\n\n`);
      else if (request.headers['last-event-id'] === 'e1') answer(calls[0], { content: [] });
      else response.writeHead(405).end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onCleanUp(() => server.close());
    const base_url = `http://127.0.0.1:${server.address().port}`;
    const { call } = upstreamsFor({ servers: [{ name: 'mock', transport: 'http', base_url }] });
    expect(await call('first')).toEqual({ kind: 'result', result: { content: [] } });
    expect((await call('second')).kind).toBe('lost');
    expect(calls).toHaveLength(2);
  });
});
