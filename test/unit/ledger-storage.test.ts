import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { parseJson, stringifyJson } from '../../src/core/json.js';
import { packReceipt, unpackReceipt, unpackRecord } from '../../src/ledger/database/packing.js';
import { ledgerIsPostgres } from '../support/gateway.js';
import { MINUTE, OUTCOMES, startLedgers } from '../support/ledger-rig.js';
import { query } from '../support/postgres.mjs';

let ledgers, rig;
beforeAll(async () => (ledgers = await startLedgers()));
beforeEach(async () => (rig = await ledgers.fresh()));
afterEach(() => ledgers.closeAll());
afterAll(() => ledgers.stop());

const randomText = (chars = 20_000) => randomBytes(chars / 2).toString('hex');

async function rows(text) {
  if (ledgerIsPostgres) return query(rig.place, text);
  const database = new Database(rig.place);
  try {
    return database.prepare(text).all();
  } finally {
    database.close();
  }
}
const blobs = () => rows('select data from blobs');
const argsOf = async ({ id }) => (await rig.ledger.loadPayload(id)).sent?.args;

async function erase(ledger = rig.ledger, cutoff = rig.clock.now + MINUTE) {
  let erased = 0;
  for await (const count of ledger.erasePayloads(cutoff)) erased += count;
  return erased;
}

test.each([
  ['strings about the limit', () => ({ a: 'a'.repeat(2045), b: 'b'.repeat(2046), c: 'c'.repeat(2047) })],
  ['escapes and a false reference', () => ({ text: `\u0001${'0'.repeat(64)}\u0000"é😀$&\n\\`.repeat(99) })],
  ['a long key', () => ({ [randomText()]: 1 })],
  ['many long strings', () => ({ all: Array.from({ length: 40 }, () => randomText(3000)) })],
  ['a long string among many short', () => ({ text: randomText(), all: Array(3000).fill('x') })],
  ['a megabyte', () => ({ text: randomText(1_000_000) })],
  ['exact numbers', () => parseJson(`{"all":[${Array(200).fill('1.0,12345678901234567890').join()}]}`)],
])('a payload with %s is read as it was written, and erased whole', async (_name, make) => {
  const args = make();
  const record = await rig.run(args);
  const { items } = await rig.ledger.listRequests({ limit: 1 });
  const past = (await rig.ledger.pastRequests({}).next()).value;
  for (const read of [await argsOf(record), items[0].payload.sent.args, past.payload.sent.args])
    expect(stringifyJson(read)).toBe(stringifyJson(args));
  expect(await rows('select part from payloads where length(json) > 2048')).toEqual([]);
  await erase();
  expect([await blobs(), await rows('select * from blob_uses')]).toEqual([[], []]);
});

test('a text is stored once, compressed, and goes with its last user', async () => {
  const text = 'a line of a file\n'.repeat(6000);
  const done = await rig.run({ path: 'a', text });
  const lost = await rig.run({ path: 'b', edits: [{ text }] }, { agent: 'other', outcome: OUTCOMES.lost });
  const stored = await blobs();
  expect(stored.map(({ data }) => data.length < 1000)).toEqual([true]);

  expect(await erase()).toBe(1);
  expect([await argsOf(done), (await argsOf(lost)).edits]).toEqual([undefined, [{ text }]]);
  await rig.ledger.settle(lost, { executed: 'yes', by: { type: 'person', by: 'dev-1' } });
  expect(await erase()).toBe(1);
  expect(await blobs()).toEqual([]);
  if (ledgerIsPostgres) return;
  await rig.restart(() => expect(readFileSync(rig.place).includes(stored[0].data)).toBe(false));
});

test('retention that was cut short after a batch deletes its blobs at the next run', async () => {
  await rig.run({ text: randomText() });
  await rig.ledger.erasePayloads(rig.clock.now + MINUTE).next();
  expect(await blobs()).toHaveLength(1);
  await erase();
  expect(await blobs()).toEqual([]);
});

test('a call that takes up a blob keeps it, though another node erases its last user at that moment', async () => {
  const other = ledgerIsPostgres ? await rig.reopen() : rig.ledger;
  // Holds the window open between finding the blob and committing its use.
  if (ledgerIsPostgres) {
    await rig.sql(`create function linger() returns trigger language plpgsql as
      $$ begin perform pg_sleep(0.2); return new; end $$;
      create trigger linger before insert on blob_uses for each row execute function linger()`);
  }
  const text = randomText();
  await rig.run({ path: 'old', text });
  const [{ record }, erased] = await Promise.all([rig.submit({ path: 'new', text }), erase(other)]);
  if (other !== rig.ledger) await other.close();
  expect([erased, (await argsOf(record)).text]).toEqual([1, text]);
});

test('a blob that is gone is an error, never a payload with a hole', async () => {
  const record = await rig.run({ text: randomText() });
  await rig.sql('delete from blobs');
  await expect(argsOf(record)).rejects.toThrow(`Part of request ${record.id} is missing`);
});

test('a restored copy has its blobs', async () => {
  const text = randomText();
  const record = await rig.run({ text });
  rig = await rig.putBack(await rig.copy());
  expect(await argsOf(record)).toEqual({ text });
});

test('what was packed stays readable', () => {
  const envelope = {
    payloadType: 'a',
    payload: btoa('{"a":"\n\xff"}'),
    signatures: [{ keyid: 'k', sig: 's' }],
  };
  expect(JSON.stringify(unpackReceipt(packReceipt(envelope)))).toBe(JSON.stringify(envelope));
  // Each names its dictionary by a checksum, so these fail after any change to one.
  expect(unpackRecord(Buffer.from('WKRLIaI3g+a9RKVaABBoAuk=', 'base64'))).toBe('{"id":"a"}');
  expect(unpackReceipt(Buffer.from('WKTq7QS+w0i2RKbNbHjiLIamzUQlKyWu/0q1AF5qGjQ=', 'base64'))).toEqual(
    envelope,
  );
});
