import { describe, expect, test } from '@jest/globals';
import { gatedMock, member } from '../support/gated-mock.js';
import { eventually } from '../support/gateway.js';

/** Each entry covers the calls that carry its name as their `case`. */
const entry = (name: string, tool: string, rules: object) => ({
  match: { tool, if: `args.case == '${name}'` },
  ...rules,
});
const stored = (more: object) => ({
  stored: { call: { tool: 'get', args: { key: '{{ args.key }}' } }, optional: true, ...more },
});
const balance = {
  call: { tool: 'get_charge', args: { charge: '{{ args.charge }}' } },
  value: 'result.json.balance',
};
const quarantine = (within: string) => ({
  instead: { tool: 'move', args: { from: '{{ args.key }}', to: 'trash/{{ request.id }}' } },
  undo: {
    call: { tool: 'move', args: { from: 'trash/{{ request.id }}', to: '{{ args.key }}' } },
    within,
    afterwards: { tool: 'delete', args: { key: 'trash/{{ request.id }}' } },
  },
});

const rig = gatedMock({
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1')],
  approvals: { max_prompts: { count: 1000, per: '1m' } },
  policies: [
    { id: 'closed', match: { if: "args.case == 'closed'" }, effect: 'deny' },
    { id: 'all', match: {}, effect: 'allow', require_approval_if: 'args.ask' },
  ],
  tools: [
    { match: { tool: 'order' }, hide: true },
    { match: { tool: ['put', 'delete'] }, target: 'key:{{ args.key }}' },
    { match: { tool: 'refund' }, target: 'charge:{{ args.charge }}' },
    entry('paths', 'put', { paths: { args: ['key'], allow: ['/srv/site'] } }),
    entry('seen', 'put', { context: stored({ pin: 'seen' }) }),
    entry('closed', 'put', {
      context: stored({}),
      summary: 'Replace {{ context.stored }}',
      diff: { before: 'context.stored', after: 'args.value' },
    }),
    entry('checked', 'refund', {
      context: { balance: { ...balance, pin: true, send_as: 'expected' } },
      refuse: [{ if: 'context.balance < args.amount', reason: 'More than is left' }],
    }),
    entry('undo', 'refund', {
      undo: { call: { tool: 'cancel_refund', args: { id: '{{ result.json.id }}' } } },
    }),
    entry('kept', 'delete', quarantine('1h')),
    entry('purged', 'delete', quarantine('1s')),
  ],
});

const submit = async (tool: string, args: object, agent?: string) =>
  (await rig.gateway.agent(agent).submit('pay', tool, args)).body;
const effects = (tool: string, where: object) => rig.mock.effects(tool, where).length;
const ending = (id: string) => rig.gateway.waitForStatus(id, ['succeeded', 'failed', 'stale', 'denied']);
const undo = (id: string) => rig.gateway.approver().post(`/v1/actions/${id}/undo`);

async function approve(id: string) {
  await rig.gateway.approver().approve(id);
  return ending(id);
}

describe('before anyone is asked', () => {
  test.each([
    ['refund', { charge: 'g1', amount: '42' }, 'input schema'],
    ['order', { item: 'a' }, 'not available'],
    ['put', { case: 'paths', key: '/srv/site/../site-old/a', value: 'v' }, 'outside'],
    ['refund', { case: 'checked', charge: 'g2', amount: 10_001 }, 'More than is left'],
    ['refund', { case: 'checked', charge: 'missing', amount: 1 }, 'lookup balance failed'],
  ])('%s %j is denied, with a receipt', async (tool, args, reason) => {
    const request = await submit(tool, { ...args, ask: true, note: reason });
    expect(request).toMatchObject({
      status: 'denied',
      executed: 'no',
      reason: expect.stringContaining(reason),
    });
    expect(rig.mock.calls(tool, { note: reason })).toEqual([]);
    expect(await rig.receipts(request.id)).toMatchObject([{ status: 'denied' }]);
  });

  test('a path inside runs, and a hidden tool is not listed', async () => {
    await submit('put', { case: 'paths', key: '/srv/site/a', value: 'v' });
    expect(effects('put', { key: '/srv/site/a' })).toBe(1);
    const names = (await (await rig.gateway.mcp('pay')).listTools()).tools.map(({ name }) => name);
    expect(names).toContain('refund');
    expect(names).not.toContain('order');
  });

  test('a denied call does not show its agent what the lookups read', async () => {
    await submit('put', { key: 'private', value: 'not-for-this-agent' }, 'other-bot');
    const request = await submit('put', { case: 'closed', key: 'private', value: 'v' });
    expect(request.status).toBe('denied');
    for (const path of [`/v1/actions/${request.id}`, '/v1/actions']) {
      expect((await rig.gateway.agent().get(path)).text).not.toContain('not-for-this-agent');
    }
  });
});

describe('a world that moves', () => {
  test('a pinned value that changes during the wait makes the request stale, and says what changed', async () => {
    const held = await rig.pending('refund', { case: 'checked', charge: 'p1', amount: 10, ask: true });
    expect(held.context).toEqual({ balance: 10_000 });
    await submit('refund', { charge: 'p1', amount: 1 }, 'other-bot');
    const ended = await approve(held.id);
    expect(ended).toMatchObject({
      status: 'stale',
      reason: expect.stringMatching(/state changed, read it again/i),
    });
    expect(ended.reason).toMatch(/10000.*9999/);
    expect(effects('refund', { charge: 'p1', amount: 10 })).toBe(0);
  });

  test('what an agent has read is not overwritten once it has changed, until it is read again', async () => {
    const write = (value: string) => submit('put', { case: 'seen', key: 's1', value });
    await submit('put', { key: 's1', value: 'first' }, 'other-bot');
    await submit('get', { key: 's1' });
    await submit('put', { key: 's1', value: 'second' }, 'other-bot');
    expect((await write('mine')).status).toBe('stale');
    expect(effects('put', { key: 's1', value: 'mine' })).toBe(0);
    await submit('get', { key: 's1' });
    expect((await write('mine')).status).toBe('succeeded');
    expect((await write('mine again')).status).toBe('succeeded');
  });

  test('a changed definition makes a pending request stale; `send_as` follows the live schema', async () => {
    await submit('refund', { case: 'checked', charge: 'd1', amount: 1 });
    const held = await rig.pending('refund', { charge: 'd2', amount: 1, ask: true });
    const inputSchema = { type: 'object', properties: { expected: { type: 'number' } } };
    rig.mock.control({ tools: { refund: { inputSchema } } });
    expect(await approve(held.id)).toMatchObject({
      status: 'stale',
      reason: expect.stringContaining('definition'),
    });
    expect(effects('refund', { charge: 'd2' })).toBe(0);

    await submit('refund', { case: 'checked', charge: 'd1', amount: 2 });
    await submit('refund', { case: 'checked', charge: 'd1', amount: 3, expected: 7 });
    const sent = rig.mock.effects('refund', { charge: 'd1' }).map(({ args }) => args.expected);
    expect(sent).toEqual([undefined, 9999, 7]);
  });
});

describe('memory', () => {
  test('a rejection answers the same call, and makes another on its target ask', async () => {
    const args = { charge: 'm1', amount: 900, ask: true };
    const first = await rig.pending('refund', args);
    await rig.gateway.approver().reject(first.id, { comment: 'use staging' });
    const again = await submit('refund', args);
    expect(again).toMatchObject({ id: first.id, status: 'rejected' });
    expect(JSON.stringify(again)).toContain('use staging');

    const reworded = await rig.pending('refund', { charge: 'm1', amount: 899 });
    expect(reworded.earlier).toMatchObject([{ id: first.id, status: 'rejected' }]);
    expect(effects('refund', { charge: 'm1' })).toBe(0);
    expect((await submit('refund', { charge: 'm2', amount: 899 })).status).toBe('succeeded');
  });

  test('an unknown outcome makes another call on its target ask', async () => {
    expect((await submit('refund', { charge: 'm3', amount: 1, fault: 'reset' })).status).toBe('ambiguous');
    await rig.pending('refund', { charge: 'm3', amount: 2 });
    expect(effects('refund', { charge: 'm3' })).toBe(1);
  });
});

describe('undo', () => {
  test('it runs once, with a receipt, and the action can then run again', async () => {
    const args = { case: 'undo', charge: 'u1', amount: 5 };
    const done = await submit('refund', args);
    const [{ body: reversal }] = await Promise.all([undo(done.id), undo(done.id)]);
    expect((await ending(reversal.id)).status).toBe('succeeded');
    expect(await rig.receipts(reversal.id)).toMatchObject([{ status: 'succeeded', tool: 'cancel_refund' }]);
    expect(rig.mock.calls('cancel_refund')).toHaveLength(1);
    expect(await submit('refund', args)).toMatchObject({ status: 'succeeded', duplicate: false });
    expect(effects('refund', { charge: 'u1' })).toBe(2);
  });

  test('a delete becomes a move, which an undo takes back', async () => {
    await submit('put', { key: 'q1', value: 'precious' });
    const { id } = await submit('delete', { case: 'kept', key: 'q1' });
    expect(effects('move', { from: 'q1', to: `trash/${id}` })).toBe(1);
    await ending((await undo(id)).body.id);
    expect((await submit('get', { key: 'q1' })).result.content[0].text).toBe('precious');
    expect(effects('delete', {})).toBe(0);
  });

  test('it is stale once the target has been written again', async () => {
    await submit('put', { key: 'q2', value: 'old' });
    const { id } = await submit('delete', { case: 'kept', key: 'q2' });
    await submit('put', { key: 'q2', value: 'new' });
    expect((await ending((await undo(id)).body.id)).status).toBe('stale');
    expect(effects('move', { to: 'q2' })).toBe(0);
  });

  test('around the deadline, each is either undone or purged, and never both', async () => {
    const ids = await Promise.all(
      [0, 700, 900, 1000, 1100, undefined].map(async (delayMs) => {
        await submit('put', { key: `race-${delayMs}`, value: 'v' });
        const { id } = await submit('delete', { case: 'purged', key: `race-${delayMs}` });
        if (delayMs !== undefined)
          await new Promise((resolve) => setTimeout(resolve, delayMs)).then(() => undo(id));
        return id;
      }),
    );
    const sentFor = (id: string) => [
      ...rig.mock.calls('move', { from: `trash/${id}` }),
      ...rig.mock.calls('delete', { key: `trash/${id}` }),
    ];
    await eventually(() => ids.every((id) => sentFor(id).length > 0));
    expect(sentFor(ids.at(-1))).toMatchObject([{ tool: 'delete' }]);
    expect((await undo(ids.at(-1))).status).toBe(409);
    expect(ids.map((id) => sentFor(id).length)).toEqual(ids.map(() => 1));
  });
});
