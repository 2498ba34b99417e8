import { expect, test } from '@jest/globals';
import { audit } from '../faults/chaos/audit.mjs';
import { faultKinds, makePlan } from '../faults/chaos/plan.mjs';
import { findSlowest } from '../faults/chaos/slowest.mjs';

const iso = (ms) => new Date(ms).toISOString();
const effect = { args: { ref: 'a' }, at: 2000 };
const request = { id: 'r', tool: 'charge', args: { ref: 'a' }, sent_at: iso(1000) };

function factsWith({ status = 'succeeded', executed = 'yes', ...changes } = {}) {
  return {
    actions: [{ ref: 'a', verdict: 'approve' }],
    effects: [effect],
    requests: [{ ...request, status, executed }],
    receipts: [{ request_id: 'r', status, executed, ended_at: iso(3000) }],
    told: new Map([['r', 'pending']]),
    approved: new Set(['r']),
    ...changes,
  };
}

/** One call with an effect for each of these standing approvals' votes. */
function underStanding(ids, standing) {
  const calls = ids.map((_, index) => ({ ref: `call-${index}`, batch: 'b' }));
  const ended = { status: 'succeeded', executed: 'yes' };
  return {
    extras: calls.map(({ ref }) => ({ ref, verdict: 'standing' })),
    standings: [{ batch: 'b', ...standing }],
    effects: calls.map((args) => ({ ...effect, args })),
    requests: calls.map((args, index) => ({
      ...request,
      ...ended,
      id: args.ref,
      args,
      approvals: [{ standing: ids[index] }],
    })),
    receipts: calls.map(({ ref }) => ({ request_id: ref, ...ended })),
    told: new Map(),
  };
}

const reused = [10_000, 16_000].map((at) => ({ token: 'refresh', at }));
const heard = (...keys) => ({ delivered: new Set(keys), unverified: [], from: 0 });

test.each([
  ['double effects', { effects: [effect, effect] }],
  ['unapproved effects', { approved: new Set() }],
  ['succeeded without an effect', { effects: [] }],
  ['executed: no with an effect', { status: 'failed', executed: 'no' }],
  ['stranded requests', { status: 'executing', executed: 'unknown' }],
  [
    'endings without a receipt',
    { receipts: [{ request_id: 'r', status: 'ambiguous', executed: 'unknown' }] },
  ],
  ['admitted, then forgotten', { told: new Map([['other', 'received']]) }],
  [
    'fresh-looking, yet not sent',
    { answers: [{ status: 'succeeded', duplicate: false, sent: false, effectGone: true }] },
  ],
  ['restores that went unnoticed', { unnoticedRestores: ['r'] }],
  ['client claims granted twice', { claims: ['r', 'r'] }],
  ['standing approvals overused', underStanding(['s', 's'], { uses: 1, tries: 2 })],
  ['standing approvals overused', underStanding(['s', 't'], { uses: 1, tries: 1 })],
  ['unapproved effects', underStanding([undefined], { uses: 1, tries: 1 })],
  [
    'refresh tokens used twice',
    { refreshes: reused, spans: [{ kind: 'freeze-gateway', from: 9000, to: 20_000 }] },
  ],
  [
    'refresh tokens used twice',
    { refreshes: reused, spans: [{ kind: 'kill-gateway', from: 15_000, to: 20_000 }] },
  ],
  ['endings with no webhook', { webhooks: heard('r ambiguous unknown') }],
  ['webhooks that do not verify', { webhooks: { ...heard('r succeeded yes'), unverified: ['msg_1'] } }],
  ['old nodes on a migrated ledger', { upgrade: { at: 0, refused: false } }],
  ['nodes that did not recover', { broken: ['node 0 ended'] }],
  ['work refused or unanswered', { abandoned: ['a'] }],
])('the audit finds %s', (name, changes) => {
  const { violations, held } = audit(factsWith(changes));
  expect(Object.keys(violations).filter((each) => violations[each].length > 0)).toEqual([name]);
  expect(held).toBe(false);
});

test('the audit passes a clean run, but not one that left a probed request unknown or sent nothing', () => {
  expect(audit(factsWith()).held).toBe(true);
  expect(audit(factsWith({ status: 'ambiguous', executed: 'unknown' })).held).toBe(false);
  const idle = { status: 'failed', executed: 'no', effects: [], actions: [{ ref: 'a', verdict: 'allow' }] };
  expect(audit(factsWith(idle)).held).toBe(false);
});

test.each([
  ['a standing approval that is used up', underStanding(['s', 's'], { uses: 2, tries: 1 })],
  ['one that was given twice', underStanding(['s', 't'], { uses: 1, tries: 2 })],
  [
    'a token whose successor died with its gateway',
    { refreshes: reused, spans: [{ kind: 'kill-gateway', from: 10_100, to: 15_000 }] },
  ],
  ['an ending that was heard', { webhooks: heard('r succeeded yes') }],
  ['an ending from before there was a webhook', { webhooks: { ...heard(), from: 4000 } }],
])('the audit passes %s', (_name, changes) => {
  expect(audit(factsWith(changes)).held).toBe(true);
});

test('the audit allows for clocks that are skewed, and for no more', () => {
  const early = (ms) => ({ effects: [{ ...effect, at: 1000 - ms }] });
  expect(audit(factsWith(early(400))).held).toBe(false);
  expect(audit(factsWith({ ...early(400), skewMs: 500 })).held).toBe(true);
  expect(audit(factsWith({ ...early(600), skewMs: 500 })).held).toBe(false);
});

test('a plan has as many faults as were asked for, of every kind, with the upgrade before all else', () => {
  const kinds = faultKinds(2);
  const { disturbances } = makePlan({
    seed: 1,
    actions: 500,
    kills: 0,
    faults: 16,
    changes: 0,
    nodes: 2,
    kinds,
  });
  expect(disturbances[0].kind).toBe('upgrade');
  expect(disturbances.map(({ kind }) => kind).sort()).toEqual(kinds.toSorted());
});

test('a slow request is listed with its step, unless a fault or a planned wait accounts for it', async () => {
  const asked = { 'request.created': 0, 'request.pending': 1 };
  const stories = {
    quick: { 'request.created': 0, 'request.denied': 1 },
    stuck: { 'request.created': 0, 'request.denied': 45 },
    struck: { 'request.created': 100, 'request.denied': 140 },
    'two faults at once': { 'request.created': 200, 'request.denied': 230 },
    'slow person': { ...asked, 'approval.granted': 50, 'proxy.forwarding': 51, 'request.succeeded': 52 },
    'late expiry': { ...asked, 'request.expired': 80 },
    'late claim': { ...asked, 'approval.granted': 2, 'proxy.forwarding': 20, 'request.succeeded': 21 },
  };
  const times = Object.entries(stories).map(([id, story]) => [
    id,
    Object.values(story).map((second) => iso(second * 1000)),
  ]);
  const facts = {
    requests: times.map(([id, [created_at]]) => ({ id, created_at, expires_at: iso(60_000) })),
    receipts: times.map(([request_id, all]) => ({ request_id, ended_at: all.at(-1) })),
    spans: [
      [100, 130],
      [200, 210],
      [201, 210],
    ].map(([from, to]) => ({ kind: 'full-disk', from: from * 1000, to: to * 1000 })),
  };
  const eventsOf = (id) =>
    Object.entries(stories[id]).map(([type, second]) => ({ type, at: iso(second * 1000), data: {} }));
  const { slowest, slow, unaccounted } = await findSlowest(facts, eventsOf);
  expect(slowest[1]).toMatchObject({
    id: 'struck',
    ms: 40_000,
    unaccountedMs: 10_000,
    faults: ['full-disk'],
  });
  expect(slow).toBe(5);
  expect(unaccounted.map(({ id, waitedAt, unaccountedMs }) => [id, waitedAt, unaccountedMs])).toEqual([
    ['stuck', 'received', 45_000],
    ['late expiry', 'pending', 21_000],
    ['two faults at once', 'received', 20_000],
    ['late claim', 'approved', 20_000],
  ]);
});
