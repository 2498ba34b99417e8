// PostgreSQL and Temporal behind a proxy that drops packets. `soon` allows several times what each answer takes.
import { rmSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Kysely, sql } from 'kysely';
import pg from 'pg';
import { postgresDialect } from '../../src/ledger/database/postgres.js';
import { openLedger } from '../../src/ledger/ledger.js';
import { startFlakyProxy } from '../support/flaky-proxy.mjs';
import {
  eventually,
  postgresBin,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
} from '../support/gateway.js';
import { signer } from '../support/ledger-rig.js';
import { startMock } from '../support/mock-upstream.js';
import { query } from '../support/postgres.mjs';

const withPostgres = postgresBin ? describe : describe.skip;
const SOON_MS = 15_000;

function soon<T>(work: Promise<T>): Promise<T> {
  const late = new Promise<never>((_, reject) => setTimeout(reject, SOON_MS, new Error('too late')).unref());
  return Promise.race([work, late]);
}

let postgres, toPostgres;
beforeAll(async () => {
  if (!postgresBin) return;
  postgres = await startPostgres();
  toPostgres = await startFlakyProxy(postgres.port);
});
afterEach(() => toPostgres?.heal());
afterAll(async () => {
  toPostgres?.stop();
  await postgres?.stop();
});

withPostgres('a gateway', () => {
  let temporal, toTemporal, pay, store, gateway, url;

  beforeAll(async () => {
    [temporal, pay, store, url] = await Promise.all([
      startTemporal(),
      startMock({ transport: 'http' }),
      startMock(),
      postgres.createDatabase(),
    ]);
    toTemporal = await startFlakyProxy(Number(temporal.address.split(':')[1]));
    gateway = await startGateway({
      ledger: toPostgres.urlOf(url),
      temporal: { address: toTemporal.urlOf(temporal.address) },
      timing: { sweep: '1s', heartbeat: '4s' },
      servers: [pay.server('pay'), store.server('store')],
      approvals: { hold: '2s' },
      policies: [
        { id: 'asks', match: { tool: 'append' }, effect: 'pending' },
        { id: 'rest', match: {}, effect: 'allow' },
      ],
    });
  });
  afterEach(() => toTemporal.heal());
  afterAll(async () => {
    await gateway?.stop();
    toTemporal?.stop();
    await Promise.all([temporal, pay, store].map((part) => part?.stop()));
  });

  const readiness = () => soon(gateway.agent().get('/readyz'));
  const charge = (amount, wait, server = 'pay') =>
    gateway.agent().submit(server, 'charge', { amount }, { wait });
  const succeeds = (amount, server?) =>
    eventually(async () => (await charge(amount, 5, server)).body.status === 'succeeded');

  test('answers on time while PostgreSQL is silent, claims nothing that it cannot know, and recovers', async () => {
    const mcp = await gateway.mcp('pay');
    await succeeds(1, 'store');
    const held = gateway.agent().submit('pay', 'append', { text: 'held' }, { wait: 4 });
    const { id } = await eventually(
      async () => (await gateway.approver().get('/v1/actions?status=pending')).body.items[0] ?? null,
    );
    toPostgres.silence();
    const [ready, waited, overMcp, ...fresh] = await Promise.all([
      readiness(),
      soon(held),
      soon(mcp.callTool({ name: 'charge', arguments: { amount: 2 } })),
      ...Array.from({ length: 30 }, (_, at) => soon(charge(100 + at, 1))),
    ]);
    expect(ready).toMatchObject({
      status: 503,
      body: { ledger: false, problem: 'The ledger does not answer.' },
    });
    expect(waited).toMatchObject({
      status: 503,
      body: { detail: expect.stringContaining(`cannot tell whether request ${id} has run`) },
    });
    expect(overMcp).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining('does not answer') }],
    });
    expect(new Set(fresh.map(({ body }) => body.code))).toEqual(new Set(['unavailable']));
    await eventually(() => gateway.logs().includes('has lost the lease'));

    // As after a failover: the server is back, and none of the old connections is.
    toPostgres.forget();
    toPostgres.heal();
    await soon(eventually(async () => (await readiness()).status === 200));
    await soon(succeeds(2, 'store'));
    await gateway.approver().approve(id);
    await gateway.waitForStatus(id, 'succeeded');
    expect([pay.effects('append').length, pay.effects('charge').length]).toEqual([1, 0]);
  });

  test('does not say that nothing was sent when the answer to its commit is lost', async () => {
    const lost = toPostgres.failAfter((bytes) => bytes.includes('lost-answer'), 'silence');
    const answer = soon(gateway.agent().submit('pay', 'order', { item: 'lost-answer' }, { wait: 1 }));
    await lost;
    const { status, text } = await answer;
    expect([status, /nothing was sent|"executed":"no"/i.test(text)]).toEqual([503, false]);
    toPostgres.heal();
    await eventually(
      async () =>
        (await gateway.agent().submit('pay', 'order', { item: 'lost-answer' })).body.status === 'succeeded',
    );
    expect(pay.effects('order')).toHaveLength(1);
  });

  test('answers on time while Temporal is silent, and sends the call once it is back', async () => {
    const mcp = await gateway.mcp('pay');
    toTemporal.silence();
    const [ready, waited, overMcp] = await Promise.all([
      readiness(),
      soon(charge(3, 1)),
      soon(mcp.callTool({ name: 'charge', arguments: { amount: 4 } })),
    ]);
    expect(ready).toMatchObject({ status: 503, body: { ledger: true, temporal: false } });
    expect(waited.body).toMatchObject({ status: 'received', executed: 'no' });
    expect(overMcp._meta['countersign/request']).toMatchObject({ status: 'received' });
    toTemporal.heal();
    await eventually(() => pay.effects('charge').length === 2);
  });
});

withPostgres('a ledger', () => {
  const stops = [];
  afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

  async function open(url) {
    const state = tempFolder();
    const ledger = await openLedger({ config: { state, ledger: url }, signer });
    await ledger.join();
    stops.push(() => ledger.close().then(() => rmSync(state, { recursive: true, force: true })));
    return ledger;
  }
  const bid = (ledger) => ledger.contendForHome({ node: 'a', forMs: 1, afterLapseMs: 0 });
  const LOCK = "select pg_advisory_xact_lock(hashtextextended('home', 0))";
  const locks = async (url) => (await query(url, "select from pg_locks where locktype = 'advisory'")).length;

  test('gives up one connection that is forgotten, but not one whose statement is slow', async () => {
    const dialect = postgresDialect(toPostgres.urlOf(await postgres.createDatabase()));
    const db = new Kysely({ dialect: dialect.kysely });
    stops.push(
      dialect.listen(
        () => {},
        () => {},
      ),
      () => db.destroy(),
    );
    const slow = sql`select pg_sleep(5)`.execute(db);
    void toPostgres.failAfter((bytes) => bytes.includes('forgotten'));
    await expect(soon(sql`select 'forgotten'`.execute(db))).rejects.toThrow('The ledger does not answer.');
    expect((await slow).rows).toHaveLength(1);
  });

  test('listens again after its connections are forgotten', async () => {
    const url = await postgres.createDatabase();
    const heard = [];
    (await open(toPostgres.urlOf(url))).feed.changes.on(({ id }) => heard.push(id));
    const hears = (id) =>
      eventually(async () => {
        await query(url, `notify countersign_changes, 'other ${id} pending'`);
        return heard.includes(id);
      });
    await hears('before');
    toPostgres.forget();
    await soon(hears('after'));
  });

  test('is not held up for long by a node that stopped with many transactions in line for a lock', async () => {
    const url = await postgres.createDatabase();
    const healthy = await open(url);
    const frozen = new Kysely({ dialect: postgresDialect(url).kysely });
    let thaw;
    const thawed = new Promise((resolve) => (thaw = resolve));
    const stuck = Array.from({ length: 8 }, () =>
      frozen.transaction().execute((tx) =>
        sql
          .raw(LOCK)
          .execute(tx)
          .catch(() => undefined)
          .then(() => thawed),
      ),
    );
    stops.push(() => (thaw(), Promise.allSettled(stuck).then(() => frozen.destroy())));
    await eventually(async () => (await locks(url)) === 8);
    expect(await soon(bid(healthy))).toBe('a');
  });

  test('takes the lock from a node that stopped in the middle of a statement', async () => {
    const url = await postgres.createDatabase();
    const healthy = await open(url);
    const frozen = new pg.Client(url).on('error', () => {});
    await frozen.connect();
    stops.push(() => frozen.connection.stream.destroy());
    await frozen.query(`set idle_in_transaction_session_timeout = '5s'; begin; ${LOCK}`);
    frozen.connection.parse({ text: 'select 1' });
    expect(await soon(bid(healthy))).toBe('a');
  });
});
