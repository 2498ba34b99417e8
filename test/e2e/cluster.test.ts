// The topology of docker-compose.yml as plain processes, with a second gateway.
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  eventually,
  freePort,
  isAlive,
  postgresBin,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
} from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { descendantsOf } from '../support/processes.mjs';
import { writeSigningKey } from '../support/signing-key.mjs';

const withPostgres = postgresBin ? describe : describe.skip;

withPostgres(
  `two gateways and a worker on one ledger${postgresBin ? '' : ' (PostgreSQL is not installed)'}`,
  () => {
    const folder = tempFolder();
    let postgres, temporal, pay, store, nodes, worker, config;

    beforeAll(async () => {
      [postgres, temporal, pay, store] = await Promise.all([
        startPostgres(),
        startTemporal(),
        startMock({ transport: 'http' }),
        startMock(),
      ]);
      config = {
        ledger: await postgres.createDatabase(),
        signing_key: writeSigningKey(folder),
        temporal: { address: temporal.address },
        timing: { sweep: '3s', heartbeat: '4s' },
        servers: [pay.server('pay'), store.server('store', { cwd: folder })],
        agents: ['ci-bot', 'ops-bot'].map((name) => ({ name, token: `${name}-token-for-tests` })),
        approvers: ['dev-1', 'dev-2'].map((name) => ({ name, token: `${name}-token-for-tests` })),
        policies: [
          { id: 'asks', match: { tool: 'append' }, effect: 'pending' },
          { id: 'rest', match: {}, effect: 'allow' },
        ],
        tools: [
          { match: { tool: 'refund' }, effect_key: 'refund:{{ args.charge }}' },
          { match: { server: 'store', tool: 'put' }, context: { keys: { call: { tool: 'list_keys' } } } },
        ],
        budgets: [{ id: 'orders', match: { tool: 'order' }, limit: 10, per: '1h' }],
      };
      // Together, so that both find an empty database to migrate.
      nodes = await Promise.all([startGateway(config), startGateway(config)]);
      worker = nodes[1].spawnWorker();
      await eventually(() => worker.output.both.includes('The worker is ready'));
    }, 180_000);

    afterAll(async () => {
      await Promise.all((nodes ?? []).map((node) => node.stop()));
      await Promise.all([postgres, temporal, pay, store].map((part) => part?.stop()));
      rmSync(folder, { recursive: true, force: true });
    });

    /** Makes `count` calls at once, spread over both nodes, and gives each one's ended request. */
    const race = (count, call) =>
      Promise.all(
        Array.from({ length: count }, async (_, index) => {
          const { agent, server = 'pay', tool, args } = call(index);
          return (await nodes[index % 2].agent(agent).submit(server, tool, args, { wait: 80 })).body;
        }),
      );
    const eitherAgent = (index) => (index % 4 < 2 ? 'ci-bot' : 'ops-bot');
    const succeeded = (requests) => requests.filter(({ status }) => status === 'succeeded');

    test('duplicates racing across nodes make one effect', async () => {
      const requests = await race(30, () => ({ tool: 'charge', args: { amount: 1 } }));
      expect([succeeded(requests).length, new Set(requests.map(({ id }) => id)).size]).toEqual([30, 1]);
      expect(pay.effects('charge')).toHaveLength(1);
    });

    test('one effect key, reworded by two agents on two nodes, makes one effect', async () => {
      const requests = await race(16, (index) => ({
        agent: eitherAgent(index),
        tool: 'refund',
        args: { charge: 'c', amount: 1, note: `${index}` },
      }));
      expect(requests.map(({ status }) => status).sort()).toEqual([...Array(15).fill('denied'), 'succeeded']);
      expect(pay.effects('refund')).toHaveLength(1);
    });

    test('a budget for 10 makes exactly 10 effects', async () => {
      const requests = await race(40, (index) => ({
        agent: eitherAgent(index),
        tool: 'order',
        args: { item: `${index}` },
      }));
      expect([succeeded(requests).length, pay.effects('order').length]).toEqual([10, 10]);
    });

    const pendingOn = (node, text) =>
      eventually(
        async () =>
          (await node.approver().get('/v1/actions?status=pending')).body.items.find(
            ({ args }) => args.text === text,
          ) ?? null,
      );

    test('a call held on one node is answered when the other takes the vote', async () => {
      const held = (await nodes[0].mcp('pay')).callTool({ name: 'append', arguments: { text: 'held' } });
      await nodes[1].approver().approve((await pendingOn(nodes[1], 'held')).id);
      expect((await held)._meta['countersign/request'].status).toBe('succeeded');
      expect(pay.effects('append', { text: 'held' })).toHaveLength(1);
    });

    test('of an approval and a rejection racing across nodes, exactly one wins', async () => {
      for (const text of ['a', 'b', 'c', 'd', 'e']) {
        await nodes[0].agent().submit('pay', 'append', { text }, { wait: 0 });
        const { id } = await pendingOn(nodes[0], text);
        const [approval, rejection] = await Promise.all([
          nodes[0].approver('dev-1').approve(id),
          nodes[1].approver('dev-2').reject(id),
        ]);
        expect([approval.status, rejection.status].sort()).toEqual([200, 409]);
        await nodes[0].waitForStatus(id, approval.status === 200 ? 'succeeded' : 'rejected');
        expect(pay.effects('append', { text })).toHaveLength(approval.status === 200 ? 1 : 0);
      }
    });

    test('a pause on one node holds writes on the other', async () => {
      await nodes[0].approver().post('/v1/pause');
      const { body } = await nodes[1]
        .agent()
        .submit('pay', 'put', { key: 'paused', value: 'v' }, { wait: 0 });
      await eventually(
        async () =>
          (await nodes[1].approver().get(`/v1/actions/${body.id}`)).body.reason ===
          'dev-1 has paused all writes',
      );
      expect(pay.effects('put')).toEqual([]);
      await nodes[0].approver().post('/v1/resume');
      await nodes[1].waitForStatus(body.id, 'succeeded');
    });

    const isHome = ({ pid }) => descendantsOf(pid).some((child) => store.pids().includes(child));
    const notHome = () => nodes.find((node) => !isHome(node));
    const calledIn = async (client) => (await client.readResource({ uri: 'mock://called' })).contents[0].text;
    const emit = (client, method, params) =>
      client.callTool({
        name: 'emit',
        arguments: { method: `notifications/${method}`, params, outside: true },
      });

    /** A client of `store` that has subscribed to mock://note, with the notices that it has heard. */
    async function subscriber(node, agent) {
      const client = await node.mcp('store', { agent });
      const heard = [];
      client.fallbackNotificationHandler = async ({ method }) => void heard.push(method);
      await client.subscribeResource({ uri: 'mock://note' });
      return { client, heard };
    }

    test('a stdio server is one process, whose tools, lookups and resources both nodes use', async () => {
      const requests = await race(8, (index) => ({
        server: 'store',
        tool: 'put',
        args: { key: `${index}`, value: 'v' },
      }));
      expect([succeeded(requests).length, store.calls('list_keys').length]).toEqual([8, 8]);
      const clients = await Promise.all(nodes.map((node) => node.mcp('store')));
      const called = store.calls().map(({ tool }) => tool);
      expect(await Promise.all(clients.map(calledIn))).toEqual([called.join(), called.join()]);
      const [first, second] = await Promise.all(clients.map((client) => client.listTools()));
      expect([first.tools.some(({ name }) => name === 'put'), second]).toEqual([true, first]);
      expect(store.pids().filter(isAlive)).toHaveLength(1);
    });

    test("a stdio server's notices reach its agent on the other node, and no other agent", async () => {
      const [own, other] = await Promise.all(
        ['ci-bot', 'ops-bot'].map((agent) => subscriber(notHome(), agent)),
      );
      store.control({ tools: { move: null } });
      await emit(own.client, 'resources/updated', { uri: 'mock://note' });
      await emit(own.client, 'tools/list_changed');
      await eventually(() => own.heard.length === 2);
      expect(own.heard).toEqual(['notifications/resources/updated', 'notifications/tools/list_changed']);
      expect((await own.client.listTools()).tools.map(({ name }) => name)).not.toContain('move');

      await emit(other.client, 'prompts/list_changed');
      await eventually(() => other.heard.length > 0);
      expect([other.heard, await calledIn(other.client)]).toEqual([
        ['notifications/prompts/list_changed'],
        'emit',
      ]);
    });

    test("a new agent's call waits for a home that does not know it yet", async () => {
      const [ahead, behind] = [notHome(), nodes.find(isHome)];
      const next = {
        ...config,
        agents: [...config.agents, { name: 'new-bot', token: 'new-bot-token-for-tests' }],
      };
      await ahead.reload(next);
      const { body } = await ahead.agent('new-bot').submit('store', 'charge', { amount: 7 }, { wait: 2 });
      expect(body.status).toBe('received');
      await behind.reload(next);
      await ahead.waitForStatus(body.id, 'succeeded');
      expect(store.effects('charge')).toHaveLength(1);
    });

    test('when its node dies, a read waits for the next, and calls and subscriptions move there', async () => {
      const [survivor, home, pids] = [notHome(), [...nodes, worker.child].find(isHome), store.pids()];
      const { client, heard } = await subscriber(survivor, 'ci-bot');
      await home.kill('SIGKILL');
      await eventually(() => !isAlive(home.pid));
      expect(await calledIn(client)).toBe('');
      const { body } = await survivor
        .agent()
        .submit('store', 'put', { key: 'after', value: 'v' }, { wait: 80 });
      expect(body.status).toBe('succeeded');
      expect(store.effects('put', { key: 'after' }).map(({ pid }) => pids.includes(pid))).toEqual([false]);
      await emit(client, 'resources/updated', { uri: 'mock://note' });
      await eventually(() => heard.includes('notifications/resources/updated'));
    });

    test('a node that has lost the lease stops its stdio servers', async () => {
      expect(store.pids().some(isAlive)).toBe(true);
      const lease = JSON.stringify({ node: 'another', until: Date.now() + 600_000 });
      await eventually(async () => {
        // Again each time: a renewal that was under way would overwrite it.
        await nodes[0].sql(`update meta set value = '${lease}' where name = 'home'`);
        return !store.pids().some(isAlive);
      });
    });
  },
);

test('a vote taken while no worker runs is carried out once, and counted, by one that starts', async () => {
  const mock = await startMock({ transport: 'http' });
  const gateway = await startGateway({ servers: [mock.server('pay')], approvals: { hold: '0s' } });
  try {
    const { body } = await gateway.agent().submit('pay', 'charge', { amount: 1 }, { wait: 0 });
    await gateway.waitForStatus(body.id, 'pending');
    await gateway.restart({ args: ['--no-worker'] });
    expect((await gateway.approver().approve(body.id)).body.status).toBe('approved');
    expect((await gateway.approver().get(`/v1/actions/${body.id}?wait=1`)).body.status).toBe('approved');
    const port = await freePort();
    const worker = gateway.spawnWorker({ args: ['--health-port', String(port)] });
    await gateway.waitForStatus(body.id, 'succeeded');
    expect(mock.effects('charge')).toHaveLength(1);

    await eventually(() => worker.output.both.includes('The worker is ready'));
    const ended = 'countersign_requests_total{server="pay",status="succeeded",executed="yes"} 1\n';
    expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain(ended);
  } finally {
    await Promise.all([gateway.stop(), mock.stop()]);
  }
}, 180_000);
