import { expect, test } from '@jest/globals';
import { gatedMock, member } from '../support/gated-mock.js';
import { eventually } from '../support/gateway.js';

/** Each budget covers the calls that carry its id as their `note`. */
const budget = (id: string, terms: object) => ({
  id,
  match: { if: `args.note == '${id}'` },
  per: '1h',
  ...terms,
});

const rig = gatedMock({
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1')],
  policies: [
    { id: 'ask', match: { if: 'args.ask' }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  // On a busy machine a burst can keep a claim from the wire for seconds, and it would then go unsent.
  timing: { send_by: '1m' },
  tools: [{ match: { tool: 'refund' }, no_effect_if: "'No such charge' in result.text" }],
  budgets: [
    budget('race', { limit: 50 }),
    budget('exact', { sum: 'args.amount', limit: 0.3 }),
    budget('split', { sum: 'args.amount', limit: 100 }),
    budget('odd', { sum: 'args.cost', limit: 100 }),
    budget('each', { limit: 1, each: 'agent' }),
    budget('minted', { limit: 1, each: 'agent' }),
    budget('back', { limit: 1 }),
    budget('lost', { limit: 1 }),
    budget('claim', { limit: 1 }),
    budget('asks', { limit: 1, over: 'pending' }),
    budget('slides', { limit: 1, per: '1s' }),
  ],
});

let serial = 0;

/** A new action every time. */
const spend = async (note: string, args: object = {}, caller = rig.gateway.agent()) =>
  (await caller.submit('pay', 'charge', { amount: 1, note, serial: serial++, ...args })).body;

async function statuses(note: string, amounts: number[]) {
  const seen: string[] = [];
  for (const amount of amounts) seen.push((await spend(note, { amount })).status);
  return seen;
}

async function mint(parent, budgets: object[] = []) {
  const terms = { name: 'sub', allow: [{ server: '*', tool: '*' }], expires: '1h', budgets };
  return rig.gateway.as((await parent.post('/v1/grants', terms)).body.token);
}

test('200 racing calls against a budget for 50 make exactly 50 effects', async () => {
  const answers = await Promise.all(Array.from({ length: 200 }, () => spend('race')));
  const ended = [];
  const endings = ['succeeded', 'denied'];
  for (const answer of answers)
    ended.push(
      endings.includes(answer.status)
        ? answer
        : await rig.gateway.waitForStatus(answer.id, endings, { timeoutMs: 300_000 }),
    );
  expect(rig.effects('race')).toBe(50);
  expect(ended.filter(({ status }) => status === 'succeeded')).toHaveLength(50);
  const { items } = (await rig.gateway.approver().get('/v1/budgets')).body;
  expect(items.find((each) => each.budget === 'race')).toMatchObject({ used: '50', left: '0' });
}, 400_000);

test('0.1 and 0.2 do not exceed 0.3', async () => {
  expect(await statuses('exact', [0.1, 0.2, 1e-18])).toEqual(['succeeded', 'succeeded', 'denied']);
  expect(rig.effects('exact')).toBe(2);
});

test('splitting an amount gains nothing, and the agent is told what is left and when it frees up', async () => {
  expect(await statuses('split', [120, 40, 40])).toEqual(['denied', 'succeeded', 'succeeded']);
  const { status, reason } = await spend('split', { amount: 40 });
  expect(status).toBe('denied');
  expect(reason).toMatch(/\b20\b/);
  expect(reason).toMatch(/frees/);
  expect(rig.effects('split')).toBe(2);
});

test.each([-1, '5', true, null, undefined, [1]])('the amount %j is denied', async (cost) => {
  expect((await spend('odd', { cost })).status).toBe('denied');
  expect(rig.effects('odd')).toBe(0);
});

test('each value of `each` has a pool of its own, and a duplicate costs nothing', async () => {
  await spend('each', { serial: 0 });
  expect(await spend('each', { serial: 0 })).toMatchObject({ status: 'succeeded', duplicate: true });
  expect((await spend('each')).status).toBe('denied');
  expect((await spend('each', {}, rig.gateway.agent('other-bot'))).status).toBe('succeeded');
  expect(rig.effects('each')).toBe(2);
});

test("minting a grant gains nothing: a call spends its agent's budgets and every ancestor's", async () => {
  const roomy = (id: string) => [budget(id, { limit: 1000 })];
  await spend('minted');
  expect((await spend('minted', {}, await mint(rig.gateway.agent(), roomy('minted')))).status).toBe('denied');

  const parent = await mint(rig.gateway.agent(), [budget('family', { limit: 2 })]);
  for (let child = 0; child < 3; child++) await spend('family', {}, await mint(parent, roomy('family')));
  expect((await spend('family', {}, parent)).status).toBe('denied');
  expect([rig.effects('minted'), rig.effects('family')]).toEqual([1, 2]);
});

test('a charge is given back only when nothing ran', async () => {
  const refund = await rig.gateway
    .agent()
    .submit('pay', 'refund', { charge: 'missing', amount: 1, note: 'back' });
  expect(refund.body).toMatchObject({ status: 'failed', executed: 'no' });
  expect(await statuses('back', [1, 1])).toEqual(['succeeded', 'denied']);

  const lost = await spend('lost', { fault: { kind: 'reset', commit: false } });
  expect([lost.status, (await spend('lost')).status]).toEqual(['ambiguous', 'denied']);
  expect([rig.effects('back'), rig.effects('lost')]).toEqual([1, 0]);
});

test('the charge is made at the claim: two approvals do not stretch a budget for one', async () => {
  const held = [];
  for (const amount of [1, 2]) held.push(await rig.pending('charge', { amount, ask: true, note: 'claim' }));
  await Promise.all(held.map(({ id }) => rig.gateway.approver().post(`/approve/${id}`)));
  expect(rig.effects('claim')).toBe(1);
});

test('with `over: pending` a person may let a call past the limit', async () => {
  await spend('asks');
  const { id } = await rig.pending('charge', { amount: 2, note: 'asks' });
  expect(rig.effects('asks')).toBe(1);
  await rig.gateway.approver().post(`/approve/${id}`);
  expect(rig.effects('asks')).toBe(2);
});

test('the window slides', async () => {
  const first = await spend('slides');
  const second = await eventually(
    async () => {
      const request = await spend('slides');
      return request.status === 'succeeded' && request;
    },
    { everyMs: 250 },
  );
  expect(Date.parse(second.sent_at) - Date.parse(first.sent_at)).toBeGreaterThanOrEqual(1000);
});
