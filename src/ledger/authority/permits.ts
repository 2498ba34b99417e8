import { castVote, type EligibleApprovers } from '../../core/approvals.js';
import { isoTime } from '../../core/duration.js';
import type { Pending, RequestRecord } from '../../core/record.js';
import type { SignedIn } from '../../core/request.js';
import type { Tx } from '../database/store.js';

export const livePermits = (tx: Tx, identity: string) =>
  tx.db
    .selectFrom('permits')
    .selectAll()
    .where('identity', '=', identity)
    .where('expires_at', '>', tx.now)
    .where('used_by', 'is', null)
    .orderBy('expires_at')
    .execute();

/** Casts the votes that were given ahead for this pending request. A permit whose vote does not count stays unused. */
export async function spendPermits(
  tx: Tx,
  pending: Pending,
  eligible: EligibleApprovers,
): Promise<RequestRecord> {
  // A permit names a call. It says nothing of a budget that the call would overrun.
  if (pending.asked.over) return pending;
  let record: RequestRecord = pending;
  for (const permit of await livePermits(tx, record.identity)) {
    const vote = {
      by: permit.approver,
      channel: 'api',
      vote: 'approve',
      at: isoTime(permit.created_at),
      permit: permit.id,
      ...(permit.signed_in_json !== null && { signed_in: JSON.parse(permit.signed_in_json) as SignedIn }),
    } as const;
    const voted = castVote(record, vote, eligible, tx.now);
    if (!voted.ok) continue;
    record = { ...voted.value, expiresAt: Math.min(record.expiresAt, permit.expires_at) };
    await tx.db.updateTable('permits').set({ used_by: record.id }).where('id', '=', permit.id).execute();
  }
  return record;
}
