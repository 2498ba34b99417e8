import { isoTime } from '../../core/duration.js';
import type { JsonObject } from '../../core/json.js';
import type { RequestRecord } from '../../core/record.js';
import type { EventView } from '../../core/views.js';
import { command, pick } from '../database/statement.js';
import type { Db, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

const EVENTS_MAX = 1000;

const insertEvent = command((db, event: Omit<Tables['events'], 'id'>) =>
  db.insertInto('events').values(pick(event, ['created_at', 'request_id', 'type', 'data_json'])),
);

/** The journal cannot be erased, so `data` never holds an argument or a result. */
export async function note(
  tx: Tx,
  requestId: string | null,
  type: string,
  data: JsonObject = {},
): Promise<void> {
  await insertEvent(tx.db, {
    created_at: isoTime(tx.now),
    request_id: requestId,
    type,
    data_json: JSON.stringify(data),
  });
}

/** Journals what differs between two states of a request, in the order that it happened. */
export async function journal(
  tx: Tx,
  before: RequestRecord | undefined,
  after: RequestRecord,
): Promise<void> {
  const { id, verdict, asked, claim, ending, reason } = after;
  if (!before) await note(tx, id, 'request.created', { origin: after.origin, asked_by: after.askedBy });
  if (verdict && !before?.verdict) {
    await note(tx, id, 'decision.made', {
      decision: verdict.decision,
      policy_id: verdict.policyId,
      risk: verdict.risk,
    });
  }
  if (asked && !before?.asked) await note(tx, id, 'request.pending', { reason });
  if (asked?.escalated && !before?.asked?.escalated) {
    await note(tx, id, 'request.escalated', { roles: verdict?.rule.escalate?.roles });
  }
  for (const vote of after.votes.slice(before?.votes.length ?? 0)) {
    await note(tx, id, vote.vote === 'approve' ? 'approval.granted' : 'approval.denied', { ...vote });
  }
  if (after.heldUntil && !before?.heldUntil) await note(tx, id, 'request.paused');
  if (claim && !claim.presumed && !before?.claim)
    await note(tx, id, 'proxy.forwarding', { send_by: isoTime(claim.sendBy) });
  if (ending && ending !== before?.ending) {
    const data = { executed: after.executed, reason, log_index: after.receipt, settled_by: ending.settledBy };
    await note(tx, id, `request.${after.status}`, data);
  }
  if (before?.reversal && after.reversal && after.reversal.state !== before.reversal.state) {
    await note(tx, id, `request.${after.reversal.state}`);
  }
}

const insertDecision = command((db, decision: Omit<Tables['decisions'], 'id'>) =>
  db
    .insertInto('decisions')
    .values(
      pick(decision, [
        'request_id',
        'decided_at',
        'decision',
        'matched_policy_id',
        'matched_condition',
        'reason',
        'risk_score',
      ]),
    ),
);

export async function noteDecision(
  tx: Tx,
  { id, verdict }: RequestRecord,
  matched: string,
  reason: string | null,
) {
  if (!verdict) return;
  await insertDecision(tx.db, {
    request_id: id,
    decided_at: isoTime(tx.now),
    decision: verdict.decision,
    matched_policy_id: verdict.policyId,
    matched_condition: matched,
    reason,
    risk_score: verdict.risk.score,
  });
}

export async function eventsOf(db: Db, id: string): Promise<EventView[]> {
  const query = db
    .selectFrom('events')
    .select(['created_at', 'type', 'data_json', 'id'])
    .where('request_id', '=', id);
  // However often a call was repeated, the request's own story is shown whole.
  const own = await query.where('type', '!=', 'request.duplicate').orderBy('id').limit(EVENTS_MAX).execute();
  const repeats = await query
    .where('type', '=', 'request.duplicate')
    .orderBy('id')
    .limit(EVENTS_MAX)
    .execute();
  return [...own, ...repeats]
    .sort((a, b) => a.id - b.id)
    .map((row) => ({ at: row.created_at, type: row.type, data: JSON.parse(row.data_json) as JsonObject }));
}
