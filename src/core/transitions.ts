import type { RequestRecord } from './record.js';
import type { Status } from './request.js';
import { Fault } from './result.js';

/**
 * Every change of status that the ledger takes. `new` is a request that has not been saved yet. An open request
 * goes straight to `ambiguous`, and a pending one to `failed`, only through `recover`.
 */
export const TRANSITIONS: Record<Status | 'new', readonly Status[]> = {
  // A direct read is first saved with its outcome or, if the caller runs it, with its verdict.
  new: ['received', 'approved', 'denied', 'expired', 'succeeded', 'failed'],
  received: ['pending', 'approved', 'denied', 'expired', 'stale', 'withdrawn', 'failed', 'ambiguous'],
  pending: ['approved', 'rejected', 'denied', 'expired', 'withdrawn', 'failed', 'ambiguous'],
  approved: ['executing', 'denied', 'expired', 'stale', 'withdrawn', 'failed', 'ambiguous'],
  executing: ['succeeded', 'failed', 'ambiguous'],
  ambiguous: ['succeeded', 'failed'],
  // Evidence settles an error whose effect was unknown, and a late reply corrects a person or a probe.
  failed: ['succeeded'],
  succeeded: ['failed'],
  denied: [],
  rejected: [],
  expired: [],
  stale: [],
  withdrawn: [],
};

function objectionTo(before: RequestRecord | undefined, after: RequestRecord): string | undefined {
  const from = before?.status ?? 'new';
  if (from !== after.status && !TRANSITIONS[from].includes(after.status))
    return `go from ${from} to ${after.status}`;
  if (before?.claim && after.claim?.at !== before.claim.at) return 'lose its claim, or be claimed twice';
  if (before?.ending && !before.claim && after.claim) return 'be claimed after it has ended';
  return undefined;
}

/** Throws, and so rolls the transaction back, unless the table allows this change. */
export function assertTransition(before: RequestRecord | undefined, after: RequestRecord): void {
  const objection = objectionTo(before, after);
  if (objection) throw new Fault('invariant', `Request ${after.id} cannot ${objection}.`);
}
