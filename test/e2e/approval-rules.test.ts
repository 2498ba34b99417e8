import { describe, expect, test } from '@jest/globals';
import { gatedMock, member } from '../support/gated-mock.js';
import { eventually } from '../support/gateway.js';

const RULES = {
  role: { roles: ['finance'] },
  owner: { roles: ['owner'] },
  not_owner: { not_owner: true },
  quorum: { roles: ['finance'], quorum: 2 },
  escalates: { roles: ['finance'], escalate: { after: '500ms', roles: ['lead'] } },
  escalates_later: { roles: ['finance'], escalate: { after: '50m', roles: ['lead'] } },
  brief: { expires: '2s' },
  slack_only: { channels: ['slack', 'token'] },
  anyone: {},
};
const PROMPTS_MAX = 25;

const rig = gatedMock({
  agents: [
    member('ci-bot', { owner: 'dev-1' }),
    member('racing-bot'),
    member('noisy-bot'),
    member('permit-bot'),
  ],
  approvers: [
    member('dev-1'),
    member('dev-2', { roles: ['finance'] }),
    member('dev-3', { roles: ['finance'] }),
    member('dev-4', { roles: ['lead'] }),
  ],
  approvals: { max_prompts: { count: PROMPTS_MAX, per: '10m' } },
  policies: [
    { id: 'reads', match: { if: "kind == 'read'" }, effect: 'allow' },
    { id: 'never', match: { if: "args.rule == 'never'" }, effect: 'deny' },
    ...Object.entries(RULES).map(([id, approvals]) => ({
      id,
      match: { if: `args.rule == '${id}'` },
      effect: 'pending',
      approvals,
    })),
  ],
  tools: [
    {
      match: { tool: 'append' },
      context: { head: { call: { tool: 'list_refunds', args: { charge: 'head' } }, pin: true } },
    },
  ],
});

const argsOf = (rule: string, note: string) => ({ amount: 1, rule, note });
const ask = (rule: string, note: string, agent?: string) =>
  rig.pending('charge', argsOf(rule, note), rig.gateway.agent(agent));
const submit = async (rule: string, note: string, agent?: string, more?: object) =>
  (await rig.gateway.agent(agent).submit('pay', 'charge', argsOf(rule, note), more)).body;
const as = (name: string) => rig.gateway.approver(name);
const ends = (id: string, status: string | string[]) => rig.gateway.waitForStatus(id, status);

describe('who may decide', () => {
  test.each([
    ['role', 'dev-1', 'dev-2'],
    ['owner', 'dev-2', 'dev-1'],
    ['not_owner', 'dev-1', 'dev-4'],
    ['escalates_later', 'dev-4', 'dev-2'],
  ])('under %s, not %s but %s', async (rule, outsider, insider) => {
    const { id } = await ask(rule, rule);
    expect(await as(outsider).approve(id)).toMatchObject({ status: 403, body: { code: 'forbidden' } });
    expect(rig.effects(rule)).toBe(0);
    await as(insider).approve(id);
    await ends(id, 'succeeded');
    expect(rig.effects(rule)).toBe(1);
    const [{ approvals }] = await rig.receipts(id);
    expect(approvals).toMatchObject([
      { by: insider, channel: 'api', at: expect.any(String), proof_of_person: true },
    ]);
  });

  test('a vote by a channel that the policy leaves out does not count', async () => {
    const { id } = await ask('slack_only', 'channel');
    expect((await as('dev-2').approve(id)).status).toBe(403);
    expect(rig.effects('channel')).toBe(0);
  });

  test('escalation adds its roles when the timer fires', async () => {
    const { id } = await ask('escalates', 'escalated');
    await eventually(async () => (await ends(id, 'pending')).needs.escalated);
    expect((await as('dev-1').approve(id)).status).toBe(403);
    await as('dev-4').approve(id);
    await ends(id, 'succeeded');
    expect(rig.effects('escalated')).toBe(1);
  });

  test('a quorum needs distinct people', async () => {
    const { id } = await ask('quorum', 'quorum');
    const twice = await Promise.all([as('dev-2').approve(id), as('dev-2').approve(id)]);
    expect(twice.map(({ body }) => body.code ?? body.status).sort()).toEqual(['already_voted', 'pending']);
    expect(rig.effects('quorum')).toBe(0);
    await as('dev-3').approve(id);
    expect((await ends(id, 'succeeded')).approvals.map(({ by }) => by)).toEqual(['dev-2', 'dev-3']);
    expect(rig.effects('quorum')).toBe(1);
  });

  test('one rejection ends a quorum', async () => {
    const { id } = await ask('quorum', 'veto');
    expect(await as('dev-2').post(`/approve/${id}`)).toMatchObject({
      status: 202,
      body: { status: 'pending' },
    });
    expect((await as('dev-3').reject(id)).body.status).toBe('rejected');
    expect(rig.effects('veto')).toBe(0);
  });
});

describe('what a vote lands on', () => {
  test('two held calls, decided in reverse order, each get their own decision', async () => {
    const [small, large] = [await ask('anyone', 'ten'), await ask('anyone', 'nine hundred')];
    await as('dev-1').reject(large.id);
    await as('dev-1').approve(small.id);
    await ends(small.id, 'succeeded');
    expect([rig.effects('ten'), rig.effects('nine hundred')]).toEqual([1, 0]);
  });

  test('a vote cannot change the call, nor count for another hash, nor count twice', async () => {
    const { id } = await ask('anyone', 'exact');
    expect((await as('dev-1').approve(id, { args: { amount: 900 } })).status).toBe(400);
    expect((await as('dev-1').approve(id, { hash: '0'.repeat(64) })).body.code).toBe('hash_mismatch');
    expect(rig.effects('exact')).toBe(0);
    await as('dev-1').approve(id);
    await ends(id, 'succeeded');
    expect(await as('dev-2').approve(id)).toMatchObject({ status: 409, body: { code: 'not_pending' } });
    expect(rig.mock.effects('charge', { note: 'exact' })).toMatchObject([{ args: { amount: 1 } }]);
  });

  test('an approval after expiry runs nothing, and does not pass to the next attempt', async () => {
    const { id } = await submit('brief', 'late', 'ci-bot', { wait: 0 });
    await ends(id, 'expired');
    const next = await submit('brief', 'late', 'ci-bot', { wait: 0 });
    expect((await as('dev-1').approve(id)).body).toMatchObject({
      status: 409,
      detail: expect.stringContaining('expired'),
    });
    expect((await ends(next.id, ['pending', 'expired'])).approvals).toEqual([]);
    expect(rig.effects('late')).toBe(0);
  });

  test('the same arguments in a changed world are stale', async () => {
    const { id } = await rig.pending('append', { text: 'merge', rule: 'anyone', note: 'stale' });
    const move = await rig.pending('refund', { charge: 'head', amount: 1, rule: 'anyone' });
    await as('dev-1').post(`/approve/${move.id}`);
    await as('dev-1').approve(id);
    await ends(id, 'stale');
    expect(rig.effects('stale')).toBe(0);
  });
});

describe('races', () => {
  test('of an approval, a rejection and a withdrawal, the request ends as the winner was told', async () => {
    for (let round = 0; round < 6; round++) {
      const note = `race ${round}`;
      const { id } = await ask('anyone', note, 'racing-bot');
      const moves = [
        async () => ['succeeded', await as('dev-1').approve(id)] as const,
        async () => ['rejected', await as('dev-2').reject(id)] as const,
        async () =>
          ['withdrawn', await rig.gateway.agent('racing-bot').post(`/v1/actions/${id}/withdraw`)] as const,
      ];
      const answers = await Promise.all(moves.map((_, at) => moves[(at + round) % 3]()));
      const won = answers.filter(([, { status }]) => status === 200).map(([ending]) => ending);
      // An approved request can still be withdrawn until it is claimed.
      const winners = won.includes('withdrawn') ? won.filter((ending) => ending !== 'succeeded') : won;
      expect(winners).toHaveLength(1);
      expect(answers.filter(([, { status }]) => status === 409)).toHaveLength(3 - won.length);
      await ends(id, winners);
      expect(rig.effects(note)).toBe(winners[0] === 'succeeded' ? 1 : 0);
      expect(await rig.receipts(id)).toHaveLength(1);
    }
  });

  test('votes cast around the expiry give one ending each, with an effect only on success', async () => {
    const race = async (aheadMs: number) => {
      const note = `expiry ${aheadMs}`;
      const { id } = await submit('brief', note, 'racing-bot', { wait: 0 });
      const { expires_at } = await ends(id, ['pending', 'expired']);
      await eventually(() => Date.now() >= Date.parse(expires_at) - aheadMs, { everyMs: 2 });
      const vote = await as('dev-1').approve(id);
      const { status } = await ends(id, vote.status === 200 ? ['succeeded', 'expired'] : 'expired');
      expect(rig.effects(note)).toBe(status === 'succeeded' ? 1 : 0);
      expect(await rig.receipts(id)).toMatchObject([{ status }]);
      return vote.status;
    };
    expect((await Promise.all([400, 60, 20, 5, 0].map(race))).at(-1)).toBe(409);
  });
});

describe('permits', () => {
  const permit = (by: string, rule: string, note: string, expires = '1h') =>
    as(by).post('/v1/permits', {
      agent: 'permit-bot',
      server: 'pay',
      tool: 'charge',
      args: argsOf(rule, note),
      expires,
    });

  test('one runs that exact action, for that agent, once', async () => {
    const made = await permit('dev-2', 'role', 'permitted');
    expect(made.status).toBe(201);
    await ask('role', 'permitted', 'racing-bot');
    await rig.pending(
      'charge',
      { ...argsOf('role', 'permitted'), amount: 2 },
      rig.gateway.agent('permit-bot'),
    );
    expect(await submit('role', 'permitted', 'permit-bot')).toMatchObject({
      status: 'succeeded',
      approvals: [{ by: 'dev-2', permit: made.body.id }],
    });
    const again = await submit('role', 'permitted', 'permit-bot', { idempotency_key: 'again', wait: 0 });
    await ends(again.id, 'pending');
    expect(rig.effects('permitted')).toBe(1);
  });

  test('one is worth no more than its maker’s vote, and only until it expires', async () => {
    await permit('dev-1', 'role', 'weak');
    await permit('dev-2', 'quorum', 'weak');
    await permit('dev-2', 'quorum', 'weak');
    await permit('dev-2', 'never', 'weak');
    const { expires_at } = (await permit('dev-2', 'anyone', 'weak', '1ms')).body;
    await eventually(() => Date.now() > Date.parse(expires_at));
    expect((await ask('role', 'weak', 'permit-bot')).approvals).toEqual([]);
    expect((await ask('quorum', 'weak', 'permit-bot')).approvals).toHaveLength(1);
    expect((await ask('anyone', 'weak', 'permit-bot')).approvals).toEqual([]);
    expect((await submit('never', 'weak', 'permit-bot')).status).toBe('denied');
    expect(rig.effects('weak')).toBe(0);
  });
});

test('past max_prompts an agent is denied, and no other agent is', async () => {
  const calls = Array.from({ length: PROMPTS_MAX + 3 }, (_, n) =>
    submit('anyone', `noise ${n}`, 'noisy-bot', { wait: 0 }),
  );
  const judged = await Promise.all(
    (await Promise.all(calls)).map(({ id }) => ends(id, ['pending', 'denied'])),
  );
  const denied = judged.filter(({ status }) => status === 'denied');
  expect(denied.map(({ reason }) => reason)).toEqual(Array(3).fill(expect.stringContaining('max_prompts')));
  await ask('anyone', 'quiet');

  // An approved prompt makes room for another, and a rejected one does not.
  const [approved, rejected] = judged.filter(({ status }) => status === 'pending');
  await as('dev-1').reject(rejected.id);
  await ends((await submit('anyone', 'after a no', 'noisy-bot', { wait: 0 })).id, 'denied');
  await as('dev-1').approve(approved.id);
  await ask('anyone', 'after a yes', 'noisy-bot');
});

test('a held call and a rejection, with its reason, outlive a crash', async () => {
  const [held, refused] = [await ask('anyone', 'held'), await ask('anyone', 'refused')];
  await as('dev-1').reject(refused.id, { comment: 'use staging' });
  await rig.gateway.restart({ signal: 'SIGKILL' });

  const resent = await submit('anyone', 'refused');
  expect(resent).toMatchObject({
    id: refused.id,
    status: 'rejected',
    reason: expect.stringContaining('use staging'),
  });
  expect(await rig.receipts(refused.id)).toMatchObject([{ approvals: [{ comment: 'use staging' }] }]);

  await as('dev-1').approve(held.id);
  await ends(held.id, 'succeeded');
  expect(await submit('anyone', 'held')).toMatchObject({ id: held.id, status: 'succeeded' });
  expect([rig.effects('held'), rig.effects('refused')]).toEqual([1, 0]);
});
