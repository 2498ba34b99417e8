// The topology of docker-compose.yml as plain processes, with a second gateway.
import { generateKeyPairSync } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  eventually,
  postgresBin,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
} from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const withPostgres = postgresBin ? describe : describe.skip;

withPostgres(
  `two gateways and a worker on one ledger${postgresBin ? '' : ' (PostgreSQL is not installed)'}`,
  () => {
    const folder = tempFolder();
    let postgres, temporal, pay, store, nodes, config;

    beforeAll(async () => {
      [postgres, temporal, pay, store] = await Promise.all([
        startPostgres(),
        startTemporal(),
        startMock({ transport: 'http' }),
        startMock(),
      ]);
      const key = join(folder, 'receipts.pem');
      writeFileSync(key, generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }), {
        mode: 0o600,
      });
      config = {
        ledger: await postgres.createDatabase(),
        signing_key: key,
        temporal: { address: temporal.address },
        timing: { sweep: '1s', heartbeat: '4s' },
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
      const worker = nodes[1].spawnWorker();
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
          (await nodes[1].approver().get(`/v1/actions/${body.id}`)).body.reason === 'Writes are paused',
      );
      expect(pay.effects('put')).toEqual([]);
      await nodes[0].approver().post('/v1/resume');
      await nodes[1].waitForStatus(body.id, 'succeeded');
    });

    test('a stdio server and its lookups stay in one process, and move when its node dies', async () => {
      const requests = await race(8, (index) => ({
        server: 'store',
        tool: 'put',
        args: { key: `${index}`, value: 'v' },
      }));
      expect([succeeded(requests).length, store.calls('list_keys').length]).toEqual([8, 8]);
      const pids = new Set(store.calls().map(({ pid }) => pid));
      expect(pids.size).toBe(1);

      const home = nodes.findIndex((node) => node.logs().includes('now runs the stateful upstreams'));
      await nodes[home].kill('SIGKILL');
      const { body } = await nodes[1 - home]
        .agent()
        .submit('store', 'put', { key: 'after', value: 'v' }, { wait: 80 });
      expect(body.status).toBe('succeeded');
      expect(store.effects('put', { key: 'after' }).map(({ pid }) => pids.has(pid))).toEqual([false]);
    });
  },
);

test('a vote taken while no worker runs is carried out once, when one starts', async () => {
  const mock = await startMock({ transport: 'http' });
  const gateway = await startGateway({ servers: [mock.server('pay')], approvals: { hold: '0s' } });
  try {
    const { body } = await gateway.agent().submit('pay', 'charge', { amount: 1 }, { wait: 0 });
    await gateway.waitForStatus(body.id, 'pending');
    await gateway.restart({ args: ['--no-worker'] });
    expect((await gateway.approver().approve(body.id)).body.status).toBe('approved');
    expect((await gateway.approver().get(`/v1/actions/${body.id}?wait=1`)).body.status).toBe('approved');
    gateway.spawnWorker();
    await gateway.waitForStatus(body.id, 'succeeded');
    expect(mock.effects('charge')).toHaveLength(1);
  } finally {
    await Promise.all([gateway.stop(), mock.stop()]);
  }
}, 180_000);
