import { isoTime } from './duration.js';
import type {
  Approved,
  Claim,
  Concluded,
  Ending,
  Executing,
  Outcome,
  RequestRecord,
  Stop,
  Stopped,
  Unclaimed,
} from './record.js';
import { isOpen } from './request.js';
import { ok, refuse, type Result } from './result.js';

/** Why a request must end without being sent. `detail` may quote arguments, so it is kept with them. */
export interface Halt {
  status: Stop;
  reason: string;
  detail?: string;
  loginUrl?: string;
}

export const isUnclaimed = (record: RequestRecord): record is Unclaimed =>
  isOpen(record.status) && record.status !== 'executing';

/** A write that has ended, and that nobody knows to have run or not. */
export const isUnknown = (record: RequestRecord): record is Concluded & { executed: 'unknown' } =>
  !isOpen(record.status) && record.executed === 'unknown' && record.kind !== 'read';

/** A caller's own call that can be taken back and made again blocks nothing, so nobody is asked how it went. */
export const needsSettling = (record: RequestRecord): boolean =>
  isUnknown(record) &&
  !(record.executor === 'client' && record.kind === 'idempotent' && record.verdict?.reversible);

export const stop = (record: Unclaimed, status: Stop, reason: string | null, now: number): Stopped => ({
  ...record,
  status,
  reason,
  // Where nothing ended is remembered, a rejection must still reach the agent once.
  uncollected: record.uncollected && status === 'rejected' && record.window === 'none',
  heldUntil: undefined,
  ending: { at: now },
});

const EXPIRY_REASONS: Record<Unclaimed['status'], string> = {
  received: 'It could not be judged before it expired',
  pending: 'Nobody approved it in time',
  approved: 'It could not be sent before it expired',
};

/** What the clock alone has done to a request. Every change starts from here, so no timer has to be on time. */
export function atTime(record: RequestRecord, now: number): RequestRecord {
  if (!isUnclaimed(record)) return record;
  if (now >= record.expiresAt) return stop(record, 'expired', EXPIRY_REASONS[record.status], now);
  const escalation = escalatesAt(record);
  return record.status === 'pending' && escalation !== null && now >= escalation
    ? { ...record, asked: { ...record.asked, escalated: true } }
    : record;
}

export function escalatesAt({ status, asked, verdict }: RequestRecord): number | null {
  const escalate = verdict?.rule.escalate;
  return status === 'pending' && !asked.escalated && escalate ? asked.at + escalate.afterMs : null;
}

export const claimed = (record: Approved, claim: Claim): Executing => ({
  ...record,
  status: 'executing',
  executed: 'unknown',
  reason: null,
  heldUntil: undefined,
  claim,
});

/** Ends a claimed request, or settles one that has ended. Probing goes on only while the outcome is unknown. */
export function conclude(
  record: Executing | Concluded,
  outcome: Outcome,
  ending: Ending,
  probeAfterMs: number,
): Concluded {
  const concluded: Concluded = { ...record, ...outcome, ending };
  if (!record.verdict?.probed) return concluded;
  const dueAt = isUnknown(concluded) ? ending.at + probeAfterMs : null;
  return dueAt === null && !record.probe
    ? concluded
    : { ...concluded, probe: { count: 0, last: null, ...record.probe, dueAt } };
}

/** The outcome that a person's or a probe's finding gives, if it may be given now. */
export function findingOn(record: Concluded, executed: 'yes' | 'no', now: number): Result<Outcome> {
  if (executed === 'yes') return ok({ status: 'succeeded', executed, reason: 'It was found to have run' });
  if (now <= record.claim.sendBy) {
    return refuse(
      'too_early',
      `The call may still be sent until ${isoTime(record.claim.sendBy)}. Check again after that.`,
    );
  }
  return ok({ status: 'failed', executed, reason: 'It was found not to have run' });
}
