import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { dueAt } from '../../src/core/schedule.js';
import { openLedger } from '../../src/ledger/ledger.js';
import { eventually, ledgerIsPostgres } from '../support/gateway.js';
import { MINUTE, OUTCOMES, SEND_BY_MS, startLedgers } from '../support/ledger-rig.js';
import { query } from '../support/postgres.mjs';

let ledgers, rig;
beforeAll(async () => (ledgers = await startLedgers()));
beforeEach(async () => (rig = await ledgers.fresh()));
afterEach(() => ledgers.closeAll());
afterAll(() => ledgers.stop());

const A = { charge: 'a' };
const B = { charge: 'b' };
const how = async (args, options) => (await rig.submit(args, options)).how;

async function sql(text) {
  if (ledgerIsPostgres) return query(rig.config.ledger, text);
  const database = new Database(join(rig.config.state, 'ledger.db'));
  try {
    const statement = database.prepare(text);
    return statement.reader ? statement.all() : statement.run();
  } finally {
    database.close();
  }
}

describe('an identical call', () => {
  test.each([
    ['succeeded', 'once', 'stored'],
    ['succeeded', 'idempotent', 'new'],
    ['lost', 'once', 'unknown'],
    ['lost', 'idempotent', 'new'],
    ['error', 'once', 'new'],
    ['notSent', 'once', 'new'],
    ['succeeded', 'read', 'new'],
  ])('after %s, for the kind %s, is %s', async (outcome, kind, expected) => {
    await rig.run(A, { kind, outcome: OUTCOMES[outcome] });
    expect(await how(A, { kind })).toBe(expected);
  });

  test('runs again once its window has passed, unless its outcome is unknown', async () => {
    await rig.run(A, { window: MINUTE });
    await rig.run(B, { window: MINUTE, outcome: OUTCOMES.lost });
    expect(await how(A, { window: MINUTE })).toBe('stored');
    rig.clock.now += MINUTE;
    expect([await how(A, { window: MINUTE }), await how(B, { window: MINUTE })]).toEqual(['new', 'unknown']);
  });

  test('under until_next_write runs again after a write to its target, not to another', async () => {
    const options = { window: 'until_next_write', targets: ['repo'] };
    await rig.run(A, options);
    await rig.run(B, { targets: ['elsewhere'] });
    expect(await how(A, options)).toBe('stored');
    await rig.run({ charge: 'c' }, options);
    expect(await how(A, options)).toBe('new');
  });

  test('needs approval after an error that may have had an effect', async () => {
    await rig.run(A, { outcome: OUTCOMES.error });
    expect((await rig.judge((await rig.submit(A)).record)).status).toBe('pending');
  });

  test('is not let past a rejection or an unknown outcome by a new key, even among many keys', async () => {
    const crowd = [];
    for (let key = 0; key < 110; key++) crowd.push((await rig.submit(A, { key: `k${key}` })).record);
    await rig.judge(crowd[0], { decision: 'pending' });
    await rig.vote(crowd[0], 'reject');
    expect([await how(A, { key: 'new' }), await how(A, { key: 'k1' })]).toEqual(['rejected', 'attached']);
    await rig.run(B, { outcome: OUTCOMES.lost });
    expect(await how(B, { key: 'other' })).toBe('unknown');
  });

  test("with the caller's key is stored for ever, and the key fits no other call", async () => {
    await rig.run(A, { key: 'k', kind: 'idempotent', window: 0 });
    rig.clock.now += 1e6 * MINUTE;
    expect(await how(A, { key: 'k', kind: 'idempotent', window: 0 })).toBe('stored');
    expect(await rig.submit(B, { key: 'k' })).toMatchObject({ code: 'idempotency_key_reused' });
    expect(await how(B, { key: 'k', agent: 'ops-bot' })).toBe('new');
  });
});

describe('a repeat', () => {
  test.each([{}, { key: 'k' }])(
    'of a call that never ran is joined by that call, and then answers it (%j)',
    async (options) => {
      const failed = await rig.run(A, { ...options, outcome: OUTCOMES.notSent });
      const { record } = await rig.submit(A, { repeats: failed.id });
      expect(await rig.submit(A, options)).toMatchObject({ how: 'attached', record: { id: record.id } });
      await rig.judge(record);
      await rig.vote(record);
      await rig.claim(record);
      await rig.reply(record, OUTCOMES.succeeded);
      await rig.ledger.update(record, (ended) => ({ ...ended, uncollected: false }));
      expect(await rig.submit(A, options)).toMatchObject({ how: 'stored', record: { id: record.id } });
    },
  );

  test.each([
    ['lost', 'unknown'],
    ['succeeded', 'stored'],
  ])(
    'that is rejected leaves a call that %s answered as %s, and is not asked again',
    async (outcome, expected) => {
      const first = await rig.run(A, { outcome: OUTCOMES[outcome] });
      const { record } = await rig.submit(A, { repeats: first.id });
      await rig.judge(record);
      await rig.vote(record, 'reject');
      expect([await how(A), await how(A, { repeats: first.id })]).toEqual([expected, 'rejected']);
    },
  );
});

test('an allowed write whose caller was told to wait does not land on top of a newer one', async () => {
  const options = { kind: 'idempotent', targets: ['file'] };
  const { record } = await rig.submit(A, options);
  await rig.ledger.update(record, (open) => ({ ...open, uncollected: true }));
  await rig.run(B, options);
  expect((await rig.judge(record)).status).toBe('withdrawn');
});

test('two ledgers on one database let exactly one of many claims win', async () => {
  const { record } = await rig.submit(A);
  await rig.judge(record);
  // SQLite waits for a lock by blocking, so two connections can take turns only across processes.
  const other = ledgerIsPostgres ? await rig.reopen() : rig.ledger;
  const bid = { sendWithinMs: SEND_BY_MS, charges: [], mask: String };
  const claims = await Promise.all(
    Array.from({ length: 20 }, (_, index) => [rig.ledger, other][index % 2].claim(record, bid)),
  );
  if (other !== rig.ledger) await other.close();
  expect(claims.filter(({ won }) => won)).toHaveLength(1);
});

test('a newer idempotent write withdraws the pending one on its target, whichever is judged first', async () => {
  const options = { kind: 'idempotent', targets: ['file'] };
  const [first, second, third] = [
    await rig.submit(A, options),
    await rig.submit(B, options),
    await rig.submit({}, options),
  ];
  await rig.judge(first.record, { decision: 'pending' });
  await rig.judge(third.record, { decision: 'pending' });
  await rig.judge(second.record, { decision: 'pending' });
  const statuses = await Promise.all(
    [first, second, third].map(async ({ record }) => (await rig.ledger.loadRecord(record.id)).status),
  );
  expect(statuses).toEqual(['withdrawn', 'withdrawn', 'pending']);
});

test("one agent's burst neither fails nor keeps another agent waiting for its end", async () => {
  const order = [];
  const submit = (args, agent) =>
    rig.submit(args, { agent }).then(({ how }) => order.push(`${agent} ${how}`));
  // A transaction takes on writes for a set time, in which a quick machine could do the whole burst.
  let ms = performance.now();
  const slowClock = jest.spyOn(performance, 'now').mockImplementation(() => (ms += 2));
  const burst = Array.from({ length: 60 }, (_, n) => submit({ n }, 'ci-bot'));
  await Promise.all([...burst, submit(A, 'ops-bot')]).finally(() => slowClock.mockRestore());
  expect(order.filter((each) => each === 'ci-bot new')).toHaveLength(60);
  expect(order.indexOf('ops-bot new')).toBeLessThan(40);
});

test('a paused write looks again ever less often, and goes at once on resume', async () => {
  const record = await rig.judge((await rig.submit(A)).record, { expiresMs: 60 * MINUTE });
  await rig.ledger.setPaused(true, 'dev-1');
  const waits = [];
  for (let look = 0; look < 7; look++) {
    const { heldUntil } = (await rig.claim(record)).record;
    waits.push(Math.round((heldUntil - rig.clock.now) / MINUTE));
    rig.clock.now = heldUntil;
  }
  expect(waits).toEqual([1, 1, 2, 4, 8, 15, 15]);
  const woken = [];
  rig.ledger.feed.wakes.on(({ record }) => woken.push(record));
  await rig.ledger.setPaused(false, 'dev-1');
  const [released] = woken;
  expect(dueAt(released)).toBeLessThan(rig.clock.now);
});

test('open requests are limited on both sides of the line', async () => {
  const { record } = await rig.submit(A, { openMax: 2 });
  expect(await how(B, { openMax: 2 })).toBe('new');
  expect(await rig.submit({}, { openMax: 2 })).toMatchObject({ code: 'too_many_open' });
  await rig.ledger.withdraw(record, 'ci-bot');
  expect(await how({}, { openMax: 2 })).toBe('new');
});

test('a budget slides, is given back when nothing ran, and is taken again by a late reply', async () => {
  const charges = (amount) => [{ budget: 'b', each: '', amount, limit: '0.3', perMs: MINUTE, over: 'deny' }];
  const used = async () =>
    (await rig.ledger.budgetViews(rig.clock.now, [{ id: 'b', limit: 0.3, per: MINUTE }]))[0].used;
  await rig.run(A, { charges: charges('0.1') });
  const lost = await rig.run(B, { charges: charges('0.2'), outcome: OUTCOMES.lost });
  expect([lost.status, await used()]).toEqual(['ambiguous', '0.3']);
  expect((await rig.run({}, { charges: charges('0.001') })).status).toBe('denied');

  rig.clock.now += SEND_BY_MS + 1;
  await rig.ledger.settle(lost, { executed: 'no', by: { type: 'probe' } });
  expect(await used()).toBe('0.1');
  await rig.reply(lost, OUTCOMES.succeeded);
  expect(await used()).toBe('0.3');
  rig.clock.now += MINUTE;
  expect((await rig.run({}, { charges: charges('0.3') })).status).toBe('succeeded');
});

test('retention erases settled payloads only, and duplicates are still known', async () => {
  const done = await rig.run(A);
  const lost = await rig.run(B, { outcome: OUTCOMES.lost });
  for await (const erased of rig.ledger.erasePayloads(rig.clock.now + MINUTE)) expect(erased).toBe(1);
  expect(await rig.ledger.loadRequest(done.id)).toMatchObject({ summary: null });
  expect(await rig.ledger.loadPayload(done.id)).toEqual({});
  expect((await rig.ledger.loadPayload(lost.id)).sent).toEqual({ args: B });
  expect(await how(A)).toBe('stored');
});

test('lists page, filter and search, with wildcards as plain text', async () => {
  const ids = [];
  for (const charge of ['a', 'b', 'c']) ids.unshift((await rig.run({ charge })).id);
  const list = async (listing) => {
    const { items, next } = await rig.ledger.listRequests({ limit: 2, ...listing });
    return { ids: items.map(({ record }) => record.id), next };
  };
  const page = await list({ status: 'succeeded', agent: 'ci-bot' });
  expect(page.ids).toEqual(ids.slice(0, 2));
  expect(await list({ before: Number(page.next) })).toEqual({ ids: ids.slice(2), next: null });
  expect((await list({ q: 'REFUND' })).ids).toHaveLength(2);
  expect((await list({ q: ids[2] })).ids).toEqual([ids[2]]);
  expect([(await list({ q: '%' })).ids, (await list({ unknown: true })).ids]).toEqual([[], []]);
});

test("ctrl's queries work", async () => {
  const { id } = await rig.run(A);
  expect(
    await sql('select id, server, tool, status, risk_score from requests order by created_at desc'),
  ).toEqual([{ id, server: 'pay', tool: 'refund', status: 'succeeded', risk_score: 0 }]);
  expect(await sql('select request_id, decision, matched_policy_id from decisions')).toEqual([
    { request_id: id, decision: 'allow', matched_policy_id: 'test' },
  ]);
  expect((await sql('select type from events order by id')).map(({ type }) => type)).toEqual([
    'request.created',
    'decision.made',
    'proxy.forwarding',
    'request.succeeded',
  ]);
});

test.each(['events', 'receipts'])('the database refuses to change %s', async (table) => {
  await rig.run(A);
  const wipe = ledgerIsPostgres
    ? `truncate ${table}`
    : `insert or replace into ${table} select * from ${table}`;
  for (const statement of [`update ${table} set request_id = 'x'`, `delete from ${table}`, wipe]) {
    await expect(sql(statement)).rejects.toMatchObject({ message: `${table} is append-only` });
  }
});

test('a ledger from a newer release is not opened', async () => {
  await sql("update meta set value = '999' where name = 'version'");
  await expect(rig.reopen()).rejects.toThrow(/format 999, from a newer Countersign/);
});

test('a ledger is not migrated while a node runs on it', async () => {
  await rig.ledger.join();
  await sql("update meta set value = '2' where name = 'version'");
  await eventually(() => expect(rig.reopen()).rejects.toThrow(/older Countersign are still running on it/), {
    timeoutMs: 10_000,
  });
});

test('an unreachable database is named without its password', async () => {
  const opening = openLedger({
    config: { state: rig.config.state, ledger: 'postgres://gate:hunter2@127.0.0.1:1/ledger' },
  });
  await expect(opening).rejects.toThrow(
    /^Cannot open the ledger at postgres:\/\/127\.0\.0\.1:1\/ledger: .*ECONNREFUSED/,
  );
});
