import { expect, test } from '@jest/globals';
import { gatedMock, member } from '../support/gated-mock.js';
import { eventually, until } from '../support/gateway.js';

const rig = gatedMock({
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1')],
  timing: { send_by: '2s' },
  policies: [
    { id: 'never', match: { tool: 'delete' }, effect: 'deny' },
    { id: 'ask', match: { tool: ['refund', 'order'] }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  tools: [{ match: { tool: 'order' }, context: { stock: { call: { tool: 'list_keys' }, pin: true } } }],
});

const EVERYTHING = [{ server: '*', tool: '*' }];

async function mint(parent, terms: object = {}) {
  const { status, body } = await parent.post('/v1/grants', {
    name: 'sub',
    allow: EVERYTHING,
    expires: '1h',
    ...terms,
  });
  return { ...rig.gateway.as(body.token), ...body, status };
}

const root = () => rig.gateway.agent();
const charge = (caller, note: string, amount = 1) => caller.submit('pay', 'charge', { amount, note });

test('a grant can only narrow: tools, conditions, expiry and policy all still hold below it', async () => {
  const parent = await mint(root(), {
    name: 'small',
    allow: [{ server: 'pay', tool: ['charge', 'delete'], if: 'args.amount <= 5' }],
  });
  const child = await mint(parent, { name: 'wide', expires: '7d' });
  expect([child.status, child.expires_at]).toEqual([201, parent.expires_at]);

  for (const [tool, args] of Object.entries({
    charge: { amount: 6 },
    append: { text: 'a', amount: 1 },
    delete: { key: 'a', amount: 1 },
  })) {
    expect((await child.submit('pay', tool, { ...args, note: 'narrow' })).body.status).toBe('denied');
  }
  expect(rig.mock.calls(undefined, { note: 'narrow' })).toEqual([]);

  const { body } = await charge(child, 'narrow', 5);
  expect(rig.effects('narrow')).toBe(1);
  const grants = [parent, child].map(({ id, name }) => ({ id, name }));
  expect(await rig.receipts(body.id)).toMatchObject([{ agent: 'ci-bot', status: 'succeeded', grants }]);
});

test('a grant gets no stored result, and no request, that it could not have asked for', async () => {
  const { id } = (await charge(root(), 'stored', 100)).body;
  const sub = await mint(root(), { allow: [{ server: 'pay', tool: 'get' }] });
  expect((await charge(sub, 'stored', 100)).body.result ?? null).toBeNull();
  expect([403, 404]).toContain((await sub.get(`/v1/actions/${id}`)).status);
  expect([403, 404]).toContain((await sub.post(`/v1/actions/${id}/repeat`)).status);
  expect((await sub.get('/v1/actions')).body.items.map((each) => each.id)).not.toContain(id);
  expect(rig.effects('stored')).toBe(1);
});

test('minting a grant does not make an old action new', async () => {
  await charge(root(), 'same');
  await charge(await mint(root()), 'same');
  expect(rig.effects('same')).toBe(1);
});

test('a chain has a bounded depth', async () => {
  let last = await mint(root());
  for (let depth = 1; depth < 20 && last.status === 201; depth++) last = await mint(last);
  expect([last.status, last.code]).toEqual([403, 'grant_too_deep']);
});

test.each([
  [{ allow: [] }, 'allow'],
  [{ allow: [{ server: 'pay', tool: '*', if: 'args.amount <' }] }, 'if'],
  [{ expires: 'soon' }, 'duration'],
  [{ budgets: [{ id: 'b', limit: -1, per: '1h' }] }, 'limit'],
  [{ budgets: [{ id: 'b', limit: 1, per: '1h', sum: '1 +' }] }, 'sum'],
])('the terms %j are refused', async (terms, cause) => {
  expect(await mint(root(), terms)).toMatchObject({ status: 400, detail: expect.stringContaining(cause) });
});

test("an unknown outcome holds a grant's budget until a person says that nothing ran", async () => {
  const sub = await mint(root(), { budgets: [{ id: 'calls', limit: 1, per: '1h' }] });
  const lost = await sub.submit('pay', 'charge', { amount: 1, fault: { kind: 'reset', commit: false } });
  expect((await charge(sub, 'settled')).body.status).toBe('denied');
  const resolve = () =>
    rig.gateway.approver().post(`/v1/actions/${lost.body.id}/resolve`, { executed: 'no', note: 'Not there' });
  await eventually(async () => (await resolve()).status === 200, { everyMs: 250 });
  expect((await charge(sub, 'settled')).body.status).toBe('succeeded');
  expect(rig.effects('settled')).toBe(1);
});

test('an expired grant calls nothing', async () => {
  const sub = await mint(root(), { expires: '1ms' });
  await eventually(() => Date.now() > Date.parse(sub.expires_at));
  expect((await charge(sub, 'expired')).status).toBe(401);
  expect(rig.effects('expired')).toBe(0);
});

test('revoking stops a grant and all below it, with their pending and approved requests', async () => {
  const [parent, sibling] = [await mint(root()), await mint(root())];
  const child = await mint(parent);
  const pending = await rig.pending('refund', { charge: 'c', amount: 1, note: 'revoked' }, child);
  const approved = await rig.pending('order', { item: 'a', note: 'revoked' }, child);
  // Holds the approved request in the lookup that comes just before its claim.
  const lookups = rig.mock.calls('list_keys').length;
  rig.mock.failNext({ before: 'revoked' }, 'list_keys');
  await rig.gateway.approver().approve(approved.id);
  await until(() => rig.mock.calls('list_keys').length > lookups);

  for (const stranger of [child, sibling, rig.gateway.agent('other-bot')]) {
    expect([403, 404]).toContain((await stranger.delete(`/v1/grants/${parent.id}`)).status);
  }
  expect((await root().delete(`/v1/grants/${parent.id}`)).body.revoked_at).toEqual(expect.any(String));
  rig.mock.openGate('revoked');

  for (const caller of [parent, child]) expect((await charge(caller, 'revoked')).status).toBe(401);
  expect((await rig.gateway.approver().approve(pending.id)).status).toBe(409);
  for (const { id } of [pending, approved]) await rig.gateway.waitForStatus(id, ['denied', 'withdrawn']);
  expect((await charge(sibling, 'sibling')).body.status).toBe('succeeded');
  expect(rig.effects('revoked')).toBe(0);
});

test('a token is shown once, and an agent sees only its own grants', async () => {
  const { id, token } = await mint(root());
  const stored = JSON.stringify(await rig.gateway.sql('select * from grants'));
  const listed = (await rig.gateway.approver().get('/v1/grants')).text;
  for (const text of [stored, listed]) expect(text).toContain(id);
  expect(stored + listed + rig.gateway.logs()).not.toContain(token);
  expect((await rig.gateway.agent('other-bot').get('/v1/grants')).body.items).toEqual([]);
});
