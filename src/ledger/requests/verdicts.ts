import type { EligibleApprovers } from '../../core/approvals.js';
import { type Halt, isUnclaimed, stop } from '../../core/lifecycle.js';
import {
  type Approved,
  type Payload,
  type Pending,
  type RequestRecord,
  reversedBy,
} from '../../core/record.js';
import {
  type Assessment,
  type Need,
  needOf,
  type Others,
  overtakenBy,
  type PromptRules,
  supersedes,
  whyNobodyIsAsked,
} from '../../core/verdicts.js';
import { spendPermits } from '../authority/permits.js';
import { castStanding } from '../authority/standing.js';
import { agentScope, type Store, type Tx } from '../database/store.js';
import { noteDecision } from '../history/journal.js';
import { earlierAttempts, othersOnTargets } from '../history/targets.js';
import { othersAround } from './others.js';
import { loadPayload } from './payloads.js';
import { catchUp, changeAsSender, changeInRun, type RequestRef, save } from './save.js';

export interface Asking extends PromptRules {
  eligible: EligibleApprovers;
}

async function withdrawOlder(tx: Tx, record: RequestRecord): Promise<void> {
  if (record.kind !== 'idempotent') return;
  for (const status of ['pending', 'approved'] as const) {
    for (const found of await othersOnTargets(tx.db, record, status)) {
      if (!supersedes(record, found) || !found.uncollected) continue;
      const older = await catchUp(tx, found);
      if (isUnclaimed(older)) await save(tx, older, stop(older, 'withdrawn', overtakenBy(record), tx.now));
    }
  }
}

async function ask(
  tx: Tx,
  record: Approved,
  asking: Asking,
  others: Others,
  { over, byPolicy }: Extract<Need, { to: 'ask' }>,
  judged: Payload['judged'],
): Promise<RequestRecord> {
  const earlier = await earlierAttempts(tx.db, record);
  const asked = { at: tx.now, escalated: false, earlier, tokens: [], over, byPolicy };
  const pending: Pending = { ...record, status: 'pending', heldUntil: undefined, asked };
  const permitted = await spendPermits(tx, pending, asking.eligible);
  const payload = async () => ({ ...(await loadPayload(tx.db, record.id)), judged });
  const voted =
    permitted.status === 'pending' ? await castStanding(tx, permitted, asking.eligible, payload) : permitted;
  const unasked: Approved = { ...record, votes: voted.votes, expiresAt: voted.expiresAt };
  if (voted.status !== 'pending') return unasked;

  const refusal = await whyNobodyIsAsked(record, asking, others, tx.now);
  if (refusal) return stop(unasked, 'denied', refusal, tx.now);
  const carded = asking.slack && record.verdict.rule.channels.includes('slack');
  const notice = carded ? { card: null, shown: null, dueAt: null, failures: 0, problem: null } : undefined;
  return { ...voted, uncollected: true, notice };
}

/** Freezes the plan, and moves a received request on: to `approved`, to `pending`, or to its end. */
export const recordVerdict = (store: Store, ref: RequestRef, assessment: Assessment, asking: Asking) =>
  changeInRun(store, ref, (tx, before) => recordVerdictIn(tx, before, assessment, asking));

export async function recordVerdictIn(
  tx: Tx,
  before: RequestRecord,
  assessment: Assessment,
  asking: Asking,
): Promise<RequestRecord> {
  if (before.status !== 'received') return before;
  const { profile, verdict, sent, summary, targets } = assessment;
  const expiresAt = reversedBy(before) ? before.expiresAt : tx.now + verdict.rule.expiresMs;
  const record: Approved = { ...before, ...profile, status: 'approved', verdict, expiresAt };
  const others = othersAround(tx, record, assessment.judged.plan?.charges ?? []);
  const need = await needOf(record, assessment, others, tx.now);

  let after: RequestRecord = record;
  let { judged } = assessment;
  if (need.to === 'stop') {
    after = stop({ ...record, loginUrl: need.loginUrl }, need.status, need.reason, tx.now);
    judged = { ...judged, detail: need.detail };
  } else if (need.to === 'ask') {
    after = await ask(tx, { ...record, reason: need.reason }, asking, others, need, judged);
    judged = { ...judged, detail: need.detail ?? judged.detail };
  }
  await noteDecision(tx, after, assessment.matched, after.reason ?? assessment.reason);
  const saved = await save(tx, before, after, { payload: { judged }, sent, summary, targets });
  if (isUnclaimed(saved)) await withdrawOlder(tx, saved);
  return saved;
}

/** An allowed direct read that the caller runs, from its arrival to its verdict, in one transaction. */
export const recordAllowedRead = (
  store: Store,
  read: Approved,
  sent: Payload['sent'],
  assessment: Assessment,
) =>
  store.write(agentScope(read.agent), async (tx) => {
    const { matched, reason, judged, summary, targets } = assessment;
    await noteDecision(tx, read, matched, reason);
    return save(tx, undefined, read, { payload: { sent, judged }, summary, targets });
  });

/** Ends a request that has not been claimed. One that has is left alone. */
export const halt = (store: Store, ref: RequestRef, { status, reason, detail, loginUrl }: Halt) =>
  changeAsSender(store, ref, async (tx, record) =>
    isUnclaimed(record)
      ? save(tx, record, stop({ ...record, loginUrl }, status, reason, tx.now), {
          payload: { ended: { detail } },
        })
      : record,
  );
