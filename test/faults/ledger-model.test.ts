import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { isOpen } from '../../src/core/request.js';
import { trustKeys, verifyExport, verifyReceipt } from '../../src/receipts/verify.js';
import { ledgerIsPostgres } from '../support/gateway.js';
import { MINUTE, OUTCOMES, SEND_BY_MS, signer, startLedgers } from '../support/ledger-rig.js';

const SEED = Number(process.env.SEED ?? 20261225);
const BUDGET = 3;
const CHARGES = [
  { budget: 'calls', each: '', amount: '1', limit: String(BUDGET), perMs: 1e12, over: 'deny' },
];
// The last two are one effect in other words, by another agent.
const ACTIONS = [
  { args: { charge: 'a' }, agent: 'ci-bot', effect: 'a', decision: 'allow' },
  { args: { charge: 'b' }, agent: 'ci-bot', effect: 'b', decision: 'pending' },
  { args: { charge: 'c' }, agent: 'ci-bot', effect: 'c', decision: 'deny' },
  { args: { charge: 'd' }, agent: 'ci-bot', effect: 'd', decision: 'allow', effectKey: 'd' },
  { args: { charge: 'd', note: 'again' }, agent: 'ops-bot', effect: 'd', decision: 'allow', effectKey: 'd' },
];
const keys = trustKeys([signer.publicKey().pem]);

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

const step = (name, weight, fields = {}) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), which: fc.nat(59), ...fields }),
});
const steps = fc.array(
  fc.oneof(
    step('submit', 5),
    step('judge', 7),
    step('vote', 5, {
      choice: fc.constantFrom('approve', 'approve', 'approve', 'reject'),
      by: fc.constantFrom('dev-1', 'dev-1', 'ci-bot'),
    }),
    step('execute', 8),
    step('send', 7, {
      fate: fc.constantFrom('answered', 'answered', 'error', 'refused', 'lost on the way', 'reply lost'),
    }),
    step('record', 6),
    step('crash', 1),
    step('resolve', 2),
    step('repeat', 1),
    step('withdraw', 1),
    step('wait', 2, { ms: fc.constantFrom(10, SEND_BY_MS + 1, 11 * MINUTE) }),
  ),
  { minLength: 80, maxLength: 160, size: 'max' },
);

/** The world around a ledger: senders that may stall or die at any point, and an upstream that removes no duplicates. */
function createWorld(rig, seen) {
  const { ledger, clock } = rig;
  const requests = [];
  const senders = [];
  const nth = (list, index) => list[list.length - 1 - (index % Math.min(list.length, 4))];
  const on = (act) => (move) => requests.length > 0 && act(nth(requests, move.which), move);
  const sender = (ready, act) => (move) => {
    const found = senders.filter(ready);
    return found.length > 0 && act(nth(found, move.which), move);
  };

  async function submit(action, repeats) {
    const { how, record } = await rig.submit(action.args, { agent: action.agent, repeats });
    seen.add(how);
    if (how === 'new') requests.push({ record, action, repeats, claims: 0, effects: 0 });
    // Never swallowed: a stored success stands for an effect that happened.
    if (how === 'stored') expect(requests.find((each) => each.record.id === record.id).effects).toBe(1);
  }

  /** At most once: a second effect takes a person's approval, of a repeat or of a call that reported an error. */
  function takeEffect(request) {
    const earlier = requests.filter(
      ({ action, effects }) => action.effect === request.action.effect && effects > 0,
    );
    const deliberate = request.repeats || earlier.some(({ repeats, erred }) => repeats || erred);
    if (earlier.length > 0) expect(deliberate).toBeTruthy();
    if (earlier.some(({ repeats }) => !repeats)) expect(request.voted).toBe('approve');
    request.effects++;
  }

  const moves = {
    submit: (move) => submit(ACTIONS[move.which % ACTIONS.length]),
    repeat: on(
      async ({ record, action }) =>
        !isOpen((await ledger.loadRecord(record.id)).status) && submit(action, record.id),
    ),
    judge: on(async (request) => {
      const judged = await rig.judge(request.record, { ...request.action, charges: CHARGES });
      if (judged.status === 'pending') request.expiresAt ??= judged.expiresAt;
    }),
    vote: on(async (request, { choice, by }) => {
      if (!(await rig.vote(request.record, choice, by)).ok) return;
      expect([by, request.voted]).toEqual(['dev-1', undefined]);
      request.voted = choice;
    }),
    withdraw: on(async (request) => {
      if ((await ledger.withdraw(request.record, 'ci-bot')).ok) request.withdrawn = true;
    }),
    // What the activity does, however often and however late Temporal runs it.
    execute: on(async (request) => {
      const { won, record } = await rig.claim(request.record, CHARGES);
      if (!won) return ledger.abandonClaim(request.record, 1000);
      request.claims++;
      senders.push({ request, sendBy: record.claim.sendBy });
      expect([request.claims, request.withdrawn]).toEqual([1, undefined]);
      expect(request.action.decision).not.toBe('deny');
      const asked = request.action.decision === 'pending' || request.repeats;
      if (asked) expect([request.voted, record.claim.at < request.expiresAt]).toEqual(['approve', true]);
    }),
    send: sender(
      ({ outcome }) => !outcome,
      (each, { fate }) => {
        const arrives = clock.now < each.sendBy && fate !== 'refused';
        if (arrives && fate !== 'lost on the way') takeEffect(each.request);
        each.outcome = arrives
          ? ({ answered: OUTCOMES.succeeded, error: OUTCOMES.error }[fate] ?? OUTCOMES.lost)
          : OUTCOMES.notSent;
      },
    ),
    record: sender(
      ({ outcome }) => outcome,
      async (each) => {
        const { request, outcome } = each;
        senders.splice(senders.indexOf(each), 1);
        const recorded = await rig.reply(request.record, outcome);
        if (outcome !== OUTCOMES.lost) expect(recorded).toMatchObject(outcome);
        request.evidence ||= outcome !== OUTCOMES.lost;
        request.erred = outcome === OUTCOMES.error;
        seen.add(recorded.ending.settledBy?.type);
      },
    ),
    crash: sender(Boolean, (each) => senders.splice(senders.indexOf(each), 1)),
    // An honest person, who reports what the upstream shows at this moment.
    resolve: on(async (request) => {
      const by = { type: 'person', name: 'dev-1', note: 'Looked' };
      const settled = await ledger.settle(request.record, { executed: request.effects ? 'yes' : 'no', by });
      request.evidence ||= settled.ok;
      seen.add(settled.ok ? 'person' : settled.code);
    }),
    wait: ({ ms }) => (clock.now += ms),
  };
  return { requests, make: (move) => moves[move.name](move) };
}

async function checkEndState({ ledger }, { requests }, seen) {
  for (const { record: admitted, effects, claims, evidence } of requests) {
    const { id, hash, status, executed } = await ledger.loadRecord(admitted.id);
    seen.add(status);
    if (executed !== 'unknown') expect(effects).toBe(executed === 'yes' ? 1 : 0);
    if (claims > 0 && !evidence) expect(executed).toBe('unknown');
    const receipts = (await ledger.log.receiptsOf(id)).map((envelope) => verifyReceipt(envelope, keys).value);
    expect(receipts.length > 0).toBe(!isOpen(status));
    if (receipts.length === 0) continue;
    expect(receipts.at(-1)).toMatchObject({ hash, predicate: { request_id: id, status, executed } });
    const predicates = receipts.map(({ predicate }) => predicate);
    expect(predicates.slice(1).map((each) => each.supersedes)).toEqual(
      predicates.slice(0, -1).map((each) => each.log_index),
    );
  }
  expect(requests.reduce((sum, { effects }) => sum + effects, 0)).toBeLessThanOrEqual(BUDGET);

  const lines = [...(await ledger.log.entries(0, 1000)), { checkpoint: await ledger.log.checkpoint() }];
  expect(verifyExport(lines.map((line) => `${JSON.stringify(line)}\n`).join(''), { keys })).toMatchObject({
    ok: true,
  });
}

test(`random submits, votes, expiries, crashes, late replies and resolutions keep the promises (seed ${SEED})`, async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(steps, async (moves) => {
      const rig = await ledgers.fresh();
      const world = createWorld(rig, seen);
      for (const move of moves) await world.make(move);
      await checkEndState(rig, world, seen);
      await ledgers.closeAll();
    }),
    { seed: SEED, numRuns: Number(process.env.RUNS ?? (ledgerIsPostgres ? 25 : 100)), endOnFailure: true },
  );
  // A model that never got this far would prove nothing.
  const reached = [
    'attached',
    'stored',
    'unknown',
    'succeeded',
    'ambiguous',
    'expired',
    'denied',
    'rejected',
    'withdrawn',
  ];
  expect([...seen]).toEqual(expect.arrayContaining([...reached, 'late_reply', 'person', 'too_early']));
}, 240_000);
