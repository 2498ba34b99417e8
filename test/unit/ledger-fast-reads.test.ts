// `reads: fast` on the real service and ledger. The ledger misbehaves at its driver's commit.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { interceptCommits } from '../support/commits.mjs';
import { eventually, ledgerIsPostgres } from '../support/gateway.js';
import { startLedgers } from '../support/ledger-rig.js';
import { serverNamed, startService } from '../support/service-rig.js';

const ALLOW = { id: 'all', match: {}, effect: 'allow' };
const FAST = { servers: [serverNamed('pay', { reads: 'fast' })], policies: [ALLOW] };

let ledgers, mendCommits;
beforeAll(async () => (ledgers = await startLedgers()));
afterEach(() => mendCommits?.());
afterAll(() => ledgers.stop());

const commitBy = (how) => (mendCommits = interceptCommits(how));
const refuseCommits = () => commitBy(() => Promise.reject(new Error('The disk is full')));

async function start(settings = {}) {
  const rig = await ledgers.fresh({}, Date.now);
  const service = startService(rig.ledger, { ...FAST, ...settings });
  const [agent, approver] = await Promise.all([service.as('ci-bot'), service.as('dev-1')]);
  await service.gate.listTools(agent, 'pay');
  /** The requests that have been committed, in order. */
  const recorded = new Set();
  rig.ledger.feed.changes.on(({ id }) => recorded.add(id));
  function isUnfiled(id) {
    if (ledgerIsPostgres) return false;
    const database = new Database(rig.place, { readonly: true });
    const row = database.prepare('select 1 from unfiled_reads where request_id = ?').get(id);
    database.close();
    return row !== undefined;
  }
  async function read(args = {}, who = agent) {
    const answer = await service.gate.submit(who, { server: 'pay', tool: 'look', args }, { waitMs: 0 });
    const { id, status } = answer.value.request;
    return { id, status, early: !recorded.has(id) && !isUnfiled(id) };
  }
  return { ...rig, ...service, agent, approver, recorded, read };
}

const predicateOf = ({ payload }) => JSON.parse(Buffer.from(payload, 'base64').toString()).predicate;

test('a read is answered first, and then recorded as a direct one is, with nobody asking', async () => {
  const world = await start();
  const fast = await world.read();
  expect(fast).toMatchObject({ status: 'succeeded', early: true });
  await eventually(() => world.recorded.has(fast.id));

  world.reload({ ...FAST, servers: [serverNamed('pay', { reads: 'direct' })] });
  const direct = await world.read();
  expect(direct.early).toBe(false);
  await world.ledger.flushReads();
  const traces = [fast, direct].map(async ({ id }) => ({
    events: (await world.ledger.eventsOf(id)).map(({ type }) => type),
    payload: await world.ledger.loadPayload(id),
    receipts: (await world.ledger.log.receiptsOf(id)).map((each) => Object.keys(predicateOf(each))),
  }));
  expect(await traces[0]).toEqual(await traces[1]);
});

test.each([
  ['its status', async (w, id) => (await w.gate.status(w.agent, id)).value.request.id],
  ['its receipt', async (w, id) => predicateOf((await w.gate.receipts(w.agent, id)).value[0]).request_id],
  ['the list', async (w) => (await w.gate.list(w.approver, {})).value.items[0].id],
  ['the log', async (w) => predicateOf((await w.gate.log.entries(w.approver, 0, 9)).value[0]).request_id],
  ['a checkpoint', async (w, id) => (await w.gate.log.checkpoint()).split('\n')[1] === '1' && id],
])('whoever asks for %s straight after the answer finds the read', async (_, find) => {
  const world = await start();
  const { id, early } = await world.read();
  expect([early, await find(world, id)]).toEqual([true, id]);
});

(ledgerIsPostgres ? test : test.skip)('so does whoever asks another node', async () => {
  const world = await start({ ledger: 'postgres://never-dialled' });
  const ledger = await world.reopen();
  const other = startService(ledger, { ...FAST, ledger: 'postgres://never-dialled' });
  const { id } = await world.read();
  const found = await other.gate.status(world.agent, id).finally(() => ledger.close());
  expect(found.value.request.id).toBe(id);
});

test('what an agent has read is on record before its next write is', async () => {
  const world = await start();
  const { id } = await world.read();
  const write = await world.call('refund', {});
  expect([...world.recorded]).toEqual([id, write.id]);
});

test('closing the ledger records what is left, and the next start finds no loss', async () => {
  const world = await start();
  await world.ledger.keepWitness();
  const { id, early } = await world.read();
  const { ledger } = await world.restart();
  await ledger.keepWitness();
  expect([early, (await ledger.log.receiptsOf(id)).length]).toEqual([true, 1]);
});

describe('a read is recorded before it is answered', () => {
  const lookup = { call: { tool: 'look', args: { key: '{{ args.key }}' } }, pin: 'seen' };
  const pinned = [
    { match: {}, target: '{{ args.key }}' },
    { match: { tool: 'refund' }, context: { before: lookup } },
  ];

  test.each([
    ['if it needs approval', { policies: [{ ...ALLOW, effect: 'pending' }] }],
    ['if it is denied', { policies: [{ ...ALLOW, effect: 'deny' }] }],
    ['if only observe lets it run', { mode: 'observe', policies: [{ ...ALLOW, effect: 'deny' }] }],
    ['if it counts against a budget', { budgets: [{ id: 'looks', limit: 5, per: '1h' }] }],
    ['if it sets a pin', { tools: pinned }],
  ])('%s, from the first call after a reload', async (_, settings) => {
    const world = await start();
    expect((await world.read({ key: 'a' })).early).toBe(true);
    world.reload({ ...FAST, ...settings });
    expect((await world.read({ key: 'a' })).early).toBe(false);
  });

  test('if its result is large', async () => {
    const world = await start();
    world.upstream.answer = ({ args }) => 'x'.repeat(args.bytes);
    const reads = [await world.read({ bytes: 1_000_000 }), await world.read({ bytes: 1_100_000 })];
    expect(reads.map(({ early }) => early)).toEqual([true, false]);
  });

  test('so a write is judged by what its agent has just read', async () => {
    const world = await start({ tools: pinned });
    await world.read({ key: 'a' });
    world.upstream.answer = () => 'changed since';
    expect((await world.call('refund', { key: 'a' })).status).toBe('stale');
    await world.read({ key: 'a' });
    expect((await world.call('refund', { key: 'a' })).status).toBe('succeeded');
  });
});

test('a pause lets reads through, and a revoked grant or a withdrawn annotation does not', async () => {
  const world = await start();
  await world.gate.setPaused(world.approver, true);
  expect(await world.read()).toMatchObject({ status: 'succeeded', early: true });

  const terms = { name: 'helper', allow: [{ server: 'pay', tool: '*' }], expiresMs: 60_000, budgets: [] };
  const { id, token } = (await world.gate.grant(world.agent, terms)).value;
  expect((await world.read({}, await world.holderOf(token))).early).toBe(true);
  await world.gate.revoke(world.agent, id);
  expect(await world.holderOf(token)).toBeUndefined();

  world.upstream.tools = [{ name: 'look' }];
  expect(await world.read()).toMatchObject({ status: 'received', early: false });
  expect(world.upstream.calls).toHaveLength(2);
});

describe('a ledger in trouble', () => {
  test('that refuses makes reads fail, and gets the answered one when it is back', async () => {
    const world = await start();
    refuseCommits();
    const { id } = await world.read();
    await expect(world.gate.status(world.agent, id)).rejects.toThrow('could not be recorded yet');
    await expect(world.read()).rejects.toThrow('The disk is full');

    mendCommits();
    await eventually(() => world.recorded.has(id));
    expect((await world.read()).early).toBe(true);
  });

  test('that stalls holds back the answers that would come more than 100 ms after an unrecorded one', async () => {
    const world = await start();
    let reply, resume;
    world.upstream.answer = ({ args }) => (args.slow ? new Promise((resolve) => (reply = resolve)) : 'done');
    const slow = world.read({ slow: true });
    await eventually(() => reply);
    const stalled = new Promise((resolve) => (resume = resolve));
    commitBy((commit) => stalled.then(commit));
    const quick = await world.read();
    await sleep(101);
    reply('done');
    await sleep(1);
    resume();
    expect([quick.early, (await slow).early]).toEqual([true, false]);
  });

  test('that commits and reports a failure gets no second record', async () => {
    const world = await start();
    commitBy((commit) => commit().then(() => Promise.reject(new Error('Connection lost'))));
    const { id } = await world.read();
    await world.ledger.flushReads();
    mendCommits();
    expect((await world.gate.receipts(world.agent, id)).value).toHaveLength(1);
    expect((await world.read()).early).toBe(true);
  });

  test('that refuses one record still takes the others, and the writes', async () => {
    const world = await start();
    await world.sql(
      ledgerIsPostgres
        ? "alter table requests add check (session_name <> 'odd')"
        : "create trigger picky before insert on requests when new.session_name = 'odd' begin select raise(abort, 'no'); end",
    );
    const call = { server: 'pay', tool: 'look', args: {} };
    const [, { value }] = await Promise.all(
      [{ ...call, sessionName: 'odd' }, call].map((each) => world.gate.submit(world.agent, each)),
    );
    for (let tries = 0; tries < 3; tries++) await world.ledger.flushReads();
    expect([...world.recorded]).toEqual([value.request.id]);
    expect((await world.call('refund', {})).status).toBe('succeeded');
  });
});
