import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { STRICTLY_NEWEST_FIRST } from '../../src/core/cursor.js';
import { ledgerIsPostgres } from '../support/gateway.js';
import { startLedgers } from '../support/ledger-rig.js';
import { startService } from '../support/service-rig.js';

const SETTINGS = {
  policies: [{ id: 'p', match: {}, effect: 'allow', deny: 'args.deny', require_approval_if: 'args.ask' }],
  tools: [
    { match: { tool: ['refund', 'look'] }, target: 'payment:{{ args.charge }}', redact: ['card'] },
    { match: { tool: 'refund' }, effect_key: 'payback:{{ args.charge }}' },
    {
      match: { tool: 'charge', if: 'args.saved' },
      context: { card: { call: { tool: 'look', args: {} }, value: 'result.text' } },
    },
    {
      match: { tool: 'charge' },
      redact: ['card'],
      target: 'last:{{ args.card + 1 }}',
      effect_key: 'last:{{ args.card + 1 }}',
    },
    { match: { tool: 'charge', if: 'args.saved' }, target: 'saved', effect_key: 'saved:{{ context.card }}' },
  ],
};
const ROW = 'id, hash, agent, env, server, tool, status, executed, created_at, record_json';

let ledgers, rig, service, approver;
const made = {};

/** More requests than one page reads, so that a search asks the index. */
async function bury() {
  const statement = `with recursive n (i) as (select 1 union all select i + 1 from n where i < 20100)
    insert into requests (${ROW}) select 'filler' || i, 'h', 'nobody', 'dev', 'x', 'x', 'denied', 'no',
    '2001-01-01T00:00:00.000Z', '{}' from n`;
  await rig.sql(statement);
}

async function found(filter, who = approver) {
  const ids = [];
  for (let { cursor } = filter; cursor !== null;) {
    const { value } = await service.gate.list(who, { limit: 2, ...filter, cursor });
    ids.push(...value.items.map(({ id }) => id));
    cursor = value.next;
  }
  return ids.map((id) => Object.keys(made).find((name) => made[name].id === id));
}

beforeAll(async () => {
  ledgers = await startLedgers();
  rig = await ledgers.fresh({}, Date.now);
  service = startService(rig.ledger, SETTINGS);
  approver = await service.as('dev-1');
  const { call, vote } = service;
  made.plain = await call('refund', { charge: 'ch_71', amount: 2, lines: [{ file: '/srv/Zoë/notes.md' }] });
  made.asked = await vote(
    await call('refund', { charge: 'ch_82', amount: 71, ask: true }),
    'reject',
    'dev-2',
  );
  made.read = await call('look', { charge: 'ch_71', text: '東京都の請求書 “Größe” 100% a[*]?(b' });
  made.denied = await call('refund', {
    charge: 'ch_93',
    deny: true,
    body: `${'long '.repeat(9000)}tailword`,
  });
  made.secret = await call('charge', { card: 4242424240, memo: 'paid with 4242424240 today' });
  service.upstream.answer = () => 'vault77';
  made.saved = await call('charge', { saved: true });
  made.other = await call('look', { charge: 'ch_71' }, { who: await service.as('other-bot') });
  const terms = { name: 'helper', allow: [{ server: '*', tool: '*' }], budgets: [], expiresMs: 1e9 };
  rig.helper = await service.holderOf(
    (await service.gate.grant(await service.as('ci-bot'), terms)).value.token,
  );
  made.granted = await call('look', { charge: 'ch_71', page: 2 }, { who: rig.helper, server: 'mail' });
}, 60_000);
afterAll(() => ledgers.stop());

const ON_CHARGE = ['granted', 'other', 'read', 'plain'];
const CASES = [
  [{ q: 'CH_71' }, ON_CHARGE],
  [{ q: 'ch_8' }, ['asked']],
  [{ q: 'otes.md' }, ['plain']],
  [{ q: 'h_71' }, ON_CHARGE],
  [{ q: '_71', server: 'mail' }, ['granted']],
  [{ q: 'efund', target: 'payment:ch_71' }, ['plain']],
  [{ q: 'amount 71' }, ['asked', 'plain']],
  [{ q: 'a[*]?(b' }, ['read']],
  [{ q: 'refund ch_71' }, ['plain']],
  [{ q: 'ch_71', server: 'mail' }, ['granted']],
  [{ q: 'zoe\u0308/notes.md' }, ['plain']],
  [{ q: '請求書' }, ['read']],
  [{ q: 'größe 100%' }, ['read']],
  [{ q: 'payment:ch_82' }, ['asked']],
  [{ q: 'payback:ch_71' }, ['plain']],
  [{ q: 'ch_93 long' }, ['denied']],
  [{ q: 'paid today' }, ['secret']],
  [{ target: 'payment:ch_71' }, ON_CHARGE],
  [{ target: 'payment:ch_7' }, []],
  [{ approver: 'dev-2' }, ['asked']],
  [{ approver: 'dev-2', q: 'ch_82' }, ['asked']],
  [{ approver: 'dev-1' }, []],
  ...[
    'tailword',
    '4242424240',
    '424242',
    '4242424241',
    'redacted',
    'vault77',
    'ch%71',
    `" OR ch* | ' \\`,
  ].map((q) => [{ q }, []]),
  [{ target: 'last:4242424241' }, []],
];

async function checkCases() {
  expect(await found({ q: made.asked.id.slice(-10) })).toEqual(['asked']);
  for (const [filter, names] of CASES) expect([filter, await found(filter)]).toEqual([filter, names]);
  expect(await found({ q: 'ch_71' }, await service.as('other-bot'))).toEqual(['other']);
  expect(await found({ target: 'payment:ch_71' }, rig.helper)).toEqual(['granted']);
}

test('arguments, targets, effect keys and voters are found, but nothing redacted or of another caller', async () => {
  expect([made.secret.status, made.saved.status]).toEqual(['succeeded', 'succeeded']);
  await checkCases();
});

test('an approver finds only what their rights let them see', async () => {
  service.reload({ ...SETTINGS, rights: [{ roles: ['post'], can: ['see'], match: { server: 'mail' } }] });
  expect(await found({ q: 'ch_71' }, { ...approver, roles: ['post'] })).toEqual(['granted']);
  service.reload(SETTINGS);
});

test('a period includes both of its ends', async () => {
  const at = (name) => new Date(made[name].createdAt).toISOString();
  expect(await found({ since: at('asked'), until: at('denied') })).toEqual(['denied', 'read', 'asked']);
  expect(await found({ since: '1h', until: at('granted').slice(0, 10) })).toHaveLength(8);
  expect(await found({ until: '1h' })).toEqual([]);
  expect(await found({ since: '2999-01-01' })).toEqual([]);
  for (const since of ['yesterday', '2026-02-30', '2026-03-01T09:00'])
    expect(await service.gate.list(approver, { since })).toMatchObject({ code: 'invalid_request' });
});

test('the text index finds the same among older requests', async () => {
  await bury();
  await checkCases();
});

test('of many requests, the first page has what the index finds, and the cursor leads to the rest', async () => {
  const { value } = await service.gate.list(approver, { q: 'ch_82' });
  expect(value.items).toMatchObject([{ id: made.asked.id }]);
  made.inside = await service.call('look', { charge: 'batch_71' });
  made.start = await service.call('look', { charge: 'ch_711' });
  expect(await found({ q: 'ch_71' })).toEqual(['start', ...ON_CHARGE, 'inside']);
  expect(await found({ q: 'ch_71', limit: 5 })).toEqual(['start', ...ON_CHARGE, 'inside']);
  expect(await found({ q: 'ch_71', cursor: STRICTLY_NEWEST_FIRST })).toEqual([
    'start',
    'inside',
    ...ON_CHARGE,
  ]);
  expect(await service.gate.list(approver, { cursor: 'words-' })).toMatchObject({ code: 'invalid_request' });
});

test('retention takes the values out of the index, and out of the file', async () => {
  for await (const _erased of rig.ledger.erasePayloads(Date.now() + 1000));
  for (const [filter] of CASES.filter(([{ q, target }]) => q ?? target))
    expect([filter, await found(filter)]).toEqual([filter, []]);
  expect(await found({ approver: 'dev-2' })).toEqual(['asked']);
  expect(await found({ q: 'other-bot' })).toEqual(['other']);
  if (ledgerIsPostgres) return;
  // The index leaves out the letters that a word shares with the one before it.
  const traces = () => readFileSync(rig.place, 'latin1').match(/yback|notes|oday/g);
  await rig.restart(() => expect(traces()).toBeNull());
});
