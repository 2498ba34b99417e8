import { lastsUntilChanged } from '../../core/duplicates.js';
import { conclude, findingOn, isUnknown } from '../../core/lifecycle.js';
import type { Concluded, Ending, Outcome, Payload, RequestRecord } from '../../core/record.js';
import type { Settler } from '../../core/request.js';
import { ok, refuse, type Result } from '../../core/result.js';
import { backOff } from '../../core/schedule.js';
import { note, noteDecision } from '../history/journal.js';
import { type Attachments, change, changeInRun, type RequestRef, save } from './save.js';
import { agentScope, type Store, type Tx } from '../database/store.js';
import { writeSeen, writtenSince } from '../history/targets.js';
import type { Assessment } from '../../core/verdicts.js';

const PROBE_GAP_MS_MAX = 3_600_000;
/** About a day of probes. After that it is for a person. */
const PROBES_MAX = 36;

/** What follows from a call having run. */
export interface OutcomeDetails {
  ended?: Payload['ended'];
  undoWithinMs?: number;
  seen?: Record<string, string>;
}

export interface Report extends OutcomeDetails, Pick<Ending, 'resultSha256' | 'resultBytes' | 'answers'> {
  outcome: Outcome;
  /** Set when `recordLook` will follow: how long callers should wait for it. */
  lookWithinMs?: number;
}

function withReversal(record: Concluded, { ended, undoWithinMs }: OutcomeDetails, now: number): Concluded {
  if (record.reversal && record.reversal.state !== 'available') return record;
  if (record.status !== 'succeeded' || !ended?.undo) return { ...record, reversal: undefined };
  const until = undoWithinMs === undefined ? null : now + undoWithinMs;
  // Its pins start empty: only a look straight after the write can vouch for them.
  return {
    ...record,
    reversal: { state: 'available', until, purgeAt: ended.afterwards ? until : null, pins: {} },
  };
}

async function end(
  tx: Tx,
  before: RequestRecord | undefined,
  ended: Concluded,
  details: OutcomeDetails,
  attachments: Attachments = {},
) {
  await writeSeen(tx.db, details.seen ?? {});
  const payload = details.ended ? { ...attachments.payload, ended: details.ended } : attachments.payload;
  return save(tx, before, withReversal(ended, details, tx.now), { ...attachments, payload });
}

/** What the claim's holder saw. If the request was given up on or settled meanwhile, a real reply still wins. */
export const recordReply = (store: Store, ref: RequestRef, report: Report, probeAfterMs: number) =>
  change(store, ref, async (tx, record): Promise<RequestRecord> => {
    const { outcome, resultSha256, resultBytes, answers } = report;
    const late = record.status !== 'executing';
    const answered = outcome.status !== 'ambiguous';
    if (!record.claim || record.claim.answered || (late && !answered)) return record;
    const ending: Ending = {
      at: tx.now,
      resultSha256,
      resultBytes,
      answers,
      settledBy: late ? { type: 'late_reply' } : undefined,
    };
    const replied = { ...record, claim: { ...record.claim, answered } };
    const lookingUntil = report.lookWithinMs && tx.now + report.lookWithinMs;
    const concluded = { ...conclude(replied, outcome, ending, probeAfterMs), lookingUntil };
    const ended = await end(tx, record, concluded, report);
    // A reply in time is a step of the run. After a late one, the run has given up on this sender.
    if (!late && record.executor !== 'client') tx.wakes.delete(record.id);
    return ended;
  });

/** What a write left behind, as hashes. */
export interface Look {
  /** Of the pinned context, by name. One that could not be read is absent. */
  pins: Record<string, string>;
  /** Every pin was read. */
  whole: boolean;
  late?: boolean;
  seen: Record<string, string>;
}

/** Follows `recordReply` of a success, so that a crash during the lookups cannot make a known result unknown. */
export const recordLook = (store: Store, ref: RequestRef, { pins, whole, late, seen }: Look) =>
  changeInRun(store, ref, async (tx, record): Promise<RequestRecord> => {
    if (record.lookingUntil === undefined) return record;
    const done = { ...record, lookingUntil: undefined };
    // Its caller has moved on, so this may be the work of a later write.
    if (tx.now > record.lookingUntil && (await writtenSince(tx.db, record))) return save(tx, record, done);
    await writeSeen(tx.db, seen);
    return save(tx, record, {
      ...done,
      reversal: record.reversal && { ...record.reversal, pins },
      left: lastsUntilChanged(record) && whole ? { pins, late } : undefined,
    });
  });

/** For whoever finds a claim with no outcome. The sender may be dead, or only slow. */
export const abandonClaim = (store: Store, ref: RequestRef, probeAfterMs: number) =>
  changeInRun(store, ref, async (tx, record): Promise<RequestRecord> => {
    if (record.status !== 'executing') return record;
    const status = record.kind === 'read' ? 'failed' : 'ambiguous';
    const reason =
      record.executor === 'client'
        ? 'The caller claimed the call, and did not report on it in time'
        : 'The gateway was interrupted after it claimed the call, and recorded no reply';
    return save(
      tx,
      record,
      conclude(record, { status, executed: 'unknown', reason }, { at: tx.now }, probeAfterMs),
    );
  });

export interface Finding extends OutcomeDetails {
  executed: 'yes' | 'no';
  by: Settler;
  /** When the evidence was read, if that was before this transaction. */
  asOf?: number;
}

export const settle = (store: Store, ref: RequestRef, finding: Finding) =>
  (finding.by.type === 'probe' ? changeInRun : change)(
    store,
    ref,
    async (tx, record): Promise<Result<RequestRecord>> => {
      if (!isUnknown(record))
        return refuse(
          'not_unknown',
          `Request ${record.id} is ${record.status}, and has no unknown outcome to settle.`,
        );
      const outcome = findingOn(record, finding.executed, finding.asOf ?? tx.now);
      if (!outcome.ok) return outcome;
      const ending = { ...record.ending, at: tx.now, settledBy: finding.by };
      return ok(await end(tx, record, conclude(record, outcome.value, ending, 0), finding));
    },
  );

/** Notes a probe that settled nothing, and books the next: later each time, but not later than `decisiveAt`. */
export const recordProbe = (
  store: Store,
  ref: RequestRef,
  probe: { found: string; firstMs: number; decisiveAt?: number },
) =>
  changeInRun(store, ref, async (tx, record): Promise<RequestRecord> => {
    if (!isUnknown(record) || !record.probe) return record;
    const count = record.probe.count + 1;
    const decisiveAt =
      probe.decisiveAt !== undefined && probe.decisiveAt > tx.now ? probe.decisiveAt : undefined;
    const next = count < PROBES_MAX ? tx.now + backOff(probe.firstMs, count, PROBE_GAP_MS_MAX) : Infinity;
    const dueAt = Math.min(next, decisiveAt ?? Infinity);
    await note(tx, record.id, 'probe.ran', { found: probe.found });
    return save(tx, record, {
      ...record,
      probe: { count, last: probe.found, dueAt: dueAt === Infinity ? null : dueAt },
    });
  });

/** A read that has ended, and of which the ledger knows nothing yet. */
export interface DirectRead extends Pick<Assessment, 'matched' | 'reason' | 'summary' | 'targets'> {
  record: Concluded;
  payload: Payload;
  details: OutcomeDetails;
}

export function directReadOf(
  record: Concluded,
  sent: Payload['sent'],
  { matched, reason, summary, targets, judged: { context, lookups, withheld } }: Assessment,
  { ended, undoWithinMs, seen }: Report,
): DirectRead {
  const payload: Payload =
    Object.keys(context).length > 0
      ? { sent, judged: { context, watches: [], lookups, withheld } }
      : { sent };
  return { record, payload, details: { ended, undoWithinMs, seen }, matched, reason, summary, targets };
}

export async function saveDirectRead(tx: Tx, read: DirectRead, receipt?: number) {
  const { record, payload, details, summary, targets } = read;
  await noteDecision(tx, record, read.matched, read.reason);
  return end(tx, undefined, record, details, { payload, summary, targets, receipt });
}

/** A direct read, from its arrival to its receipt, in one transaction. */
export const recordDirectRead = (store: Store, read: DirectRead) =>
  store.write(agentScope(read.record.agent), (tx) => saveDirectRead(tx, read));
