// What one caller may learn of, and do to, the requests of another.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually, startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const CARD = '4111111111111111';

let gateway, mock;
beforeAll(async () => {
  mock = await startMock({ transport: 'http' });
  gateway = await startGateway({
    servers: [mock.server('pay')],
    agents: ['ci-bot', 'ops-bot'].map((name) => ({ name, token: `${name}-token-for-tests` })),
    approvals: { hold: '0s' },
    policies: [
      { id: 'asks', match: { tool: 'put' }, effect: 'pending' },
      { id: 'rest', match: {}, effect: 'allow' },
    ],
    budgets: Object.entries({
      changed: 'upper(args.item)',
      cut: "capture(args.item, '.(.*)')",
      joined: "agent + '/' + args.item",
      open: 'args.shop',
    }).map(([id, each]) => ({ id, each, match: { if: 'args.shop' }, limit: 2, per: '1h' })),
    tools: [
      {
        match: { tool: 'put' },
        target: '{{ args.key }}',
        context: { seen: { call: { tool: 'get_charge', args: { charge: 'hidden-state' } } } },
      },
      {
        match: { tool: 'order' },
        redact: ['item'],
        undo: { call: { tool: 'cancel_refund', args: { id: '{{ args.item }}' } } },
      },
      { match: { tool: 'cancel_refund' }, summary: 'Cancel {{ args.id }}' },
      {
        match: { tool: 'refund' },
        context: {
          balance: {
            call: { tool: 'get_charge', args: { charge: '{{ args.charge }}' } },
            value: 'result.json.balance',
          },
        },
        refuse: [{ if: 'context.balance < args.amount', reason: 'More than is left' }],
      },
    ],
  });
});
afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

const call = async (caller, tool, args, more) => (await caller.submit('pay', tool, args, more)).body;

async function subAgent(tool) {
  const { body } = await gateway
    .agent()
    .post('/v1/grants', { name: 'helper', allow: [{ server: 'pay', tool }], expires: '1h' });
  return gateway.as(body.token);
}

async function rejected(args) {
  const { id } = await call(gateway.agent(), 'put', args);
  await gateway.waitForStatus(id, 'pending');
  await gateway.approver().reject(id, { comment: 'for your eyes only' });
  return id;
}

test("a rejection is not a way to read outside one's grant", async () => {
  const args = { key: 'a', value: 'v' };
  const id = await rejected(args);
  const narrow = await subAgent('list_keys');
  const answer = await call(narrow, 'put', args);
  expect(answer.status).toBe('denied');
  expect(JSON.stringify(answer)).not.toMatch(/hidden-state|for your eyes/);
  expect((await narrow.get(`/v1/actions/${id}`)).status).toBe(404);
});

test('earlier attempts on a target are shown to the approver, and not to another agent', async () => {
  const first = await rejected({ key: 'b', value: 'v' });
  const other = gateway.agent('ops-bot');
  const { id } = await call(other, 'put', { key: 'b', value: 'w' });
  expect((await gateway.waitForStatus(id, 'pending')).earlier).toMatchObject([{ id: first }]);
  for (const path of [`/v1/actions/${id}`, '/v1/actions'])
    expect((await other.get(path)).text).not.toMatch(/for your eyes|ci-bot/);
});

test("a sub-agent that shares its parent's result cannot undo it", async () => {
  const { id } = await call(gateway.agent(), 'order', { item: 'shared' });
  const wide = await subAgent('*');
  expect(await call(wide, 'order', { item: 'shared' })).toMatchObject({ id, duplicate: true });
  expect((await wide.post(`/v1/actions/${id}/undo`)).status).toBe(403);
  expect(mock.calls('cancel_refund')).toEqual([]);
});

test('a redacted value stays hidden in the undo, under its new name', async () => {
  const { id } = await call(gateway.agent(), 'order', { item: CARD });
  const undo = await gateway.approver().post(`/v1/actions/${id}/undo`);
  expect(mock.calls('cancel_refund', { id: CARD })).toHaveLength(1);
  expect(undo.body.summary).toBe('Cancel [redacted]');
  expect(undo.text).not.toContain(CARD);
});

const order = (serial) => call(gateway.agent(), 'order', { item: 'secret-item', shop: 'north', serial });
async function poolLabels() {
  const { body } = await gateway.approver().get('/v1/budgets');
  return Object.fromEntries(body.items.map(({ budget, each }) => [budget, each]));
}

test("a budget pool's label shows nothing that was made from a redacted value", async () => {
  await order(1);
  expect(await poolLabels()).toEqual({
    changed: '[redacted]',
    cut: '[redacted]',
    joined: 'ci-bot/[redacted]',
    open: 'north',
  });
});

test('a call whose context retention has erased is still answered as a duplicate', async () => {
  const retry = () => call(gateway.agent(), 'refund', { charge: 'c', amount: 1 }, { idempotency_key: 'k' });
  const { id } = await retry();
  await gateway.reload({ ...gateway.config, retention: { payloads: '1ms' }, timing: { sweep: '200ms' } });
  await eventually(async () => (await gateway.approver().get(`/v1/actions/${id}`)).body.args === null);
  expect(await retry()).toMatchObject({ id, status: 'succeeded', executed: 'yes', duplicate: true });
  expect(mock.effects('refund')).toHaveLength(1);
});

test("retention erases a pool's label, and the pool still counts", async () => {
  await eventually(async () => (await poolLabels()).open === '[erased]');
  expect([(await order(2)).status, (await order(3)).status]).toEqual(['succeeded', 'denied']);
});
