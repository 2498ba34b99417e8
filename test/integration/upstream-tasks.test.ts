import { afterEach, expect, test } from '@jest/globals';
import { cleanUp, fakeCaller, upstreamsFor } from '../support/upstream-rig.js';

afterEach(cleanUp);

const SCRIPTED = 'test/support/scripted-upstream.mjs';
const EVERYTHING = 'node_modules/@modelcontextprotocol/server-everything/dist/index.js';
const start = (script) =>
  upstreamsFor({
    servers: [{ name: 'mock', transport: 'stdio', command: process.execPath, args: [script] }],
  });

test("the reference server's task-only tool takes a plain call, and its question reaches the caller", async () => {
  const caller = fakeCaller({ elicitation: {} }, () => ({
    action: 'accept',
    content: { interpretation: 'snake' },
  }));
  const args = { topic: 'python', ambiguous: true };
  const { result } = await start(EVERYTHING).call('simulate-research-query', args, { caller });
  expect(result).toEqual({ content: [{ type: 'text', text: expect.stringContaining('snake') }] });
}, 60_000);

test('a task that has started is never called "not run", nor started again', async () => {
  const { call } = start(SCRIPTED);
  const outcome = { error: { code: -32601, message: 'Method not found' } };
  expect((await call('job', { outcome })).kind).toBe('lost');
  expect((await call('started')).result).toEqual({ started: 1 });
});

test("when a task is announced after the timeout, the late reply is the task's result", async () => {
  const outcome = { result: { content: [], isError: true } };
  const reply = await start(SCRIPTED).call('job', { delay: 500, outcome }, { timeoutMs: 100 });
  expect(reply.kind).toBe('lost');
  expect(await reply.late).toEqual({ kind: 'result', ...outcome });
});
