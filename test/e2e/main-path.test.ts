import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { databaseFile } from '../../workers/temporal/ownership.js';
import { actionHash } from '../../src/core/hash.js';
import { trustKeys, verifyReceipt } from '../../src/receipts/verify.js';
import { eventually, ROOT, startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const FILESYSTEM = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');

let gateway, mock, site;
beforeAll(async () => {
  mock = await startMock();
  gateway = await startGateway((folder) => {
    mkdirSync((site = join(folder, 'site')));
    return {
      servers: [mock.server('pay'), { name: 'files', command: process.execPath, args: [FILESYSTEM, site] }],
      approvals: { hold: '0s' },
      policies: [
        { id: 'brief', match: { tool: 'append' }, effect: 'pending', approvals: { expires: '1500ms' } },
        { id: 'publish', match: { server: 'files' }, effect: 'pending', approvals: { hold: '45s' } },
        { id: 'refunds', match: { tool: 'refund' }, effect: 'pending' },
        { id: 'rest', match: {}, effect: 'allow' },
      ],
    };
  });
});
afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

const metaOf = (result) => result._meta['countersign/request'];

async function pending(tool, args) {
  const { body } = await gateway.agent().submit('pay', tool, args, { wait: 0 });
  return eventually(async () => {
    const { body: request } = await gateway.approver().get(`/v1/actions/${body.id}`);
    return request.needs && request;
  });
}

const historyOf = async (temporal, hash) => (await temporal.workflow.getHandle(hash).fetchHistory()).events;

test('a held write changes a real file once a person approves, and its receipt verifies', async () => {
  const client = await gateway.mcp('files');
  const args = { path: join(site, 'report.md'), content: '# Report\n' };
  const call = client.callTool({ name: 'write_file', arguments: args });
  const waiting = await eventually(
    async () =>
      (await gateway.approver().get('/v1/actions?status=pending&server=files')).body.items[0] ?? null,
  );
  expect(existsSync(args.path)).toBe(false);
  expect((await gateway.cli(['approve', waiting.id])).code).toBe(0);

  expect(metaOf(await call)).toMatchObject({ id: waiting.id, status: 'succeeded', executed: 'yes' });
  expect(readFileSync(args.path, 'utf8')).toBe(args.content);
  const keys = trustKeys((await gateway.as().get('/v1/keys')).body.items.map(({ pem }) => pem));
  const [envelope] = (await gateway.agent().get(`/v1/actions/${waiting.id}/receipts`)).body.items;
  expect(verifyReceipt(envelope, keys).value).toMatchObject({
    hash: actionHash({ agent: 'local', env: 'dev', server: 'files', tool: 'write_file', args }, null),
    predicate: { status: 'succeeded', policy_id: 'publish', approvals: [{ by: 'admin', channel: 'api' }] },
  });
});

test('50 identical calls at once, with their keys in different orders, make one effect and get 50 answers', async () => {
  const client = await gateway.mcp('pay');
  const entries = Object.entries({ amount: 50, charge: 'ch_50', note: 'race', nested: { a: 1, b: 2 } });
  const results = await Promise.all(
    Array.from({ length: 50 }, (_, index) => {
      const turned = [...entries.slice(index % 4), ...entries.slice(0, index % 4)];
      return client.callTool({
        name: 'charge',
        arguments: Object.fromEntries(index % 2 ? turned.reverse() : turned),
      });
    }),
  );
  expect(mock.effects('charge', { charge: 'ch_50' })).toHaveLength(1);
  expect(
    new Set(
      results.map((result) => `${metaOf(result).id} ${metaOf(result).status} ${result.content.at(-1).text}`),
    ).size,
  ).toBe(1);
  expect(
    results.filter((result) => metaOf(result).status === 'succeeded' && !metaOf(result).duplicate),
  ).toHaveLength(1);
});

test('an idempotent call sent again at once always runs, though the last run is still closing', async () => {
  const client = await gateway.mcp('pay');
  for (let round = 0; round < 30; round++)
    await client.callTool({ name: 'put', arguments: { key: 'hot', value: 'same' } });
  expect(mock.effects('put', { key: 'hot' })).toHaveLength(30);
});

test('an approval after expiry runs nothing, and the timer alone ends the request', async () => {
  const { id } = await pending('append', { text: 'late' });
  await eventually(
    async () => (await gateway.sql(`select status from requests where id = '${id}'`))[0].status === 'expired',
  );
  expect(await gateway.approver().approve(id)).toMatchObject({ status: 409, body: { code: 'not_pending' } });
  expect(mock.calls('append')).toEqual([]);
});

test('an approval for another hash runs nothing, and neither does a second approval', async () => {
  const { id, hash } = await pending('refund', { charge: 'twice', amount: 1 });
  expect(await gateway.approver().approve(id, { hash: '0'.repeat(64) })).toMatchObject({
    status: 409,
    body: { code: 'hash_mismatch' },
  });
  expect(mock.calls('refund', { charge: 'twice' })).toEqual([]);
  expect((await gateway.approver().approve(id, { hash })).status).toBe(200);
  await gateway.waitForStatus(id, 'succeeded');
  expect((await gateway.approver().approve(id)).status).toBe(409);
  expect(mock.calls('refund', { charge: 'twice' })).toHaveLength(1);
});

test('a signal sent straight to Temporal approves nothing', async () => {
  const { id, hash } = await pending('refund', { charge: 'forged', amount: 1 });
  const temporal = await gateway.temporal();
  const timers = async () =>
    (await historyOf(temporal, hash)).filter((event) => event.timerStartedEventAttributes).length;
  await eventually(async () => (await timers()) === 1);
  await temporal.workflow
    .getHandle(hash)
    .signal('ledgerChanged', { requestId: id, vote: 'approve', by: 'admin' });
  // The run has looked at the ledger and gone back to waiting.
  await eventually(async () => (await timers()) >= 2);
  expect((await gateway.approver().get(`/v1/actions/${id}`)).body).toMatchObject({
    status: 'pending',
    approvals: [],
  });
  expect(mock.calls('refund', { charge: 'forged' })).toEqual([]);
});

test('a quick allowed write is sent inside the first workflow task, and a slow one is joined by an activity', async () => {
  const temporal = await gateway.temporal();
  async function activitiesOf(args) {
    const { body } = await gateway.agent().submit('pay', 'charge', args);
    expect([body.status, mock.calls('charge', { charge: args.charge }).length]).toEqual(['succeeded', 1]);
    await temporal.workflow.getHandle(body.hash).result();
    const events = await historyOf(temporal, body.hash);
    return {
      events: events.length,
      activities: events.filter((event) => event.activityTaskScheduledEventAttributes).length,
    };
  }
  // On a busy machine any one call can be slow.
  let tries = 0;
  await eventually(async () => (await activitiesOf({ charge: `quick-${tries++}`, amount: 1 })).events === 7);
  expect(
    (await activitiesOf({ charge: 'slow', amount: 1, fault: { after: 600 } })).activities,
  ).toBeGreaterThan(0);
});

test('a run is found in Temporal by server, tool, agent and status', async () => {
  const { id, hash } = await pending('refund', { charge: 'findable', amount: 1 });
  const temporal = await gateway.temporal();
  const found = async (status) => {
    const query = `CountersignServer = 'pay' and CountersignTool = 'refund' and CountersignAgent = 'local' and CountersignStatus = '${status}'`;
    for await (const run of temporal.workflow.list({ query })) if (run.workflowId === hash) return true;
    return false;
  };
  await eventually(() => found('pending'));
  await gateway.approver().reject(id, { comment: 'use staging' });
  await eventually(() => found('rejected'));
  expect(await temporal.workflow.getHandle(hash).result()).toEqual({ requestId: id, status: 'rejected' });
});

test("the embedded server's indexes hold a run only under the attributes that it has", () => {
  const db = new Database(databaseFile(gateway.state), { readonly: true });
  const entries = db.prepare('select sum(ncell) from dbstat where name glob ?').pluck();
  const holdsRuns = (index) => entries.get(`by_keyword_${String(index + 1).padStart(2, '0')}`) > 0;
  expect(Array.from({ length: 10 }, (_, index) => holdsRuns(index)).filter(Boolean)).toHaveLength(4);
  expect(entries.get('by_bool_*')).toBeNull();
  db.close();
});

test('a pending request survives a restart, and then runs once', async () => {
  const args = { charge: 'restart', amount: 1 };
  const { id } = await pending('refund', args);
  await gateway.restart();
  await gateway.approver().approve(id);
  await gateway.waitForStatus(id, 'succeeded');
  const result = await (await gateway.mcp('pay')).callTool({ name: 'refund', arguments: args });
  expect(metaOf(result)).toMatchObject({ id, status: 'succeeded' });
  expect(mock.effects('refund', { charge: 'restart' })).toHaveLength(1);
});
