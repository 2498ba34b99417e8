import type { Charge } from '../../core/judgement.js';
import { claimed, type Halt, stop } from '../../core/lifecycle.js';
import type { RequestRecord } from '../../core/record.js';
import { type Assessment, obstacleToClaim } from '../../core/verdicts.js';
import { chargeAll, lockPools } from '../authority/budgets.js';
import { whyGrantEnded } from '../authority/grants.js';
import { isPaused, pauseOf } from '../authority/pause.js';
import { countUses, endedStanding } from '../authority/standing.js';
import { PAUSE_LOCK, type Store, type Tx } from '../database/store.js';
import { othersAround } from './others.js';
import { changeAsSender, changeInRun, type RequestRef, save } from './save.js';
import { type Asking, recordVerdictIn } from './verdicts.js';
import { isRestore } from '../../core/snapshot-undo.js';

/** A paused write looks again, in case `resume` was cut short. Each look costs as much as a call, so they thin out. */
const pauseRecheckMs = (ageMs: number): number => Math.min(Math.max(ageMs, 60_000), 900_000);

export interface ClaimTerms {
  sendWithinMs: number;
  sender?: string;
  charges: Charge[];
  mask: (text: string) => string;
}

export interface Claimed {
  won: boolean;
  record: RequestRecord;
}

/**
 * The compare-and-set to `executing`. It spends the approval, takes the effect key and charges the budgets, and is
 * durable before it returns. Only the one caller that gets `won` may send.
 */
export const claim = (store: Store, ref: RequestRef, terms: ClaimTerms) =>
  changeAsSender(store, ref, (tx, record) => claimIn(tx, record, terms));

/** The verdict and, if that leaves the call allowed with no votes to check, its claim: one commit for both. */
export const recordVerdictAndClaim = (
  store: Store,
  ref: RequestRef,
  assessment: Assessment,
  asking: Asking,
  terms: ClaimTerms,
) =>
  changeInRun(store, ref, async (tx, before): Promise<Claimed> => {
    if (before.status !== 'received') return { won: false, record: before };
    const record = await recordVerdictIn(tx, before, assessment, asking);
    // Ending an older request has taken the receipt log's lock, and a claim's locks come before that one.
    const endedOthers = [...tx.changed.keys()].some((id) => id !== record.id);
    return record.votes.length > 0 || endedOthers ? { won: false, record } : claimIn(tx, record, terms);
  });

async function claimIn(tx: Tx, record: RequestRecord, terms: ClaimTerms): Promise<Claimed> {
  if (record.status !== 'approved') return { won: false, record };
  const lose = async ({ status, reason, detail }: Halt) => ({
    won: false,
    record: await save(tx, record, stop(record, status, reason, tx.now), {
      payload: { ended: { detail } },
    }),
  });

  const ended = await whyGrantEnded(tx.db, record.grants.at(-1), tx.now);
  if (ended) return lose({ status: 'denied', reason: ended });
  const [lapsed] = await endedStanding(tx, record);
  if (lapsed) return lose({ status: 'stale', reason: lapsed.why });
  // A caller's undo from its own snapshots has happened already, and is only being recorded.
  if (record.kind !== 'read' && !(isRestore(record) && record.executor === 'client')) {
    await tx.lock(PAUSE_LOCK, 'shared');
    const { paused, paused_by } = await pauseOf(tx.db);
    if (paused) {
      const held = {
        ...record,
        heldUntil: tx.now + pauseRecheckMs(tx.now - record.createdAt),
        uncollected: true,
        reason: `${paused_by ?? 'An approver'} has paused all writes`,
      };
      return { won: false, record: await save(tx, record, held) };
    }
  }
  const { effectKey } = record.verdict;
  if (effectKey !== undefined) await tx.lock(`effect:${effectKey}`);
  await lockPools(tx, terms.charges);
  const obstacle = await obstacleToClaim(record, othersAround(tx, record, terms.charges));
  if (obstacle) return lose(obstacle);

  await countUses(tx, record);
  await chargeAll(tx, record.id, terms.charges, terms.mask);
  const after = claimed(record, { at: tx.now, sendBy: tx.now + terms.sendWithinMs, sender: terms.sender });
  return { won: true, record: await save(tx, record, after) };
}

/** Lets the claim's holder send again, where that is harmless. Gives the new `send_by`, unless it is too late for that. */
export const extendClaim = (store: Store, ref: RequestRef, sendWithinMs: number) =>
  changeInRun(store, ref, async (tx, record): Promise<number | undefined> => {
    if (record.status !== 'executing') return undefined;
    if (record.kind !== 'read' && (await isPaused(tx.db))) return undefined;
    if (await whyGrantEnded(tx.db, record.grants.at(-1), tx.now)) return undefined;
    const sendBy = tx.now + sendWithinMs;
    await save(tx, record, { ...record, claim: { ...record.claim, sendBy } });
    return sendBy;
  });
