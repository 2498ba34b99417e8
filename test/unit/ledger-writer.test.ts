import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { ledgerIsPostgres } from '../support/gateway.js';
import { startLedgers, stepsOn } from '../support/ledger-rig.js';

let ledgers, rig, announced;
beforeAll(async () => (ledgers = await startLedgers()));
beforeEach(async () => {
  rig = await ledgers.fresh();
  announced = [];
  rig.ledger.feed.changes.on(({ id }) => announced.push(id));
});
afterEach(() => ledgers.closeAll());
afterAll(() => ledgers.stop());

const CHARGES = ['a', 'b', 'poison', 'c', 'd'];
const stored = async () => (await rig.ledger.listRequests({ limit: 50 })).items.length;

test('writes that wait together share a commit, and none is announced before it', async () => {
  const { record } = await rig.submit({ charge: 'a' });
  let shared = 0;
  // A transaction that has taken long takes on no more, so not every pair need share one.
  for (let pair = 0; pair < 10; pair++) {
    announced.length = 0;
    const share = (name) =>
      rig.ledger.update(record, (found) => {
        if (name === 'second' && announced.length === 0) shared++;
        return { ...found, sharedWith: [...found.sharedWith, name] };
      });
    await Promise.all([share('first'), share('second')]);
    expect(announced).toHaveLength(2);
  }
  expect(shared).toBeGreaterThan(0);
  expect((await rig.ledger.loadRecord(record.id)).sharedWith.join()).toBe(
    Array(10).fill('first,second').join(),
  );
});

(ledgerIsPostgres ? test : test.skip)('two nodes that change one request lose no change', async () => {
  const { record } = await rig.submit({ charge: 'a' });
  const other = await rig.reopen();
  const names = Array.from({ length: 60 }, (_, index) => `grant-${index}`);
  async function shareInTurn(ledger, own) {
    for (const name of own)
      await ledger.update(record, (found) => ({ ...found, sharedWith: [...found.sharedWith, name] }));
  }
  await Promise.all([
    shareInTurn(rig.ledger, names.slice(0, 30)),
    shareInTurn(other, names.slice(30)),
  ]).finally(() => other.close());
  expect((await rig.ledger.loadRecord(record.id)).sharedWith.toSorted()).toEqual(names.toSorted());
});

test('a write that throws fails alone, and the others happen once', async () => {
  const { record } = await rig.submit({ charge: 'first' });
  const fail = () => rig.ledger.update(record, () => JSON.parse('{'));
  const results = await Promise.allSettled(
    CHARGES.map((charge) => (charge === 'poison' ? fail() : rig.submit({ charge }))),
  );
  expect(results.map(({ value, reason }) => value?.how ?? reason.name)).toEqual([
    'new',
    'new',
    'SyntaxError',
    'new',
    'new',
  ]);
  expect(announced).toHaveLength(5);
  expect(await stored()).toBe(5);
});

test.each([
  ['in the middle', CHARGES],
  ['last', ['a', 'b', 'c', 'd', 'poison']],
])('a write that the database refuses, %s, fails alone and leaves nothing', async (_place, charges) => {
  await rig.sql(
    ledgerIsPostgres
      ? "alter table payloads add constraint no_poison check (json not like '%poison%')"
      : `create trigger no_poison before insert on payloads when new.json like '%poison%'
          begin select raise(abort, 'no_poison'); end`,
  );
  const results = await Promise.allSettled(charges.map((charge) => rig.submit({ charge })));
  expect(results.map(({ value, reason }) => value?.how ?? reason.message)).toEqual(
    charges.map((charge) => (charge === 'poison' ? expect.stringContaining('no_poison') : 'new')),
  );
  expect(announced).toEqual(results.flatMap(({ value }) => value?.record.id ?? []));
  expect(await stored()).toBe(4);
});

test('a verdict that withdraws an older write leaves the claim to a transaction of its own', async () => {
  const terms = { sendWithinMs: 5000, charges: [], mask: String };
  const recordVerdict = (...verdict) => rig.ledger.recordVerdictAndClaim(...verdict, terms);
  const steps = stepsOn({ ...rig.ledger, recordVerdict }, rig.clock);
  const write = async (text, decision) => {
    const { record } = await steps.submit({ text }, { kind: 'idempotent', targets: ['a'] });
    return steps.judge(record, { decision });
  };
  const older = await write('old', 'pending');
  const newer = await write('new', 'allow');
  expect((await rig.ledger.loadRecord(older.record.id)).status).toBe('withdrawn');
  expect([newer.won, (await steps.claim(newer.record)).won]).toEqual([false, true]);
  expect((await write('newest', 'allow')).won).toBe(true);
});

(ledgerIsPostgres ? test : test.skip)(
  'of claims that race a pause, none that is won comes after it',
  async () => {
    for (let round = 0; round < 5; round++) {
      const records = [];
      for (let charge = 0; charge < 20; charge++)
        records.push(await rig.judge((await rig.submit({ round, charge })).record));
      const claims = records.map((record) => rig.claim(record));
      await Promise.all([rig.ledger.setPaused(true, 'dev-1'), ...claims]);
      const [{ type }] = await rig.sql(
        "select type from events where type in ('proxy.forwarding', 'gateway.paused') order by id desc limit 1",
      );
      expect(type).toBe('gateway.paused');
      await rig.ledger.setPaused(false, 'dev-1');
    }
  },
);

test('a claim shares its commit with the next write', async () => {
  let shared = 0;
  for (let pair = 0; pair < 10; pair++) {
    const record = await rig.judge((await rig.submit({ pair })).record);
    announced.length = 0;
    const next = (found) => (announced.length === 0 && shared++, found);
    await Promise.all([rig.claim(record), rig.ledger.update(record, next)]);
  }
  expect(shared).toBeGreaterThan(0);
});

test('a claim does not wait for the commit of a very large write behind it', async () => {
  for (let pair = 0; pair < 3; pair++) {
    const record = await rig.judge((await rig.submit({ pair })).record);
    const claiming = rig.claim(record);
    const storing = rig.submit({ text: `${pair}`.repeat(5_000_000) });
    expect((await claiming).won).toBe(true);
    await nextTurn();
    expect(announced.at(-1)).toBe(record.id);
    expect((await storing).how).toBe('new');
  }
});
