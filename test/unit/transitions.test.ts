import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { STATUSES } from '../../src/core/request.js';
import { assertTransition, TRANSITIONS } from '../../src/core/transitions.js';
import { OUTCOMES, startLedgers } from '../support/ledger-rig.js';

// A row is where a request comes from, and a column where it goes.
const TABLE = `
           received pending approved executing succeeded failed ambiguous denied rejected expired stale withdrawn
new        x        .       x        .         x         x      .         x      .        x       .     .
received   x        x       x        .         .         x      x         x      .        x       x     x
pending    .        x       x        .         .         x      x         x      x        x       .     x
approved   .        .       x        x         .         x      x         x      .        x       x     x
executing  .        .       .        x         x         x      x         .      .        .       .     .
succeeded  .        .       .        .         x         x      .         .      .        .       .     .
failed     .        .       .        .         x         x      .         .      .        .       .     .
ambiguous  .        .       .        .         x         x      x         .      .        .       .     .
denied     .        .       .        .         .         .      .         x      .        .       .     .
rejected   .        .       .        .         .         .      .         .      x        .       .     .
expired    .        .       .        .         .         .      .         .      .        x       .     .
stale      .        .       .        .         .         .      .         .      .        .       x     .
withdrawn  .        .       .        .         .         .      .         .      .        .       .     x`;
const [columns, ...rows] = TABLE.trim()
  .split('\n')
  .map((line) => line.trim().split(/ +/));

function isAllowed(from, to) {
  try {
    assertTransition(from === 'new' ? undefined : { status: from }, { id: 'r', status: to });
    return true;
  } catch {
    return false;
  }
}

test('the table has every status', () => {
  expect(columns).toEqual(STATUSES);
  expect(rows.map(([from]) => from)).toEqual(['new', ...STATUSES]);
});

test.each(rows)('from %s', (from, ...marks) => {
  expect(columns.map((to) => (isAllowed(from, to) ? 'x' : '.'))).toEqual(marks);
});

describe('docs/architecture.md', () => {
  const root = new URL('../../', import.meta.url);
  const page = readFileSync(new URL('docs/architecture.md', root), 'utf8');

  test('draws this table', () => {
    const drawn = [...page.matchAll(/^(\w+) +─▶ (.*)$/gm)].flatMap(([, from, all]) =>
      all.split(' | ').map((to) => `${from} ${to}`),
    );
    const allowed = Object.entries(TRANSITIONS).flatMap(([from, all]) => all.map((to) => `${from} ${to}`));
    expect(drawn.sort()).toEqual(allowed.sort());
  });

  test('names only files that exist', () => {
    const named = [...page.matchAll(/`((?:src|workers|workflows|test)\/[\w/.-]+)`/g)].map(([, path]) => path);
    expect(named.length).toBeGreaterThan(20);
    expect(named.filter((path) => !existsSync(new URL(path, root)))).toEqual([]);
  });
});

describe('in the ledger', () => {
  let ledgers, rig;
  beforeAll(async () => {
    ledgers = await startLedgers();
    rig = await ledgers.fresh();
  });
  afterAll(() => ledgers.stop());

  test.each([
    ['an ended call is not approved again', { status: 'approved' }, /cannot go from failed to approved/],
    ['a claim is never dropped', { claim: undefined }, /cannot lose its claim/],
    ['a claim is never replaced', { claim: { at: 1, sendBy: 2 } }, /claimed twice/],
  ])('%s', async (name, change, message) => {
    const ended = await rig.run({ name }, { outcome: OUTCOMES.error });
    await expect(rig.ledger.update(ended, (record) => ({ ...record, ...change }))).rejects.toThrow(message);
    expect(await rig.ledger.loadRecord(ended.id)).toEqual(ended);
  });

  test("a commit wakes the run, unless it is that run's own step", async () => {
    const wakes = [];
    rig.ledger.feed.wakes.on(({ record, isNew }) => wakes.push([record.status, isNew]));
    const record = await rig.run({ amount: 1 }, { decision: 'pending', outcome: OUTCOMES.lost });
    await rig.submit({ amount: 1 });
    await rig.reply(record, OUTCOMES.succeeded);
    expect(wakes).toEqual([
      ['received', true],
      ['approved', false],
      ['succeeded', false],
    ]);
  });
});
