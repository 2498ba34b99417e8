// Two nodes, each with the real service, engine and its own connection to one ledger. The test stands in for Temporal.
import { mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { compileRules, endReplacedAuthority } from '../../src/service/rules.js';
import { startSweep } from '../../workers/sweep.js';
import { eventually, ledgerIsPostgres, tempFolder } from '../support/gateway.js';
import { inProcessNode } from '../support/in-process-node.js';
import { startLedgers } from '../support/ledger-rig.js';
import { configOf, textReply } from '../support/rulebook.js';

const HOUR = 3_600_000;
const approvers = (edition = '') =>
  ['dev-1', 'dev-2'].map((name) => ({ name, token: `token-of-${name}${edition}`, roles: [name] }));
const asking = (approvals = {}) => [{ id: 'ask', match: {}, effect: 'pending', approvals }];
const BASE = {
  servers: [{ name: 'pay', transport: 'stdio', command: 'never-started' }],
  agents: ['ci-bot', 'other-bot'].map((name) => ({ name, token: `token-of-${name}` })),
  approvers: approvers(),
  approvals: { max_prompts: { count: 1000, per: '1m' } },
  policies: asking(),
};

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

async function createWorld(settings = {}) {
  let skewMs = 0;
  const rig = await ledgers.fresh({}, () => Date.now() + skewMs);
  let rules = compileRules(configOf({ ...BASE, ...settings }));
  const sent = [];
  const upstreams = {
    describe: async () => ({ serverInfo: { name: 'pay' } }),
    listTools: async () => ['refund', 'payout', '*'].map((name) => ({ name })),
    callTool: async (_route, call) => (sent.push(call.args), textReply('done')),
  };
  const nodeOn = (ledger) => inProcessNode(ledger, upstreams, () => rules);
  const first = nodeOn(rig.ledger);
  const { gate } = first;
  const who = (name = 'dev-1') => gate.findApprover({ name });
  const view = async (id) => (await gate.status(who('dev-2'), id)).value.request;

  async function judged(args, { agent = 'ci-bot', node = first, ...more } = {}) {
    const caller = (await gate.authenticate(`token-of-${agent}`, { loopback: false })).value;
    const call = { server: 'pay', tool: 'refund', args, ...more };
    const { id } = (await node.gate.submit(caller, call, { waitMs: 0 })).value.request;
    await node.steps.perform('judge', id);
    return id;
  }
  async function run(id, node = first) {
    await node.steps.perform('execute', id);
    return (await view(id)).status;
  }
  const offer = (order = {}, by?) =>
    gate.standing.give(who(by), {
      agent: 'ci-bot',
      server: 'pay',
      tool: 'refund',
      expiresMs: HOUR,
      channel: 'api',
      ...order,
    });
  async function give(order?, by?) {
    const given = await offer(order, by);
    if (!given.ok) throw new Error(given.message);
    return given.value;
  }
  return {
    ...first,
    ...{ rig, upstreams, sent, who, view, judged, run, offer, give, nodeOn },
    call: async (args, more?) => run(await judged(args, more)),
    pass: (ms) => (skewMs += ms),
    reload(changes) {
      rules = compileRules(configOf({ ...BASE, ...settings, ...changes }));
      return endReplacedAuthority(rig.ledger, rules.config);
    },
  };
}

test('covers the calls that match, waiting or new, and is named in each receipt', async () => {
  const world = await createWorld();
  const [small, large] = [await world.judged({ amount: 5 }), await world.judged({ amount: 500 })];
  const terms = { agent: 'ci-bot', server: 'pay', tool: 'refund', if: 'args.amount <= 50' };
  expect((await world.gate.standing.preview(world.who(), terms)).value).toMatchObject([
    { id: small, summary: 'refund {"amount":5}' },
  ]);
  const { id, voted_on } = await world.give(terms);
  expect(voted_on).toEqual([small]);
  expect([await world.run(small), await world.run(large)]).toEqual(['succeeded', 'pending']);
  expect(await world.call({ amount: 50 })).toBe('succeeded');
  for (const [args, more] of [
    [{ amount: 51 }],
    [{ amount: 'x' }],
    [{}],
    [{ amount: 6 }, { agent: 'other-bot' }],
    [{ amount: 6 }, { tool: 'payout' }],
  ])
    expect(await world.call(args, more)).toBe('pending');
  expect(world.sent).toEqual([{ amount: 5 }, { amount: 50 }]);
  const [{ payload }] = (await world.gate.receipts(world.who(), small)).value;
  expect(JSON.parse(Buffer.from(payload, 'base64')).predicate.approvals).toMatchObject([
    { by: 'dev-1', standing: id },
  ]);
  expect(await world.gate.standing.list(world.who())).toMatchObject([{ id, used: 2, state: 'active' }]);
});

test('racing calls on two nodes never exceed `uses`, and the rest wait', async () => {
  const world = await createWorld();
  // SQLite has one node.
  const ledger = ledgerIsPostgres ? await world.rig.reopen() : world.rig.ledger;
  const nodes = [world, world.nodeOn(ledger)];
  await world.give({ uses: 3 });
  const statuses = await Promise.all(
    Array.from({ length: 20 }, async (_, amount) =>
      world.run(await world.judged({ amount }, { node: nodes[amount % 2] }), nodes[amount % 2]),
    ),
  );
  if (ledgerIsPostgres) await ledger.close();
  expect(world.sent).toHaveLength(3);
  expect(statuses.filter((status) => status === 'pending')).toHaveLength(17);
  expect(await world.gate.standing.list(world.who())).toMatchObject([{ used: 3, state: 'used_up' }]);
});

test('a call that is never claimed uses nothing', async () => {
  const world = await createWorld();
  await world.give({ uses: 1 });
  await world.gate.withdraw(world.who(), await world.judged({ amount: 1 }));
  expect([await world.call({ amount: 2 }), await world.call({ amount: 3 })]).toEqual([
    'succeeded',
    'pending',
  ]);
});

test.each([
  ['it is revoked', (world, { id }) => world.gate.standing.revoke(world.who('dev-2'), id)],
  ['it expires', (world) => world.pass(61_000)],
  [
    "its maker's token is replaced, even if it comes back",
    (world) => world.reload({ approvers: approvers('-new') }).then(() => world.reload({})),
  ],
  ['its maker leaves', (world) => world.reload({ approvers: approvers().slice(1) })],
  ['policy asks for another role', (world) => world.reload({ policies: asking({ roles: ['dev-2'] }) })],
  ['policy takes none', (world) => world.reload({ policies: asking({ standing: '0s' }) })],
  [
    'policy takes only Slack and tokens',
    (world) => world.reload({ policies: asking({ channels: ['slack', 'token'] }) }),
  ],
  [
    'its maker loses the right to vote',
    (world) => world.reload({ rights: [{ roles: ['dev-1', 'dev-2'], can: ['see'] }] }),
  ],
])('once %s, nothing more is sent, not even what it had approved', async (_name, change) => {
  const world = await createWorld();
  const standing = await world.give({ expiresMs: 60_000 });
  const early = await world.judged({ amount: 1 });
  expect((await world.view(early)).status).toBe('approved');
  await change(world, standing);
  expect([await world.run(early), await world.call({ amount: 2 })]).toEqual(['stale', 'pending']);
  expect(world.sent).toEqual([]);
});

test('`recover` ends it', async () => {
  const world = await createWorld();
  await world.give();
  expect((await world.rig.ledger.planRecovery()).standing).toBe(1);
  await world.rig.ledger.recover({ by: 'operator', probeAfterMs: 1000 });
  expect(await world.call({ amount: 1 })).toBe('pending');
});

test('is one voice in a quorum, which a revocation takes back', async () => {
  const world = await createWorld({ policies: asking({ quorum: 2 }) });
  const given = [await world.give(), await world.give()];
  const id = await world.judged({ amount: 1 });
  expect(await world.view(id)).toMatchObject({ status: 'pending', approvals: [{ by: 'dev-1' }] });
  for (const standing of given) await world.gate.standing.revoke(world.who(), standing.id);
  await world.gate.vote(world.who('dev-2'), id, { vote: 'approve', channel: 'api' });
  expect(await world.view(id)).toMatchObject({ status: 'pending', approvals: [{ by: 'dev-2' }] });
  await world.give();
  expect(await world.run(id)).toBe('succeeded');
});

test('answers no question that the gateway raised, and lifts no denial', async () => {
  const world = await createWorld({
    policies: [{ ...asking()[0], deny: 'args.amount == 13' }],
    tools: [{ match: {}, target: '{{ args.charge }}' }],
    budgets: [{ id: 'daily', sum: 'args.amount', limit: 100, per: '1d', over: 'pending' }],
  });
  const [rejected, sibling] = [
    await world.judged({ charge: 'a', amount: 1 }),
    await world.judged({ charge: 'a', amount: 2 }),
  ];
  const over = await world.judged({ charge: 'b', amount: 101 });
  await world.gate.vote(world.who(), rejected, { vote: 'reject', channel: 'api' });
  expect((await world.give()).voted_on).toEqual([]);
  const done = await world.judged({ charge: 'c', amount: 1 });
  await world.run(done);
  const repeat = (await world.gate.repeat(world.who(), done, 'again', { waitMs: 0 })).value.request.id;
  await world.steps.perform('judge', repeat);
  const later = [
    await world.judged({ charge: 'a', amount: 3 }),
    await world.judged({ charge: 'd', amount: 102 }),
  ];
  for (const id of [sibling, over, repeat, ...later]) expect(await world.run(id)).toBe('pending');
  expect((await world.view(over)).standing_offer).toBeNull();
  expect(await world.call({ charge: 'e', amount: 13 })).toBe('denied');
  expect(world.sent).toEqual([{ charge: 'c', amount: 1 }]);
});

test('keeps to its session, and cannot test a redacted value', async () => {
  const world = await createWorld({ tools: [{ match: {}, redact: ['pin'] }] });
  await world.give({ session: 'one' });
  await world.give({ if: "args.pin == '1234'" });
  await world.give({ if: "args.pin == '[redacted]'" });
  await world.give({ if: "args.pin in ['[redacted]', '1234']" });
  await world.give({ if: "'1234' in args.note or 'redacted' in args.note" });
  await world.give({ if: "any(args[name] in ['[redacted]', '1234'] for name in args)" });
  await world.give({ if: 'args.card.brand == 7 and len(args) == 1' });
  expect(await world.call({ amount: 1 }, { sessionName: 'one' })).toBe('succeeded');
  expect(await world.call({ amount: 2 }, { sessionName: 'two' })).toBe('pending');
  expect(await world.call({ pin: '1234' })).toBe('pending');
  expect(await world.call({ pin: '1234', note: 'use 1234' })).toBe('pending');
  expect(await world.call({ card: { brand: 7, pin: '1234' } })).toBe('succeeded');
});

test.each([
  ['a risk rule', { risk: { rules: [{ when: { if: 'args.amount > 100' }, set_mode: 'danger' }] } }],
  [
    '`require_approval_if`',
    { policies: [{ id: 'large', match: {}, effect: 'allow', require_approval_if: 'args.amount > 100' }] },
  ],
])('does not answer for a call on which %s fails', async (_name, settings) => {
  const world = await createWorld(settings);
  const waiting = await world.judged({ amount: 'all' });
  expect((await world.view(waiting)).standing_offer).toBeNull();
  expect((await world.give()).voted_on).toEqual([]);
  await world.call({ amount: 'everything' });
  await world.call({ amount: 101 });
  expect(world.sent).toEqual([{ amount: 101 }]);
});

test('does not answer for a call that may have run, or whose target is in doubt, and takes no effect key', async () => {
  const world = await createWorld({
    tools: [{ match: {}, target: '{{ args.charge }}', effect_key: '{{ args.charge }}:{{ args.amount }}' }],
  });
  await world.give();
  const { callTool } = world.upstreams;
  const failWith = (reply) =>
    (world.upstreams.callTool = async (...call) => (await callTool(...call), reply));
  failWith({ kind: 'result', result: { content: [], isError: true } });
  expect(await world.call({ charge: 'a', amount: 1 })).toBe('failed');
  failWith({ kind: 'lost', cause: 'reset' });
  expect(await world.call({ charge: 'b', amount: 1 })).toBe('ambiguous');
  world.upstreams.callTool = callTool;
  expect(await world.call({ charge: 'c', amount: 1 })).toBe('succeeded');

  // The first retry collects the failure.
  await world.call({ charge: 'a', amount: 1 });
  expect(await world.call({ charge: 'a', amount: 1 })).toBe('pending');
  expect(await world.call({ charge: 'b', amount: 2 })).toBe('pending');
  expect(await world.call({ charge: 'c', amount: 1, note: 'reworded' })).toBe('denied');
  expect((await world.give()).voted_on).toEqual([]);
  expect(world.sent).toHaveLength(3);
});

test('does not carry racing calls over a budget', async () => {
  const world = await createWorld({
    budgets: [{ id: 'daily', sum: 'args.amount', limit: 100, per: '1d', over: 'pending' }],
  });
  await world.give();
  const [first, second] = [await world.judged({ amount: 60 }), await world.judged({ amount: 61 })];
  expect([await world.run(first), await world.run(second)]).toEqual(['succeeded', 'stale']);
  expect(world.sent).toEqual([{ amount: 60 }]);
});

test('retention erases the condition of one that has ended, and of no other', async () => {
  const world = await createWorld();
  await world.give({ if: "args.charge == 'ch_old'", expiresMs: 1 });
  await world.give({ if: "args.charge == 'ch_live'" });
  const config = () => configOf({ ...BASE, retention: { payloads: '1ms' }, timing: { sweep: '10ms' } });
  const sweep = startSweep({ ledger: world.rig.ledger, runs: {}, config, logger: pino({ level: 'silent' }) });
  const conditions = async () => (await world.gate.standing.list(world.who())).map((each) => each.if);
  await eventually(async () => expect(await conditions()).toEqual(["args.charge == 'ch_live'", '[erased]']));
  await sweep.close();
  expect(await world.call({ charge: 'ch_live' })).toBe('succeeded');
  if (ledgerIsPostgres) return;
  await world.rig.restart(() => expect(readFileSync(world.rig.place, 'latin1')).not.toContain('ch_old'));
});

test('bad terms are refused with their cause', async () => {
  const world = await createWorld({
    policies: [
      { id: 'payouts', match: { tool: 'payout' }, effect: 'pending', approvals: { standing: '0s' } },
      ...asking(),
    ],
    rights: [
      { roles: ['dev-1'], can: ['see', 'vote'] },
      { roles: ['dev-2'], can: ['see', 'vote'], match: { agent: 'other-bot' } },
    ],
  });
  for (const [order, words, by] of [
    [{ expiresMs: 9 * HOUR }, 'at most 8h'],
    [{ tool: 'payout' }, 'is 0s'],
    [{ if: 'args.amount <' }, 'does not parse'],
    [{ if: 'amount < 5' }, 'reads `amount`'],
    [{ agent: 'nobody' }, 'no agent'],
    [{ server: 'nothing' }, 'no server'],
    [{ user: 'someone' }, 'acts for no `user`'],
    [{ request: { id: await world.judged({}), hash: 'f'.repeat(64) } }, 'not the one'],
    [{}, 'the right "vote"', 'dev-2'],
  ])
    expect((await world.offer(order, by)).message).toContain(words);
  expect(await world.gate.standing.list(world.who())).toEqual([]);
  const { id } = await world.give();
  expect(await world.gate.standing.list(world.who('dev-2'))).toEqual([]);
  expect((await world.gate.standing.revoke(world.who('dev-2'), id)).code).toBe('not_found');
});

describe('the proposal', () => {
  const folder = realpathSync(tempFolder());
  beforeAll(() => {
    mkdirSync(join(folder, 'docs'));
    symlinkSync(folder, join(folder, 'docs/up'));
  });
  afterAll(() => rmSync(folder, { recursive: true }));
  const file = (path) => ({ path: `${folder}/${path}` });

  test.each([
    [
      { charge: 'a', amount: 20 },
      { charge: 'b', amount: 7 },
      [{ amount: 21 }, { amount: -1 }, { amount: 1, force: true }],
    ],
    [
      { branch: 'it\'s "a"\\\n', n: 1, force: false },
      { branch: 'it\'s "a"\\\n', n: 2, force: false },
      [
        { branch: 'main', force: false },
        { branch: 'it\'s "a"\\\n', force: true },
      ],
    ],
    [file('docs/a.md'), file('docs/deep/b.md'), [file('docs/../c'), file('docs2/c'), file('docs/up/c')]],
    [{ paths: ['a'], n: 1 }, { paths: ['a'], n: 2 }, [{ paths: ['a', 'b'] }]],
  ])('for %j covers its like, and nothing wider', async (args, like, wider) => {
    const world = await createWorld({ tools: [{ match: {}, files: { args: ['path'] } }] });
    const id = await world.judged(args);
    const [{ if: condition }] = (await world.view(id)).standing_offer.choices;
    expect((await world.give({ if: condition })).voted_on).toEqual([id]);
    for (const each of [like, ...wider]) await world.call(each);
    expect(world.sent).toEqual([like]);
  });

  test('names the arguments that it leaves open', async () => {
    const world = await createWorld();
    const labelFor = async (args) =>
      (await world.view(await world.judged(args))).standing_offer.choices[0].label;
    expect(await labelFor({ iban: 'DE02', amount: 40, note: 'x' })).toBe(
      'With amount up to 40, and any iban, note',
    );
    expect(await labelFor({ branch: 'b'.repeat(200), ['n'.repeat(70)]: 1, m: 2 })).toMatch(
      /, and any value of 2 other arguments$/,
    );
  });

  test('quotes nothing that is redacted, and is not made for a tool whose name is a glob', async () => {
    const world = await createWorld({ tools: [{ match: {}, redact: ['account'] }] });
    const secret = await world.view(await world.judged({ account: 'DE0212030000', amount: 1 }));
    expect(secret.standing_offer.choices).toEqual([{ label: 'With any arguments' }]);
    expect((await world.view(await world.judged({}, { tool: '*' }))).standing_offer).toBeNull();
  });
});

test("an agent's own max_prompts stands in for the general one", async () => {
  const world = await createWorld({
    agents: [{ ...BASE.agents[0], max_prompts: { count: 1, per: '1m' } }, BASE.agents[1]],
  });
  const statuses = [];
  for (const agent of ['ci-bot', 'other-bot'])
    for (const amount of [1, 2]) statuses.push(await world.call({ amount }, { agent }));
  expect(statuses).toEqual(['pending', 'denied', 'pending', 'pending']);
});
