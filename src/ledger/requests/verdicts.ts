import type { EligibleApprovers } from '../../core/approvals.js';
import { formatDuration } from '../../core/duration.js';
import type { Profile } from '../../core/judgement.js';
import { isUnclaimed, type Stop, stop } from '../../core/lifecycle.js';
import { type Payload, type RequestRecord, reversedBy, type Verdict } from '../../core/record.js';
import type { Channel } from '../../core/request.js';
import { findOverrun } from '../authority/budgets.js';
import { heldBy, holderOf, mayTakeOver } from '../authority/effect-keys.js';
import { noteDecision } from '../history/journal.js';
import { spendPermits } from '../authority/permits.js';
import { catchUp, change, type RequestRef, save } from './save.js';
import type { Store, Tx } from '../database/store.js';
import { earlierAttempts, othersOnTargets } from '../history/targets.js';

export interface Halt {
  status: Stop;
  reason: string;
  detail?: string;
}

/** What judging found, before the ledger adds what it remembers. */
export interface Assessment {
  profile: Profile;
  verdict: Verdict;
  matched: string;
  reason: string | null;
  summary?: string;
  judged: NonNullable<Payload['judged']>;
  /** Set when the request must end here. */
  halt?: Halt;
}

export interface Asking {
  eligible: EligibleApprovers;
  slack: boolean;
  promptsMax: { count: number; per: number };
}

type Need = { halt: Halt } | { ask: string | null; detail?: string } | undefined;

const deny = (reason: string, detail?: string): Need => ({ halt: { status: 'denied', reason, detail } });

/** A different call on a target that a person has just refused, or whose state nobody knows. */
async function troubleOnTarget(tx: Tx, record: RequestRecord): Promise<string | undefined> {
  if (record.kind === 'read' || record.targets.length === 0) return undefined;
  const differs = ({ identity }: RequestRecord) => identity !== record.identity;
  const unknown = (await othersOnTargets(tx.db, record, 'ambiguous')).find(differs);
  if (unknown) return `The outcome of request ${unknown.id}, on the same target, is unknown`;
  const rejected = (await othersOnTargets(tx.db, record, 'rejected')).find(
    (other) => differs(other) && tx.now < (other.ending?.at ?? 0) + (other.verdict?.rule.rememberMs ?? 0),
  );
  return rejected && `A person rejected request ${rejected.id}, on the same target`;
}

async function needOf(
  tx: Tx,
  record: RequestRecord,
  { halt, verdict, reason, judged }: Assessment,
): Promise<Need> {
  if (halt) return { halt };
  if (record.observed) return undefined;
  const holder = await holderOf(tx.db, verdict.effectKey, tx.now);
  if (holder && !mayTakeOver(record, holder)) return deny(heldBy(holder));
  const overrun = await findOverrun(tx, judged.plan?.charges ?? []);
  if (overrun?.over === 'deny') return deny(overrun.reason, overrun.detail);
  if (reversedBy(record)) return record.mustAsk ? { ask: record.mustAsk } : undefined;

  const irreversibleRepeat = record.origin.type === 'repeat' && record.kind !== 'read' && !verdict.reversible;
  const why =
    overrun?.reason ??
    record.mustAsk ??
    (holder && 'It repeats a call that has not been undone') ??
    (irreversibleRepeat ? 'It repeats a call that cannot be undone' : await troubleOnTarget(tx, record));
  if (why) return { ask: why, detail: overrun?.detail };
  return verdict.decision === 'pending' ? { ask: reason } : undefined;
}

const supersedes = (newer: RequestRecord, older: RequestRecord): boolean =>
  newer.kind === 'idempotent' &&
  older.kind === 'idempotent' &&
  newer.agent === older.agent &&
  newer.id > older.id &&
  !newer.observed;

const overtakenBy = ({ id }: RequestRecord) => `A newer write to the same target, request ${id}, replaced it`;

/** A write whose caller has moved on must not land, after an approval or an outage, on top of a newer one. */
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

async function newerWrite(tx: Tx, record: RequestRecord): Promise<RequestRecord | undefined> {
  if (record.kind !== 'idempotent') return undefined;
  const others = await othersOnTargets(tx.db, record);
  return others.find((other) => supersedes(other, record) && (isUnclaimed(other) || other.executed !== 'no'));
}

async function promptsSince(tx: Tx, agent: string, since: number): Promise<number> {
  const { count } = await tx.db
    .selectFrom('requests')
    .select(({ fn }) => fn.countAll<number>().as('count'))
    .where('agent', '=', agent)
    .where('asked_at', '>', since)
    .executeTakeFirstOrThrow();
  return count;
}

async function ask(tx: Tx, record: RequestRecord, verdict: Verdict, asking: Asking): Promise<RequestRecord> {
  const pending = await spendPermits(tx, { ...record, status: 'pending' }, asking.eligible);
  if (pending.status === 'approved') return pending;

  const { channels } = verdict.rule;
  const atHand: Record<Channel, boolean> = {
    api: true,
    token: true,
    slack: asking.slack,
    elicitation: record.canElicit,
  };
  if (!channels.some((channel) => atHand[channel])) {
    const reason = `It needs approval, and no channel that policy allows (${channels.join(', ') || 'none'}) is at hand`;
    return stop(pending, 'denied', reason, tx.now);
  }
  const { count, per } = asking.promptsMax;
  if ((await promptsSince(tx, record.agent, tx.now - per)) >= count) {
    const reason = `It needs approval, and ${record.agent} has already asked ${count} times in ${formatDuration(per)}, which is approvals.max_prompts`;
    return stop(pending, 'denied', reason, tx.now);
  }
  const carded = asking.slack && channels.includes('slack');
  return {
    ...pending,
    uncollected: true,
    asked: { at: tx.now, escalated: false, earlier: await earlierAttempts(tx.db, record), tokens: [] },
    notice: carded ? { card: null, shown: null, dueAt: null, failures: 0, problem: null } : undefined,
  };
}

/** Freezes the plan, and moves a received request on: to `approved`, to `pending`, or to its end. */
export const recordVerdict = (store: Store, ref: RequestRef, assessment: Assessment, asking: Asking) =>
  change(store, ref, async (tx, before): Promise<RequestRecord> => {
    if (before.status !== 'received') return before;
    const { profile, verdict, summary } = assessment;
    const lapses = reversedBy(before) ? before.expiresAt : tx.now + verdict.rule.expiresMs;
    const record: RequestRecord = { ...before, ...profile, verdict, expiresAt: lapses };
    const need = await needOf(tx, record, assessment);

    const newer = need || record.uncollected ? await newerWrite(tx, record) : undefined;

    let after: RequestRecord = { ...record, status: 'approved' };
    let { judged } = assessment;
    if (need && 'halt' in need) {
      after = stop(record, need.halt.status, need.halt.reason, tx.now);
      judged = { ...judged, detail: need.halt.detail };
    } else if (newer) {
      after = stop(record, 'withdrawn', overtakenBy(newer), tx.now);
    } else if (need) {
      after = await ask(tx, { ...record, reason: need.ask }, verdict, asking);
      judged = { ...judged, detail: need.detail ?? judged.detail };
    }
    await noteDecision(tx, after, assessment.matched, after.reason ?? assessment.reason);
    const saved = await save(tx, before, after, { payload: { judged }, summary });
    if (isUnclaimed(saved)) await withdrawOlder(tx, saved);
    return saved;
  });

/** Ends a request that has not been claimed. One that has is left alone. */
export const halt = (store: Store, ref: RequestRef, { status, reason, detail }: Halt) =>
  change(store, ref, async (tx, record) =>
    isUnclaimed(record)
      ? save(tx, record, stop(record, status, reason, tx.now), { payload: { ended: { detail } } })
      : record,
  );
