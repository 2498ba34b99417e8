// Two nodes' upstream layers on a real PostgreSQL ledger, with a lease that the test moves.
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Kysely, sql } from 'kysely';
import pg from 'pg';
import { pino } from 'pino';
import { createDefinitions } from '../../src/engine/definitions.js';
import { prepareCall } from '../../src/engine/prepare.js';
import { makeExecute } from '../../src/engine/execute.js';
import { judge } from '../../src/engine/judge.js';
import { configSchema } from '../../src/config/schema.js';
import { openLedger } from '../../src/ledger/ledger.js';
import { postgresDialect } from '../../src/ledger/database/postgres.js';
import { compileRules } from '../../src/service/rules.js';
import { createClusterUpstreams } from '../../src/upstream/cluster/upstreams.js';
import { joinCluster } from '../../workers/placement.js';
import { eventually, isAlive, postgresBin, startPostgres } from '../support/gateway.js';
import { signer } from '../support/ledger-rig.js';
import { startMock } from '../support/mock-upstream.js';
import { query } from '../support/postgres.mjs';
import { configOf } from '../support/rulebook.js';
import { cleanUp, fakeCaller, jsonOf, onCleanUp, ROUTE } from '../support/upstream-rig.js';

(postgresBin ? describe : describe.skip)('a node that is not home (needs PostgreSQL)', () => {
  let postgres, url, ledger;
  let clusters = 0;

  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.createDatabase();
    ledger = await openLedger({ config: { state: '', ledger: url }, signer });
    await ledger.join();
    await eventually(
      async () =>
        (
          await query(
            url,
            "select from pg_stat_activity where application_name = 'countersign node' and query != '' and state = 'idle'",
          )
        ).length > 0,
    );
  });
  afterEach(cleanUp);
  afterAll(async () => {
    await ledger?.close();
    await postgres?.stop();
  });

  async function cluster({ server = {}, atHome = {} } = {}) {
    const mock = await startMock();
    onCleanUp(() => mock.stop());
    const join = (name, home, settings = {}) => {
      const config = configSchema.parse({ servers: [mock.server('mock', server)], ...settings });
      const node = { self: `${name}-${clusters}`, home: `${home}-${clusters}`, tick: () => {}, config };
      const lease = {
        self: node.self,
        home: () => node.home,
        refresh: async () => node.tick(),
        watch: (watcher) => (node.tick = watcher),
      };
      const upstreams = createClusterUpstreams({
        lease,
        ledger,
        config: () => config,
        logger: pino({ level: 'silent' }),
      });
      onCleanUp(() => upstreams.close());
      return Object.assign(node, {
        upstreams,
        call: (tool, args = {}, options = {}) => upstreams.callTool(ROUTE, { tool, args }, options),
        learn(holder) {
          node.home = holder?.self;
          node.tick();
        },
      });
    };
    clusters++;
    return { mock, home: join('a', 'a', atHome), other: join('b', 'a') };
  }

  test('gets exact numbers, the same list until it changes, and questions with their answers', async () => {
    const { mock, other } = await cluster();
    const exact = await other.call('reply', { result: { n: 'raw:12345678901234567890' } });
    expect(String(exact.result.n)).toBe('12345678901234567890');

    const tools = await other.upstreams.listTools(ROUTE);
    expect(await other.upstreams.listTools(ROUTE, { fresh: true })).toBe(tools);
    mock.control({ tools: { move: null } });
    expect(await other.upstreams.listTools(ROUTE, { fresh: true })).toHaveLength(tools.length - 1);

    const answers = [];
    const caller = fakeCaller({ elicitation: {} }, () => ({ action: 'accept' }));
    const onAnswer = (...answer) => answers.push(answer);
    const asked = await other.call('ask', { method: 'elicitation/create' }, { caller, onAnswer });
    expect([jsonOf(asked).result, answers]).toEqual([
      { action: 'accept' },
      [['elicitation/create', { action: 'accept' }]],
    ]);
    expect(await query(url, 'select from mail')).toEqual([]);
  });

  test('never sends a write again when the home changes under it', async () => {
    const { mock, other } = await cluster();
    const reply = other.call('append', { text: 'once', fault: { after: 'end' } });
    await eventually(() => mock.effects().length === 1);
    other.learn(other);
    mock.openGate('end');
    expect(await reply).toEqual({ kind: 'lost', cause: 'the node that ran it has gone' });
    expect([mock.effects().length, mock.pids().length]).toEqual([1, 1]);
  });

  test('leaves the claim of a call to the home, which alone would hear a late reply', async () => {
    const { mock, home, other } = await cluster();
    const agents = [{ name: ROUTE.agent, token: 'ci-bot-token-for-tests' }];
    const rules = compileRules(configOf({ servers: [mock.server('mock')], agents, approvers: [] }));
    const closing = AbortSignal.any([]);
    const [onHome, onOther] = [home, other].map((node) => ({
      ledger,
      upstreams: node.upstreams,
      definitions: createDefinitions({
        ledger,
        upstreams: node.upstreams,
        config: () => rules.config,
        closing,
        logger: pino({ level: 'silent' }),
      }),
      rules: () => rules,
      placement: { isHere: () => node === home },
      callerOf: () => undefined,
      results: { hold: () => () => undefined },
      closing,
    }));
    const call = { ...ROUTE, env: 'test', tool: 'append', args: { text: 'at home' } };
    const admitted = await ledger.admit(
      await prepareCall(onOther, { call, origin: { type: 'call' }, grants: [] }),
    );
    const approved = await judge(onHome, admitted.value.record);
    const asIs = (_step, record, work) => work(record);
    const outcome = async () => [(await ledger.loadRecord(approved.id)).status, mock.effects().length];

    await makeExecute(onOther, asIs)
      .run(approved)
      .catch(() => undefined);
    expect(await outcome()).toEqual(['approved', 0]);
    await makeExecute(onHome, asIs).run(approved);
    expect(await outcome()).toEqual(['succeeded', 1]);
  });

  test('starts nothing, and says why, when no node holds the lease', async () => {
    const { mock, home, other } = await cluster();
    home.learn(undefined);
    expect(await other.call('append', { text: 'a' })).toEqual({
      kind: 'not_sent',
      cause: expect.stringContaining('is moving'),
    });
    other.learn(undefined);
    await expect(other.upstreams.describe(ROUTE)).rejects.toThrow(/"mock" is not available: no node runs it/);
    expect(mock.pids()).toEqual([]);
  });

  test('is refused for an agent whose credentials the home does not know', async () => {
    const { mock, other } = await cluster({
      atHome: { agents: [{ name: 'ops-bot', token: 'ops-bot-token-for-tests' }] },
    });
    await expect(other.upstreams.listTools(ROUTE)).rejects.toThrow(/has no agent "ci-bot"/);
    expect(mock.pids()).toEqual([]);
  });

  test('loses its subscriptions when it goes silent, and has them back when it returns', async () => {
    const { mock, home, other } = await cluster();
    const listener = fakeCaller();
    other.upstreams.listen(ROUTE, listener);
    await other.upstreams.request(ROUTE, 'resources/subscribe', { uri: 'mock://note' }, { caller: listener });
    const { timing } = home.config;
    const { heartbeat } = timing;
    timing.heartbeat = 1;
    await eventually(() => (home.tick(), mock.notices('resources/unsubscribe').length === 1));
    timing.heartbeat = heartbeat;

    await eventually(() => (other.tick(), mock.notices('resources/subscribe').length === 2));
    const notice = { method: 'notifications/resources/updated', params: { uri: 'mock://note' } };
    await home.call('emit', { ...notice, outside: true });
    await eventually(() => expect(listener.heard).toContainEqual(notice));
  });

  test('answers a question while one client has two calls open', async () => {
    const { mock, other } = await cluster();
    const client = {};
    const caller = () => ({ ...fakeCaller({ elicitation: {} }, () => ({ action: 'accept' })), client });
    const open = other.call('append', { text: 'slow', fault: { after: 'end' } }, { caller: caller() });
    await eventually(() => mock.effects().length === 1);
    const asked = await other.call('ask', { method: 'elicitation/create' }, { caller: caller() });
    expect(jsonOf(asked).result).toEqual({ action: 'accept' });
    mock.openGate('end');
    await open;
  });

  test("ends a session's process at the home", async () => {
    const { mock, other } = await cluster({ server: { connection: 'per_session' } });
    await other.upstreams.describe({ ...ROUTE, session: 'one' });
    expect(mock.pids().map(isAlive)).toEqual([true]);
    other.upstreams.endSession('one');
    await eventually(() => !mock.pids().some(isAlive));
  });

  test('learns who is home while another node holds the lock on the lease', async () => {
    const bid = (node) => ledger.contendForHome({ node, forMs: 600_000, afterLapseMs: 0 });
    expect(await bid('a')).toBe('a');
    const stalled = new pg.Client(url);
    await stalled.connect();
    onCleanUp(() => stalled.end());
    await stalled.query("select pg_advisory_lock(hashtextextended('home', 0))");
    expect(await bid('b')).toBe('a');
  });

  test('gives up a connection that has gone silent, and takes another', async () => {
    const db = new Kysely({ dialect: postgresDialect(url, undefined, 2000).kysely });
    onCleanUp(() => db.destroy());
    await expect(sql`select pg_sleep(600)`.execute(db)).rejects.toThrow(/terminated/);
    expect((await sql`select 1 as one`.execute(db)).rows).toEqual([{ one: 1 }]);
  });

  test('tells its clients to list again once PostgreSQL is back', async () => {
    const { home, other } = await cluster();
    const listener = fakeCaller();
    other.upstreams.listen(ROUTE, listener);
    const tools = await other.upstreams.listTools(ROUTE);
    await postgres.down();
    await expect(other.upstreams.listTools(ROUTE)).rejects.toThrow(/could not be passed through the ledger/);
    await postgres.up();
    other.tick();
    expect(listener.heard.map(({ method }) => method)).toContain('notifications/tools/list_changed');
    const ticking = setInterval(() => [home, other].forEach((node) => node.tick()), 100);
    onCleanUp(() => clearInterval(ticking));
    expect(await other.upstreams.listTools(ROUTE)).toEqual(tools);
  });
});

test('a node that cannot reach the ledger gives up the lease', async () => {
  let bids = 0;
  const ledger = {
    contendForHome: async ({ node }) => (bids++ === 0 ? node : Promise.reject(new Error('down'))),
  };
  const config = configSchema.parse({ timing: { heartbeat: '200ms' } });
  const placement = await joinCluster({
    ledger,
    config: () => config,
    role: 'gateway',
    logger: pino({ level: 'silent' }),
  });
  expect(placement.lease.home()).toBe(placement.lease.self);
  await eventually(() => placement.lease.home() === undefined);
  await placement.close();
});

test('a server is kept to the home only if it, or a rule of its own, reaches a stateful one', async () => {
  const config = configSchema.parse({
    servers: [
      { name: 'files', transport: 'stdio', command: 'none' },
      ...['pay', 'mail'].map((name) => ({ name, transport: 'http', base_url: 'http://127.0.0.1:1/mcp' })),
    ],
    tools: [{ match: { server: 'pa*' }, context: { limits: { call: { server: 'files', tool: 'read' } } } }],
  });
  const placement = await joinCluster({
    ledger: { contendForHome: async () => 'the home' },
    config: () => config,
    role: 'gateway',
    logger: pino({ level: 'silent' }),
  });
  await placement.close();
  expect(['files', 'pay', 'mail'].map(placement.queueFor)).toEqual(['the home', 'the home', undefined]);
});
