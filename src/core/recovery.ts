import { conclude } from './lifecycle.js';
import type { ReceiptPredicate } from './receipt.js';
import type { Concluded, Executing, Outcome, Unclaimed } from './record.js';

/** Where the log was taken up again, and what is known of the history that was given up. */
export interface Fork {
  by: string;
  /** The log as it was found. */
  kept: { size: number; root: string };
  /** The longest log that a witness or a checkpoint attests. Null where nothing showed a loss. */
  lost: { log: string; size: number; root: string } | null;
  /** What happened in this span is forgotten. `from` is null for an empty ledger. */
  missing: { from: string | null; to: string };
  /** How many requests were open, and were ended. */
  ended: number;
}

/** Ends a request that was open in a restored ledger. Anything may have become of it since, so no clock applies. */
export function recovered(record: Unclaimed | Executing, now: number, probeAfterMs: number): Concluded {
  const outcome: Outcome = {
    // A read changes nothing, so it leaves nothing for a person to settle.
    status: record.kind === 'read' ? 'failed' : 'ambiguous',
    executed: 'unknown',
    reason: 'The ledger was restored to a time when this request was open, and it may have run since',
  };
  const claim = record.claim ?? { at: now, sendBy: now, presumed: true };
  const ending = { at: now };
  return conclude(
    { ...record, ...outcome, heldUntil: undefined, claim, ending },
    outcome,
    ending,
    probeAfterMs,
  );
}

/** The fork, in the shape of any other receipt, so that every verifier reads the log past it. */
export const forkPredicate = (
  fork: Fork,
  { id, at }: { id: string; at: string },
  log: { origin: string; index: number },
): ReceiptPredicate => ({
  request_id: id,
  status: 'succeeded',
  executed: 'no',
  reason: 'The ledger was recovered, and the log goes on from what was left of it',
  agent: 'countersign',
  grants: [],
  env: '',
  server: 'countersign',
  tool: 'recover',
  origin: { type: 'call' },
  mode: 'enforce',
  decision: null,
  policy_id: null,
  config_sha256: null,
  risk: null,
  approvals: [],
  pins: {},
  sent_sha256: null,
  result_sha256: null,
  created_at: at,
  sent_at: null,
  ended_at: at,
  log: log.origin,
  log_index: log.index,
  fork,
});
