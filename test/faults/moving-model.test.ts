// The real service, engine and ledger, in a world that moves. The test stands in for Temporal, and runs each
// request whenever it likes. The upstream is a map that its owner also writes to.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { isOpen } from '../../src/core/request.js';
import { compileRules, endReplacedAuthority } from '../../src/service/rules.js';
import { ledgerIsPostgres } from '../support/gateway.js';
import { inProcessNode } from '../support/in-process-node.js';
import { startLedgers } from '../support/ledger-rig.js';
import { configOf } from '../support/rulebook.js';

const SEED = Number(process.env.SEED ?? 20261228);
const APPROVER = { type: 'approver', name: 'dev-1', roles: [] };
const KEYS = ['a', 'b'];
const ACTIONS = KEYS.flatMap((key) => [
  { tool: 'create', args: { key, ask: true } },
  { tool: 'edit', args: { key, ask: key === 'a' } },
  { tool: 'get', args: { key, ask: true } },
  { tool: 'delete', args: { key } },
  { tool: 'put', args: { key }, idempotencyKey: `put-${key}` },
]);

const settings = ({ mode, token, edition }) => ({
  mode,
  servers: [{ name: 'store', transport: 'http', base_url: 'http://127.0.0.1:1/never-dialled' }],
  agents: [{ name: 'ci-bot', token: `token-of-the-agent-${token}` }],
  approvers: [{ name: 'dev-1', token: 'token-of-the-approver' }],
  approvals: { max_prompts: { count: 1000, per: '1m' } },
  policies: [{ id: `edition-${edition}`, match: {}, effect: 'allow', require_approval_if: 'args.ask' }],
  tools: [
    { match: {}, target: '{{ args.key }}', window: 'forever' },
    { match: { tool: 'get' }, kind: 'read' },
    { match: { tool: ['delete', 'put'] }, kind: 'idempotent' },
    {
      match: { tool: 'edit' },
      window: 'until_changed',
      context: { before: { call: { tool: 'look', args: { key: '{{ args.key }}' } }, pin: true } },
    },
  ],
});

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

const move = (name, weight) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), which: fc.nat(999) }),
});
const WEIGHTS = {
  call: 12,
  callAgain: 8,
  run: 14,
  approve: 8,
  poll: 1,
  repeat: 1,
  outside: 3,
  mode: 1,
  reload: 1,
  rotate: 1,
  backUp: 1,
  rollBack: 1,
};
const moves = fc.array(fc.oneof(...Object.entries(WEIGHTS).map(([name, weight]) => move(name, weight))), {
  minLength: 100,
  maxLength: 160,
  size: 'max',
});

async function createWorld(seen) {
  let rig = await ledgers.fresh({}, Date.now);
  const state = { mode: 'enforce', token: 0, edition: 0 };
  const store = new Map();
  /** Every call that reached the upstream, in order. */
  const sent = [];
  let requests = [];
  let rules, gate, steps, helper, running, backup;
  const recent = (list, which) => list[list.length - 1 - (which % Math.min(list.length, 3))];

  function arrive({ tool, args: { key } }) {
    if (tool === 'look') return store.get(key);
    const { action, observed, origin, token } = running;
    expect([running.sent, token ?? state.token]).toEqual([undefined, state.token]);
    // At most once, whatever the mode was the first time. Only a lost ledger may forget.
    const earlier = sent.filter(
      (each) => each.action === action && !each.forgotten && each.origin === 'call',
    );
    if (!observed && origin === 'call') {
      if (tool === 'create' || tool === 'put') expect(earlier).toEqual([]);
      if (tool === 'edit' && earlier.length > 0 && store.get(key) === 'edit')
        expect(sent.findLast((each) => each.action === action)).not.toBe(earlier.at(-1));
      if (tool === 'edit' && earlier.length > 0) seen.add('an edit ran again');
    }
    running.sent = sent.push(running);
    if (tool !== 'get') store.set(key, tool);
    return store.get(key);
  }

  const upstreams = {
    describe: async () => ({ serverInfo: { name: 'store' } }),
    listTools: async () => ACTIONS.map(({ tool }) => ({ name: tool })),
    callTool: async (_route, call) => ({
      kind: 'result',
      result: { content: [{ type: 'text', text: arrive(call) ?? '' }] },
    }),
  };

  async function reload() {
    rules = compileRules(configOf(settings(state)));
    await endReplacedAuthority(rig.ledger, rules.config);
  }

  const signIn = async (token) => (await gate.authenticate(token, { loopback: false })).value;
  const agent = () => signIn(settings(state).agents[0].token);

  async function mintHelper() {
    const terms = { name: 'helper', allow: [{ server: '*', tool: '*' }], budgets: [], expiresMs: 1e9 };
    helper = { secret: (await gate.grant(await agent(), terms)).value.token, token: state.token };
  }

  async function start() {
    ({ gate, steps } = inProcessNode(rig.ledger, upstreams, () => rules));
    rig.ledger.feed.changes.on(({ id, status }) => {
      if (status === 'executing') running = requests.find((each) => each.id === id);
    });
    await rig.ledger.keepWitness();
    await reload();
    await mintHelper();
  }

  function note({ id, hash, origin, status }, action, token) {
    if (!requests.some((each) => each.id === id))
      requests.push({ id, hash, action, token, origin: origin.type, observed: state.mode === 'observe' });
    const request = requests.find((each) => each.id === id);
    return { request, ended: !isOpen(status) };
  }

  /** No answer that looks fresh, for a call that was not sent and whose effect is gone. */
  function checkFresh(request) {
    const { tool, args } = request.action;
    const writesSince = sent
      .slice(request.sent)
      .filter(({ action }) => action.tool !== 'get' && action.args.key === args.key);
    expect({ heard: request.heard, origin: request.origin, writesSince }).toEqual({
      origin: 'call',
      writesSince: [],
    });
    if (tool === 'edit') expect(store.get(args.key)).toBe('edit');
    seen.add('collected late');
  }

  async function call(action, underGrant) {
    const who = underGrant ? await signIn(helper.secret) : await agent();
    const answer = await gate.submit(who, { server: 'store', ...action }, { waitMs: 0 });
    const { status, duplicate } = answer.value.request;
    const { request, ended } = note(answer.value.request, action, underGrant ? helper.token : undefined);
    if (status === 'succeeded' && !duplicate) checkFresh(request);
    if (status === 'succeeded' && duplicate)
      seen.add(request.observed ? 'observed, and remembered' : 'labelled');
    if (status === 'succeeded' && duplicate && !request.heard) seen.add('overtaken');
    request.heard ||= ended || undefined;
  }

  const on = (act) => (which) => requests.length > 0 && act(recent(requests, which), which);
  await start();
  return {
    call: (which) => call(ACTIONS[which % ACTIONS.length], which % 7 === 0),
    callAgain: (which) => sent.length > 0 && call(recent(sent, which).action, false),
    poll: on(async (request) => {
      const { status } = (await gate.status(await agent(), request.id)).value.request;
      request.heard ||= !isOpen(status) || undefined;
    }),
    run: on(async ({ id, hash }, which) => {
      // As on a node that judged it, and died before the claim.
      if (which % 4 === 0) return steps.perform('judge', id);
      for (const { step, requestId } of (await steps.advance(hash)).tasks)
        await steps.perform(step, requestId);
    }),
    async approve() {
      for (const { id } of (await gate.list(APPROVER, { status: 'pending' })).value.items)
        await gate.vote(APPROVER, id, { vote: 'approve', channel: 'api' });
    },
    repeat: on(async ({ id, action }) => {
      const answer = await gate.repeat(APPROVER, id, undefined, { waitMs: 0 });
      if (answer.ok) note(answer.value.request, action);
    }),
    outside: (which) => store.set(KEYS[which % KEYS.length], 'original'),
    mode: (which) => ((state.mode = which % 3 === 0 ? 'observe' : 'enforce'), reload()),
    reload: () => (state.edition++, reload()),
    async rotate() {
      state.token++;
      await reload();
      expect(await signIn(helper.secret)).toBeUndefined();
      await mintHelper();
    },
    backUp: async () => (backup = { file: await rig.copy(), requests: [...requests] }),
    async rollBack() {
      if (!backup) return;
      rig = await rig.putBack(backup.file);
      await rig.ledger.recover({ by: 'operator', probeAfterMs: 1000 });
      for (const request of requests) request.forgotten ||= !backup.requests.includes(request);
      if (requests.some((request) => request.sent && !request.forgotten)) seen.add('rolled back');
      [requests, backup] = [backup.requests, undefined];
      await start();
    },
  };
}

test(`outside writes, late collection, mode switches, reloads, new tokens and restores keep the promises (seed ${SEED})`, async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(moves, async (made) => {
      const world = await createWorld(seen);
      for (const { name, which } of made) await world[name](which);
      await ledgers.closeAll();
    }),
    { seed: SEED, numRuns: Number(process.env.RUNS ?? (ledgerIsPostgres ? 14 : 40)), endOnFailure: true },
  );
  // A model that never got this far would prove nothing.
  const reached = [
    'collected late',
    'labelled',
    'overtaken',
    'an edit ran again',
    'observed, and remembered',
    'rolled back',
  ];
  expect([...seen]).toEqual(expect.arrayContaining(reached));
}, 240_000);
