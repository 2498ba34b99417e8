import { afterEach, expect, test } from '@jest/globals';
import { exchangeOf } from '../../src/gateway/mcp/methods.js';
import { rankOf } from '../../src/gateway/mcp/notices.js';
import { createRelay } from '../../src/gateway/mcp/relay.js';
import { readMessage } from '../../src/gateway/mcp/rpc.js';
import { cleanUp, fakeCaller, upstreamsFor } from '../support/upstream-rig.js';

afterEach(cleanUp);

const NO_TEXT_FORM = { toString: 0 };
const args = ['test/support/scripted-upstream.mjs'];
const say = (lines, options = {}) =>
  upstreamsFor({ servers: [{ name: 'mock', transport: 'stdio', command: process.execPath, args }] }).call(
    'say',
    { lines: lines.map((fields) => `{"jsonrpc":"2.0",${fields}}`) },
    options,
  );

test('a value with no text form, where text belongs, throws nothing', async () => {
  const error = { code: -32000, message: NO_TEXT_FORM };
  const read = { code: -32000, message: '' };
  const reply = await say([`"id":$ID,"error":${JSON.stringify(error)}`], { timeoutMs: 5000 });
  expect(reply).toEqual({ kind: 'rpc_error', error: read });
  expect(readMessage({ jsonrpc: '2.0', id: 1, error })).toMatchObject({ outcome: { error: read } });
  expect(rankOf(NO_TEXT_FORM)).toBe(-1);
});

test('a question or notice too deep to be written again never reaches the client', async () => {
  const params = `"params":{"data":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
  const caller = fakeCaller({ elicitation: {} });
  const lines = [
    `"id":"q","method":"elicitation/create",${params}`,
    `"method":"notifications/message",${params}`,
    '"id":$ID,"result":{}',
  ];
  expect((await say(lines, { caller })).kind).toBe('result');
  expect(caller.asked.length + caller.heard.length).toBe(0);
});

test('an item with no name is left out of a joined list', async () => {
  const upstreams = {
    describe: () => ({ capabilities: { prompts: {} } }),
    request: () => ({ kind: 'result', result: { prompts: [{ name: NO_TEXT_FORM }, {}, { name: 'fine' }] } }),
  };
  const gather = async (_scope, ask) => [{ server: 'a', value: await ask('a') }];
  const listed = await createRelay({ upstreams }, { gather }).listAll('prompts/list', {
    scope: { agent: {} },
  });
  expect(listed).toEqual([{ server: 'a', item: { name: 'fine' } }]);
});

test('a malformed traceparent is not kept, and does not hide a good header', () => {
  const scope = { agent: { grants: [] } };
  const good = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  const request = { id: 1, method: 'tools/call', params: { _meta: { traceparent: 'x'.repeat(100) } } };
  expect(exchangeOf(scope, request, fakeCaller()).traceparent).toBeUndefined();
  expect(exchangeOf(scope, request, fakeCaller(), good).traceparent).toBe(good);
});
