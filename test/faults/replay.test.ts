import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { createReplay } from '../../src/engine/replay.js';
import { createRulebook } from '../../src/policy/rulebook.js';
import { ROOT, runCli } from '../support/gateway.js';
import { startLedgers } from '../support/ledger-rig.js';
import { serverNamed, serviceConfig, startService } from '../support/service-rig.js';

const lookup = (charge: string) => ({ state: { call: { tool: 'look', args: { charge } } } });
const RULES = {
  servers: [serverNamed('pay'), serverNamed('mail', { mode: 'observe' })],
  tools: [{ match: { tool: 'refund' }, target: '{{ args.charge }}', context: lookup('{{ args.charge }}') }],
  policies: [
    { id: 'reads', match: { if: "kind == 'read'" }, effect: 'allow' },
    { id: 'charges', match: { tool: 'charge' }, effect: 'pending', deny: 'args.amount == 13' },
    {
      id: 'refunds',
      match: {},
      effect: 'allow',
      deny: "context.state == 'disputed' or history.succeeded > 0",
    },
  ],
};

let ledgers, rig, service;
const made = {};

beforeAll(async () => {
  ledgers = await startLedgers();
  rig = await ledgers.fresh({}, Date.now);
  service = startService(rig.ledger, RULES);
  const { call, vote, upstream } = service;
  upstream.answer = ({ args }) => (args.charge === 'bad' ? 'disputed' : 'fine');
  made.read = await call('look', { charge: 'a' });
  made.first = await call('refund', { charge: 'a', amount: 1 });
  made.second = await call('refund', { charge: 'a', amount: 2 });
  made.disputed = await call('refund', { charge: 'bad', amount: 1 });
  made.observed = await call('charge', { amount: 13 }, { server: 'mail' });
  for (const amount of [10, 20, 50])
    await vote(await call('charge', { amount, currency: 'eur', ...(amount === 10 && { note: 'x' }) }));
}, 60_000);
afterAll(() => ledgers.stop());

async function replayed(changes = {}) {
  const rulebook = createRulebook(serviceConfig({ ...RULES, ...changes }));
  const replay = createReplay(rig.ledger, rulebook, { enforcing: false });
  const differing = {};
  for await (const stored of rig.ledger.pastRequests({})) {
    const { id, why, before, after } = await replay(stored);
    if (why || before !== after)
      differing[Object.keys(made).find((name) => made[name].id === id)] = why ?? after;
  }
  return differing;
}

function configFile() {
  const file = join(rig.config.state, 'countersign.yaml');
  writeFileSync(file, stringify({ ...RULES, ledger: rig.place }));
  return file;
}

async function policy(...args: string[]) {
  const { stdout, stderr, code } = await runCli(['policy', ...args, '--config', configFile()]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

test("a server's mode is its own", async () => {
  expect((await service.call('charge', { amount: 13 })).status).toBe('denied');
  expect(service.upstream.calls.filter(({ args }) => args.amount === 13)).toMatchObject([{ server: 'mail' }]);
  const approver = await service.as('dev-1');
  expect(await service.gate.overview(approver, 1)).toMatchObject({ mode: 'observe', observing: ['mail'] });
  expect(await service.gate.observed(approver, 'mail')).toEqual({
    total: 1,
    rules: [{ rule: 'charges', before: 'allow', after: 'deny', count: 1, examples: [made.observed.id] }],
    gaps: [],
  });
  service.reload({ ...RULES, mode: 'observe', servers: [serverNamed('pay', { mode: 'enforce' })] });
  expect((await service.call('charge', { amount: 13, again: true })).status).toBe('denied');
  service.reload(RULES);
});

test('the same rules decide the same, from the stored definition, lookups and history', async () => {
  expect([made.second.status, made.disputed.status]).toEqual(['denied', 'denied']);
  expect(await replayed()).toEqual({});
  const { value } = await service.gate.status(await service.as('ci-bot'), made.disputed.id);
  expect(value.request.context).toEqual({});
});

test('other rules change what they should, and a lookup that was not made is not guessed', async () => {
  const policies = [...RULES.policies.slice(0, 2), { id: 'open', match: {}, effect: 'allow' }];
  expect(await replayed({ policies })).toEqual({ second: 'allow', disputed: 'allow' });
  const tools = [{ ...RULES.tools[0], context: lookup('a') }];
  expect(await replayed({ tools })).toEqual({ disputed: 'needs_lookup' });
});

test('the command sums up by rule, and lists each request as JSON', async () => {
  expect(await policy('replay')).toMatch(new RegExp(`1 +allow +deny +${made.observed.id} +charges`));
  const next = join(rig.config.state, 'next.yaml');
  const tools = [{ ...RULES.tools[0], context: lookup('a') }];
  writeFileSync(
    next,
    stringify({ tools, policies: RULES.policies.slice(1).with(1, { id: 'no', match: {}, effect: 'deny' }) }),
  );
  expect(JSON.parse(await policy('replay', '--with', next, '--since', '1h', '--json'))).toMatchObject({
    total: await rig.ledger.countPast({}),
    changed: [made.first, made.read].map(({ id }) => ({
      id,
      before: 'allow',
      after: 'deny',
      policy_id: 'no',
    })),
    unjudged: [{ id: made.disputed.id, code: 'needs_lookup' }],
  });
});

// `script` gives a command a terminal. Its options differ on macOS.
const hasScript = process.platform === 'linux' && spawnSync('script', ['--version']).status === 0;

(hasScript ? test : test.skip)('on a terminal it draws a bar, and clears it before the report', () => {
  const command = '"$NODE" dist/src/cli/main.js policy replay --config "$CONFIG"';
  const env = { ...process.env, NODE: process.execPath, CONFIG: configFile() };
  const shown = execFileSync('script', ['-qec', command, '/dev/null'], { cwd: ROOT, env, encoding: 'utf8' });
  const drawn = shown.split('\r\x1b[K');
  expect(drawn[1]).toMatch(/^Replaying [█░]{24} \d+%$/);
  expect(drawn.at(-1)).toMatch(/^Of \d+ requests/);
});

test('a suggestion allows what was approved and no more, until anyone rejects that tool', async () => {
  const suggested = parse(await policy('suggest', '--min', '3'));
  expect(suggested).toHaveLength(1);
  service.reload({ ...RULES, policies: RULES.policies.toSpliced(1, 0, ...suggested) });
  const statuses = [];
  for (const args of [
    {},
    { amount: 51 },
    { amount: -1 },
    { currency: 'usd' },
    { force: true },
    { amount: 13 },
  ])
    statuses.push((await service.call('charge', { amount: 30, currency: 'eur', ...args })).status);
  expect(statuses).toEqual(['succeeded', 'pending', 'pending', 'pending', 'pending', 'denied']);

  const who = await service.as('other-bot');
  await service.vote(await service.call('charge', { amount: 9999 }, { who }), 'reject');
  expect(parse(await policy('suggest', '--min', '3'))).toBeNull();
});
