// `reads: direct` on SQLite: one row holds the read and its receipt at the answer, and is filed afterwards.
import Database from 'better-sqlite3';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { parseJson, stringifyJson } from '../../src/core/json.js';
import { trustKeys, verifyCheckpoint, verifyReceipt } from '../../src/receipts/signatures.js';
import { appendLeaf, rootHash } from '../../src/receipts/merkle.js';
import { interceptCommits } from '../support/commits.mjs';
import { eventually, ledgerIsPostgres } from '../support/gateway.js';
import { signer, startLedgers } from '../support/ledger-rig.js';
import { serverNamed, startService } from '../support/service-rig.js';

const SETTINGS = {
  servers: [serverNamed('pay', { reads: 'direct' }), serverNamed('mail', { reads: 'fast' })],
  policies: [{ id: 'all', match: {}, effect: 'allow' }],
};
const REFUSE_ODD =
  "create trigger picky before insert on requests when new.session_name = 'odd' begin select raise(abort, 'no'); end";
const keys = trustKeys([signer.publicKey().pem]);

let ledgers, mendCommits;
beforeAll(async () => (ledgers = await startLedgers()));
afterEach(() => mendCommits?.());
afterAll(() => ledgers.stop());

async function start() {
  const rig = await ledgers.fresh({}, Date.now);
  await rig.ledger.join();
  const service = startService(rig.ledger, SETTINGS);
  const [agent, approver] = await Promise.all([service.as('ci-bot'), service.as('dev-1')]);
  async function read(more = {}) {
    const answer = await service.gate.submit(agent, { server: 'pay', tool: 'look', args: {}, ...more });
    return answer.value.request.id;
  }
  /** As another program sees the file. */
  function column(query) {
    const database = new Database(rig.place, { readonly: true });
    const values = database.prepare(query).pluck().all();
    database.close();
    return values;
  }
  const unfiled = () => column('select request_id from unfiled_reads');
  const filed = () => column('select id from requests order by seq');
  return { ...rig, ...service, agent, approver, read, column, unfiled, filed };
}

/** The request ids in the log, once each receipt has shown its own place and the root has been worked out again. */
async function verifiedLog({ log }) {
  const receipts = (await log.entries(0, 100)).map((envelope) => verifyReceipt(envelope, keys).value);
  expect(receipts.map(({ predicate }) => predicate.log_index)).toEqual([...receipts.keys()]);
  const subtrees = [];
  const node = async (level, index) => subtrees[(index + 1) * 2 ** level - 1][level];
  for (const [index, { leaf }] of receipts.entries()) subtrees.push(await appendLeaf(index, leaf, node));
  expect(verifyCheckpoint(await log.checkpoint(), keys).value.root).toEqual(
    await rootHash(receipts.length, node),
  );
  return receipts.map(({ predicate }) => predicate.request_id);
}

(ledgerIsPostgres ? describe.skip : describe)('a direct read', () => {
  test('is committed with its receipt at the answer, and filed with nobody asking', async () => {
    const world = await start();
    const id = await world.read();
    const [envelope] = world
      .column('select envelope_json from unfiled_reads')
      .map((text) => JSON.parse(text));
    expect(verifyReceipt(envelope, keys).value.predicate).toMatchObject({ request_id: id, log_index: 0 });

    await eventually(() => world.filed().length > 0);
    expect([world.filed(), world.unfiled()]).toEqual([[id], []]);
    expect(await world.ledger.log.receiptsOf(id)).toEqual([envelope]);
    expect((await world.ledger.loadRecord(id)).receipt).toBe(0);
  });

  test.each([
    ['its status', async (w, id) => (await w.gate.status(w.agent, id)).value.request.id],
    ['a search', async (w) => (await w.gate.list(w.approver, { q: 'ch_42' })).value.items[0].id],
    ['the log', async (w) => (await verifiedLog(w.ledger))[0]],
  ])('is found by whoever asks for %s straight after the answer', async (_, find) => {
    const world = await start();
    const id = await world.read({ args: { charge: 'ch_42' } });
    expect(world.unfiled()).toEqual([id]);
    expect(await find(world, id)).toBe(id);
  });

  test('keeps its numbers as they were written', async () => {
    const world = await start();
    const text = '{"big":12345678901234567890,"price":1.50}';
    const id = await world.read({ args: parseJson(text) });
    await world.ledger.flushReads();
    expect(stringifyJson((await world.ledger.loadPayload(id)).sent.args)).toBe(text);
  });

  test('keeps its place in the log among fast reads, writes and the endings of another process', async () => {
    const world = await start();
    const other = await world.reopen();
    const elsewhere = startService(other, SETTINGS);
    const ids = [
      await world.read(),
      await world.read({ server: 'mail' }),
      await world.read(),
      (await elsewhere.call('refund', { n: 1 })).id,
      ...(await Promise.all([world.read(), world.read()])),
      (await world.call('refund', { n: 2 })).id,
    ];
    await other.close();
    expect(await verifiedLog(world.ledger)).toEqual(ids);
    expect(world.filed().toSorted()).toEqual(ids.toSorted());
  });

  test('is filed once when another process starts just then', async () => {
    const world = await start();
    const other = await world.reopen();
    const id = await world.read();
    await other.join().finally(() => other.close());
    await world.ledger.flushReads();
    expect([world.filed(), await verifiedLog(world.ledger)]).toEqual([[id], [id]]);
  });

  test('is not answered if its commit fails, and is filed if that commit went through after all', async () => {
    const world = await start();
    await world.gate.listTools(world.agent, 'pay');
    mendCommits = interceptCommits((commit) => commit().then(() => Promise.reject(new Error('Lost'))));
    await expect(world.read()).rejects.toThrow('Lost');
    mendCommits();
    await eventually(() => world.filed().length > 0);
    expect(await verifiedLog(world.ledger)).toEqual(world.filed());
  });

  test('that cannot be filed keeps its receipt, holds up nothing else, and is filed once it can be', async () => {
    const world = await start();
    await world.sql(REFUSE_ODD);
    const [odd, plain] = [await world.read({ sessionName: 'odd' }), await world.read()];
    await expect(world.gate.status(world.agent, odd)).rejects.toThrow('not filed yet');
    const [later, write] = [await world.read(), (await world.call('refund', {})).id];
    expect([world.unfiled(), world.filed()]).toEqual([[odd], [plain, later, write]]);
    expect(await verifiedLog(world.ledger)).toEqual([odd, plain, later, write]);

    await world.sql('drop trigger picky');
    await eventually(() => world.unfiled().length === 0);
    expect((await world.gate.status(world.agent, odd)).value.request.status).toBe('succeeded');
  });

  test('that cannot be filed is in the log with no other ending after it', async () => {
    const world = await start();
    await world.sql(REFUSE_ODD);
    const odd = await world.read({ sessionName: 'odd' });
    expect(await verifiedLog(world.ledger)).toEqual([odd]);
  });

  test('is not tried row by row on a ledger that takes nothing', async () => {
    const world = await start();
    await Promise.all(Array.from({ length: 10 }, () => world.read()));
    let commits = 0;
    const refusal = () => Object.assign(new Error(`Refused ${++commits}`), { code: 'SQLITE_FULL' });
    mendCommits = interceptCommits(() => Promise.reject(refusal()));
    await world.ledger.flushReads();
    expect([commits, world.unfiled().length]).toEqual([2, 10]);
  });

  test('in a backup has its receipt in the log, and is not called unknown, before any gateway starts', async () => {
    const world = await start();
    const id = await world.read();
    const backup = `${world.place}.backup`;
    new Database(world.place).exec(`vacuum into '${backup}'`).close();
    const { ledger } = await ledgers.fresh({ ledger: backup }, Date.now);
    await expect(ledger.loadRecord(id)).rejects.toThrow('not filed yet');
    expect((await ledger.planRecovery()).now.size).toBe(1);
    expect(await verifiedLog(ledger)).toEqual([id]);
  });

  test('is filed when the ledger closes', async () => {
    const world = await start();
    const id = await world.read();
    await world.restart(() => expect([world.filed(), world.unfiled()]).toEqual([[id], []]));
  });
});
