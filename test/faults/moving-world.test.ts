// Nothing crashes here. The agent carries on, an approver steps in, or the operator changes the config.
import { describe, expect, test } from '@jest/globals';
import { gatedMock, member } from '../support/gated-mock.js';
import { until } from '../support/gateway.js';

const ENDED = ['succeeded', 'failed', 'ambiguous', 'denied', 'stale', 'withdrawn'];
const budget = (id, terms) => ({ id, match: { if: `args.note == '${id}'` }, per: '1h', ...terms });
const value = { call: { tool: 'get', args: { key: '{{ args.key }}' } }, optional: true };

const rig = gatedMock({
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1'), member('dev-2')],
  approvals: { hold: '0s', max_prompts: { count: 1000, per: '1m' } },
  timing: { sweep: '1s', heartbeat: '3s' },
  policies: [
    { id: 'never', match: { if: 'args.forbidden' }, effect: 'deny' },
    { id: 'ask', match: { if: 'args.ask' }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  tools: [
    { match: { tool: ['get', 'put', 'delete'] }, target: 'key:{{ args.key }}' },
    { match: { tool: 'put', if: 'args.create' }, kind: 'once' },
    {
      match: { tool: 'put', if: 'args.edit' },
      kind: 'once',
      window: 'until_changed',
      effect_key: 'edit:{{ args.key }}:{{ args.value }}',
      context: { before: { ...value, pin: true } },
    },
    { match: { tool: 'put', if: 'args.seen' }, context: { before: { ...value, pin: 'seen' } } },
    { match: { tool: 'refund' }, effect_key: 'refund:{{ args.charge }}' },
    { match: { tool: 'order' }, undo: { call: { tool: 'append', args: { text: '{{ result.json.id }}' } } } },
  ],
  budgets: [
    budget('observed-budget', { limit: 2 }),
    ...['over', 'over-later', 'over-more', 'over-permit'].map((id) =>
      budget(id, { sum: 'args.amount', limit: 100, over: 'pending' }),
    ),
  ],
});

const submit = async (tool, args, { caller = rig.gateway.agent(), ...more } = {}) =>
  (await caller.submit('pay', tool, args, { wait: 60, ...more })).body;

async function approve({ id }) {
  expect((await rig.gateway.approver().approve(id)).status).toBe(200);
  return rig.gateway.waitForStatus(id, ENDED);
}

/** It runs after its caller has heard "waiting" and gone. */
const runUnheard = async (tool, args) => approve(await rig.pending(tool, args));

async function asModel(name, args) {
  const { content, _meta } = await (await rig.gateway.mcp('pay')).callTool({ name, arguments: args });
  return { ..._meta['countersign/request'], text: content[0].text };
}

const reload = (changes) => rig.gateway.reload({ ...rig.gateway.config, ...changes });

describe('a result that nobody has collected', () => {
  const create = (key, more = { ask: true }) => ({ key, value: 'new', create: true, note: key, ...more });

  test('passes for fresh while the agent has written only elsewhere', async () => {
    const { id } = await runUnheard('put', create('kept'));
    await submit('put', { key: 'elsewhere', value: 'x' });
    expect(await asModel('put', create('kept'))).toMatchObject({ id, duplicate: false, text: 'Done' });
    expect(rig.effects('kept')).toBe(1);
  });

  test.each([
    ['its target', (key) => submit('delete', { key })],
    ['a tool that names no target', (key) => submit('move', { from: key, to: `${key}-moved` })],
  ])('is labelled once the agent has written to %s', async (key, remove) => {
    const { id } = await runUnheard('put', create(key));
    expect((await remove(key)).status).toBe('succeeded');
    const text = expect.stringMatching(/^DUPLICATE/);
    expect(await asModel('put', create(key))).toMatchObject({ id, duplicate: true, text });
    expect(rig.effects(key)).toBe(1);
  });

  test("is never an approver's repeat, which no agent waits for", async () => {
    const args = create('repeated', {});
    const { id } = await submit('put', args);
    const { body: repeat } = await rig.gateway.approver().post(`/v1/actions/${id}/repeat`, { wait: 0 });
    await approve(await rig.gateway.waitForStatus(repeat.id, 'pending'));
    expect(await asModel('put', args)).toMatchObject({
      duplicate: true,
      text: expect.stringMatching(/^DUP/),
    });
    expect(rig.effects('repeated')).toBe(2);
  });

  test('of a read is not given after a later write: the read runs again', async () => {
    await submit('put', { key: 'read', value: 'old' });
    await runUnheard('get', { key: 'read', ask: true });
    await submit('put', { key: 'read', value: 'new' });
    const again = await runUnheard('get', { key: 'read', ask: true });
    expect(await asModel('get', { key: 'read', ask: true })).toMatchObject({ id: again.id, text: 'new' });
    expect((await rig.pending('get', { key: 'read', ask: true })).id).not.toBe(again.id);
  });

  test('is labelled, too, when its reply was still on its way as the agent wrote', async () => {
    const args = create('slow', { fault: { after: 'slow' } });
    const { id } = await submit('put', args, { wait: 0 });
    await until(() => rig.effects('slow'));
    await submit('delete', { key: 'slow' });
    const again = asModel('put', args);
    await until(async () =>
      (await rig.gateway.approver().get(`/v1/actions/${id}/events`)).text.includes('duplicate'),
    );
    rig.mock.openGate('slow');
    expect(await again).toMatchObject({ id, text: expect.stringMatching(/^DUPLICATE/) });
  });
});

describe('window: until_changed', () => {
  const edit = (key, more = {}) => ({ key, value: 'edited', edit: true, note: key, ...more });

  test('a retry applies once, and the same edit runs again after a revert from outside', async () => {
    await Promise.all([1, 2, 3].map(() => submit('put', edit('reverted'))));
    expect([(await submit('put', edit('reverted'))).duplicate, rig.effects('reverted')]).toEqual([true, 1]);
    rig.mock.writeFromOutside('put', { key: 'reverted', value: 'original' });
    await Promise.all([1, 2, 3].map(() => submit('put', edit('reverted'))));
    expect(rig.effects('reverted')).toBe(2);
  });

  test('a result that nobody collected is not handed over after a revert', async () => {
    const { id } = await runUnheard('put', edit('unheard', { ask: true }));
    rig.mock.writeFromOutside('delete', { key: 'unheard' });
    expect((await rig.pending('put', edit('unheard', { ask: true }))).id).not.toBe(id);
  });

  test.each([
    ['first', ['recheck', 'fails']],
    ['second', ['recheck', 'first look', 'fails']],
  ])('it is marked as a duplicate if the %s look at its context failed', async (key, looks) => {
    const args = edit(key, { ask: true });
    const waiting = await rig.pending('put', args);
    for (const look of looks) rig.mock.failNext(look === 'fails' ? 'rpc_error' : { before: 1 }, 'get');
    await approve(waiting);
    await rig.gateway.approver().get(`/v1/actions/${waiting.id}?wait=10`);
    rig.mock.writeFromOutside('delete', { key });
    const answer = await asModel('put', args);
    expect(answer).toMatchObject({
      id: waiting.id,
      duplicate: true,
      text: expect.stringMatching(/^DUPLICATE/),
    });
    expect(rig.effects(key)).toBe(1);
  });

  test.each([
    ['is not recorded yet', { after: 2500 }, 0],
    ['came after the revert', { before: 2500 }, 10],
  ])('it is marked as a duplicate if the first look %s', async (key, delay, wait) => {
    const args = edit(key, { ask: true });
    const waiting = await rig.pending('put', args);
    for (const look of [{ before: 1 }, delay]) rig.mock.failNext(look, 'get');
    await rig.gateway.approver().approve(waiting.id);
    await until(
      async () =>
        (await rig.gateway.approver().get('/v1/actions?status=succeeded')).body.items[0]?.id === waiting.id,
    );
    rig.mock.writeFromOutside('delete', { key });
    if (wait) await rig.gateway.approver().get(`/v1/actions/${waiting.id}?wait=${wait}`);
    expect(await asModel('put', args)).toMatchObject({ id: waiting.id, duplicate: true });
    expect(rig.effects(key)).toBe(1);
  });

  test('the effect key is held for as long', async () => {
    await submit('put', edit('keyed'));
    const reworded = () =>
      submit('put', edit('keyed', { why: 'again' }), { caller: rig.gateway.agent('other-bot') });
    expect((await reworded()).status).toBe('denied');
    rig.mock.writeFromOutside('delete', { key: 'keyed' });
    expect([(await reworded()).status, rig.effects('keyed')]).toEqual(['succeeded', 2]);
  });

  test('a context that cannot be read counts as unchanged', async () => {
    await submit('put', edit('unread'));
    rig.mock.failNext('rpc_error', 'get');
    expect([(await submit('put', edit('unread'))).duplicate, rig.effects('unread')]).toEqual([true, 1]);
  });
});

describe('leaving observe', () => {
  test('keeps its keys, effect keys, charges, unknown outcomes and what the agent saw', async () => {
    const waiting = await rig.pending('charge', { amount: 1, note: 'waiting', ask: true });
    const calls = {
      keyed: () =>
        submit('put', { key: 'k', value: 'v', note: 'keyed-observed' }, { idempotency_key: 'k-1' }),
      plain: () => submit('charge', { amount: 1, note: 'plain' }),
      lost: () => submit('charge', { amount: 1, note: 'lost', fault: 'reset' }),
      waiting: () => submit('charge', { amount: 1, note: 'waiting', ask: true }),
    };
    await reload({ mode: 'observe' });
    for (const call of Object.values(calls)) await call();
    await calls.keyed();
    await submit('refund', { charge: 'ch_o', amount: 1, note: 'effect', forbidden: true });
    for (const amount of [1, 2, 3]) await submit('charge', { amount, note: 'observed-budget' });
    await submit('put', { key: 'seen', value: 'mine', seen: true });
    await reload({ mode: 'enforce' });

    for (const call of Object.values(calls)) expect((await call()).duplicate).toBe(true);
    expect((await rig.gateway.approver().approve(waiting.id)).status).toBe(409);
    expect((await submit('refund', { charge: 'ch_o', amount: 2, note: 'effect' })).status).toBe('denied');
    expect((await submit('charge', { amount: 4, note: 'observed-budget' })).status).toBe('denied');
    rig.mock.writeFromOutside('put', { key: 'seen', value: 'theirs' });
    expect((await submit('put', { key: 'seen', value: 'next', seen: true })).status).toBe('stale');
    const notes = ['keyed-observed', 'plain', 'lost', 'waiting', 'effect', 'observed-budget'];
    expect(notes.map(rig.effects)).toEqual([2, 1, 1, 1, 1, 3]);
  });
});

describe('over: pending', () => {
  const charge = (note, amount, more = {}) => ({ amount, note, ...more });

  test('the question says by how much, and a vote on it lets the call past', async () => {
    await submit('charge', charge('over', 70));
    const held = [await rig.pending('charge', charge('over', 50))];
    expect(held[0].reason).toContain('overruns over by 20.');
    await approve(held[0]);
    held.push(await rig.pending('charge', charge('over', 5)), await rig.pending('charge', charge('over', 6)));
    expect(held[1].reason).toContain('by 5, on top of 20 so far');
    for (const request of held.slice(1)) await approve(request);
    expect(rig.effects('over')).toBe(4);
  });

  test.each([
    ['over-later', 'was within the budget', 10],
    ['over-more', 'was over by less', 60],
  ])('%s: a vote on a call that %s is no consent', async (note, _, spent) => {
    await submit('charge', charge(note, spent));
    const held = await rig.pending('charge', charge(note, 50, { ask: true }));
    await submit('charge', charge(note, 95 - spent));
    expect([(await approve(held)).status, rig.effects(note)]).toEqual(['stale', 2]);
    expect((await rig.pending('charge', held.args)).reason).toContain('by 45.');
  });

  test('nor is a permit, given before or after', async () => {
    const args = charge('over-permit', 150);
    const permit = () =>
      rig.gateway
        .approver()
        .post('/v1/permits', { agent: 'ci-bot', server: 'pay', tool: 'charge', args, expires: '1h' });
    expect((await permit()).status).toBe(201);
    const { id } = await rig.pending('charge', args);
    await permit();
    expect(await rig.gateway.waitForStatus(id, 'pending')).toMatchObject({ approvals: [] });
    expect(rig.effects('over-permit')).toBe(0);
  });
});

test('a receipt names who asked for a repeat, an undo or a withdrawal', async () => {
  const act = async (verb, { id }, by) =>
    (await by.post(`/v1/actions/${id}/${verb}`, verb === 'withdraw' ? {} : { wait: 60 })).body;
  const order = await submit('order', { item: 'tea' });
  const requests = [
    order,
    await act('repeat', order, rig.gateway.approver('dev-2')),
    await act('undo', await submit('order', { item: 'jam' }), rig.gateway.approver('dev-1')),
    await act('withdraw', await rig.pending('charge', { amount: 9, ask: true }), rig.gateway.agent()),
  ];
  expect(requests.map(({ asked_by }) => asked_by)).toEqual([null, 'dev-2', 'dev-1', 'ci-bot']);
  const receipts = await Promise.all(requests.map(({ id }) => rig.receipts(id)));
  expect(receipts.map(([receipt]) => receipt.asked_by)).toEqual([undefined, 'dev-2', 'dev-1', 'ci-bot']);
});

test('a held write tells its agent who paused', async () => {
  await rig.gateway.approver('dev-2').post('/v1/pause');
  const { id, text } = await asModel('charge', { amount: 1, note: 'held' });
  await rig.gateway.approver().post('/v1/resume');
  expect(text).toContain('dev-2 has paused all writes');
  expect(await rig.gateway.waitForStatus(id, 'succeeded')).toMatchObject({ reason: null });
});

test('a replaced token ends its grants and permits, for good, and nobody else’s', async () => {
  const { agents, approvers } = rig.gateway.config;
  const terms = { name: 'sub', allow: [{ server: '*', tool: '*' }], expires: '1h' };
  const mint = async (parent) => (await parent.post('/v1/grants', terms)).body.token;
  const token = await mint(rig.gateway.as(await mint(rig.gateway.agent())));
  const others = rig.gateway.as(await mint(rig.gateway.agent('other-bot')));
  const session = await rig.gateway.mcp('pay', { token });
  const held = await rig.pending('charge', { amount: 1, note: 'rotated', ask: true }, rig.gateway.as(token));
  const permitted = { amount: 2, note: 'rotated', ask: true };
  const permit = { agent: 'ci-bot', server: 'pay', tool: 'charge', args: permitted, expires: '1h' };
  await rig.gateway.approver('dev-2').post('/v1/permits', permit);

  await reload({
    agents: [member('ci-bot', { token: 'a-new-token-0123456789abcdef' }), agents[1]],
    approvers: [approvers[0], member('dev-2', { token: 'another-new-token-0123456789' })],
  });
  const refused = await rig.gateway.as(token).submit('pay', 'charge', { amount: 3, note: 'rotated' });
  expect([refused.status, refused.body.detail]).toEqual([401, expect.stringContaining('was replaced')]);
  await expect(
    session.callTool({ name: 'charge', arguments: { amount: 4, note: 'rotated' } }),
  ).rejects.toThrow();
  await rig.gateway.waitForStatus(held.id, 'denied');

  await reload({ agents, approvers });
  expect((await rig.gateway.as(token).get('/v1/actions')).status).toBe(401);
  expect((await rig.pending('charge', permitted)).approvals).toEqual([]);
  expect(rig.effects('rotated')).toBe(0);
  expect((await submit('charge', { amount: 5 }, { caller: others })).status).toBe('succeeded');
});

test('a success is recorded before the lookups that follow it, so a kill there leaves it known', async () => {
  const args = { key: 'killed', value: 'v', edit: true, note: 'killed', fault: { after: 'written' } };
  const { id } = await submit('put', args, { wait: 0 });
  await until(() => rig.effects('killed'));
  rig.mock.failNext('stall', 'get');
  const reads = rig.mock.calls('get').length;
  rig.mock.openGate('written');
  await until(() => rig.mock.calls('get').length > reads);
  await rig.gateway.restart({ signal: 'SIGKILL' });
  expect(await submit('put', args, { wait: 0 })).toMatchObject({ id, status: 'succeeded' });
  expect([(await rig.receipts(id)).length, rig.effects('killed')]).toEqual([1, 1]);
});
