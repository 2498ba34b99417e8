import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parseJson, stringifyJson } from '../../src/core/json.js';
import { createClient, ExactNumber } from '../../src/sdk/index.js';
import { startGateway } from '../support/gateway.js';
import { AGENTS, wire } from '../support/mcp-clients.js';
import { oddServer, toolNamed } from '../support/odd-server.js';

const IDS = ['7960607143101464577', '7960607143101464578'];
const DECIMALS = ['1.000000000000000001', '1.000000000000000002'];
const SPELLINGS = '"u":10.50,"w":[1.0,-0,1E3,1e400,{"x":0.10000000000000001}]';

/** Its result holds the arguments as they arrived. */
const server = oddServer({
  tools: ['write', 'ask', 'spend'].map((name) => toolNamed(name)),
  quirk: (x) =>
    x.method === 'tools/call' &&
    x.run() &&
    x.send(
      200,
      `{"jsonrpc":"2.0","id":${x.id},"result":{"content":[],"structuredContent":${argumentsIn(x.raw)}}}`,
    ),
});
const argumentsIn = (raw) => /"arguments":(\{.*?"end":0\})/.exec(raw)[1];
const arrived = () => server.effects.splice(0).map(argumentsIn);
const spending = (id, limit) => ({
  id,
  match: { tool: 'spend', if: `args.pool == '${id}'` },
  sum: 'args.v',
  per: '1h',
  limit,
});

let gateway;
beforeAll(async () => {
  await server.start();
  gateway = await startGateway(
    {
      servers: [server.config('odd')],
      agents: AGENTS,
      budgets: [spending('whole', BigInt(IDS[0])), spending('fraction', '${LIMIT}'), spending('one', 1)],
      policies: [
        { id: 'ask', match: { tool: 'ask' }, effect: 'pending', deny: `args.v > ${DECIMALS[0]}` },
        { id: 'rest', match: {}, effect: 'allow' },
      ],
    },
    { env: { LIMIT: DECIMALS[0] } },
  );
});
afterAll(async () => {
  await gateway?.stop();
  server.stop();
});

const rest = (tool, args, wait = 60, caller = gateway.agent()) =>
  caller.post('/v1/actions', `{"server":"odd","tool":"${tool}","args":${args},"wait":${wait}}`);
const rpc = (args, meta = {}) =>
  `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"write","arguments":${args},"_meta":${JSON.stringify(meta)}}}`;

/** Each gives the text of the answer. */
const WAYS_IN = {
  rest: async (args) => (await rest('write', args)).text,
  sessions: async (args) => (await (await wire(gateway, 'odd').initialize()).post(rpc(args))).text,
  async stateless(args) {
    const meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': 'write' };
    return (await wire(gateway, 'odd').post(rpc(args, meta), headers)).text;
  },
  async connect(args) {
    const params = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      clientInfo: { name: 'pipe', version: '1' },
    };
    const input = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n${rpc(args)}\n`;
    return (await gateway.cli(['connect', 'odd'], { token: gateway.agentToken(), input })).stdout;
  },
  sdk: async (args) =>
    stringifyJson(await sdk().submit({ server: 'odd', tool: 'write', args: parseJson(args), wait: 60 })),
};
const sdk = () => createClient({ url: gateway.url, token: gateway.agentToken() });

test.each(Object.keys(WAYS_IN))('through %s no number changes, on its way out or back', async (way) => {
  const [first, second] = IDS.map((id) => `{"way":"${way}","v":${id},${SPELLINGS},"end":0}`);
  expect(await WAYS_IN[way](first)).toContain(`"structuredContent":${first}`);
  expect(await WAYS_IN[way](second)).toContain(`"structuredContent":${second}`);
  expect(await WAYS_IN[way](first)).toContain('"duplicate":true');
  expect(arrived()).toEqual([first, second]);
});

test('long decimals are two actions, and two spellings of one value are one', async () => {
  const sent = [...DECIMALS, DECIMALS[0], '1.0', '1'].map((digits) => `{"v":${digits},"end":0}`);
  const duplicates = [];
  for (const args of sent) duplicates.push((await rest('write', args)).body.duplicate);
  expect(duplicates).toEqual([false, false, true, false, true]);
  expect(arrived()).toEqual([sent[0], sent[1], sent[3]]);
});

test('the SDK takes a bigint, and gives plain numbers wherever a double will do', async () => {
  const args = { v: BigInt(IDS[0]), w: new ExactNumber('2.50'), end: 0 };
  const { result } = await sdk().submit({ server: 'odd', tool: 'write', args, wait: 60 });
  expect(result.structuredContent).toEqual({ v: new ExactNumber(IDS[0]), w: 2.5, end: 0 });
  expect(arrived()).toEqual([`{"v":${IDS[0]},"w":2.50,"end":0}`]);
});

test('policy compares exactly, the approver sees every digit, and the receipt verifies', async () => {
  const [allowed, denied] = DECIMALS.map((digits) => `{"v":${digits},"w":1.0,"id":${IDS[0]},"end":0}`);
  expect((await rest('ask', denied)).body.status).toBe('denied');
  const { id } = (await rest('ask', allowed, 0)).body;
  await gateway.waitForStatus(id, 'pending');
  for (const flags of [[], ['--json']]) {
    const { stdout } = await gateway.cli(['show', id, ...flags]);
    for (const digits of [DECIMALS[0], IDS[0]]) expect(stdout).toContain(digits);
  }
  await gateway.approver().approve(id);
  await gateway.waitForStatus(id, 'succeeded');
  expect(arrived()).toEqual([allowed]);

  const file = join(gateway.folder, 'one.jsonl');
  await gateway.cli(['receipts', 'export', '--request', id, '--out', file]);
  await gateway.cli(['keys', 'export', '--out', 'keys']);
  const { stdout } = await gateway.cli(['receipts', 'verify', file, '--key', 'keys', '--json']);
  expect(JSON.parse(stdout).request).toMatchObject({ id, action_checked: true });
});

test('a permit from the command line covers its own digits only', async () => {
  const [permitted, other] = IDS.map((id) => `{"v":0,"id":${id},"end":0}`);
  await gateway.cli(['permit', '--agent', 'ci-bot', '--server', 'odd', '--tool', 'ask', '--args', permitted]);
  await gateway.waitForStatus((await rest('ask', other, 0)).body.id, 'pending');
  expect([(await rest('ask', permitted)).body.status, arrived()]).toEqual(['succeeded', [permitted]]);
});

test.each([
  ['whole', IDS[1], IDS[0]],
  ['fraction', DECIMALS[1], DECIMALS[0]],
  ['one', DECIMALS[0], '1'],
])('the budget %s refuses %s and takes %s', async (pool, ...amounts) => {
  const [over, within] = amounts.map((digits) => `{"pool":"${pool}","v":${digits},"end":0}`);
  expect([(await rest('spend', over)).body.status, (await rest('spend', within)).body.status]).toEqual([
    'denied',
    'succeeded',
  ]);
  expect(arrived()).toEqual([within]);
});

test("a grant's budget keeps the digits of its limit", async () => {
  const budget = `{"id":"own","sum":"args.v","per":"1h","limit":${IDS[0]}}`;
  const terms = `{"name":"child","expires":"1h","allow":[{"server":"odd","tool":"write"}],"budgets":[${budget}]}`;
  const { body, text } = await gateway.agent().post('/v1/grants', terms);
  expect(text).toContain(`"limit":${IDS[0]}`);
  const spend = async (digits) =>
    (await rest('write', `{"granted":1,"v":${digits},"end":0}`, 60, gateway.as(body.token))).body.status;
  expect([await spend(IDS[1]), await spend(IDS[0]), arrived().length]).toEqual(['denied', 'succeeded', 1]);
});
