import { countVotes, type EligibleApprovers, rolesFor } from './approvals.js';
import { isoTime } from './duration.js';
import { type RequestRecord, type StoredRequest, sentAt } from './record.js';
import { standingOffer } from './standing-offer.js';
import type { RequestView } from './views.js';
import { RESTORE_TOOL } from './snapshot-undo.js';

export interface Links {
  request(id: string): string;
  run(hash: string, runId?: string): string | null;
}

export interface Viewing {
  links: Links;
  eligible: EligibleApprovers;
  /** Hides what `redact` names. */
  mask: <T>(value: T) => T;
  /** The agent gets its result unchanged, and nothing of other requests on its target. */
  forAgent?: boolean;
  duplicate?: boolean;
  now: number;
}

const timeOrNull = (ms: number | null | undefined) => (typeof ms === 'number' ? isoTime(ms) : null);

/** The reason, with whatever more is known while the payload is kept. */
function explanationOf({ record, payload }: StoredRequest, mask: Viewing['mask']): string | null {
  const judgedHere =
    record.status === 'pending' || (!record.claim && !record.asked && record.status !== 'withdrawn');
  const detail = payload.ended?.detail ?? (judgedHere ? payload.judged?.detail : undefined);
  const remark = record.status === 'pending' ? payload.sent?.remark : undefined;
  const more = mask([detail, remark].filter(Boolean).join(' '));
  if (!more) return record.reason;
  return record.reason ? `${record.reason.replace(/\.$/, '')}. ${more}` : more;
}

function undoOf({ record: { reversal }, payload }: StoredRequest, now: number): RequestView['undo'] {
  if (!reversal) return null;
  const lapsed =
    reversal.state === 'available' && (!payload.sent || (reversal.until !== null && now >= reversal.until));
  return {
    state: lapsed ? 'lapsed' : reversal.state,
    until: timeOrNull(reversal.until),
    ...(payload.ended?.undo?.tool === RESTORE_TOOL && { from: 'snapshot' as const }),
  };
}

function evidenceOf({ claim, ending, probe, executed, kind }: RequestRecord): RequestView['evidence'] {
  if (!claim || !ending || kind === 'read' || (executed !== 'unknown' && !ending.settledBy)) return null;
  return {
    send_by: isoTime(claim.sendBy),
    probes: probe?.count ?? 0,
    last_probe: probe?.last ?? null,
    settled_by: ending.settledBy ?? null,
  };
}

const hadNoRun = ({ direct, runId, ending, verdict }: RequestRecord): boolean =>
  direct === true || (!runId && !verdict && ending !== undefined);

export function viewOf(
  stored: StoredRequest,
  { links, eligible, mask, forAgent, duplicate = false, now }: Viewing,
): RequestView {
  const { record, payload } = stored;
  const { verdict, asked } = record;
  const outbound = payload.judged?.plan?.outbound;
  const result = payload.ended?.result ?? null;
  return {
    id: record.id,
    hash: record.hash,
    agent: record.agent,
    user: record.user ?? null,
    grants: record.grants,
    env: record.env,
    server: record.server,
    tool: record.tool,
    args: mask(payload.sent?.args ?? null),
    status: record.status,
    executed: record.executed,
    held: record.heldUntil !== undefined,
    duplicate,
    reason: explanationOf(stored, mask),
    policy_id: verdict?.policyId ?? null,
    decision: verdict?.decision ?? null,
    risk: verdict?.risk ?? null,
    context: mask(payload.judged?.context ?? {}),
    approvals: record.votes,
    result: forAgent ? result : mask(result),
    created_at: isoTime(record.createdAt),
    expires_at: isoTime(record.expiresAt),
    sent_at: sentAt(record),
    ended_at: timeOrNull(record.ending?.at),
    temporal_url: hadNoRun(record) ? null : links.run(record.hash, record.runId),
    url: links.request(record.id),
    summary: stored.summary ?? `${record.tool} on ${record.server}`,
    kind: record.kind,
    session: record.sessionName ?? null,
    executor: record.executor ?? 'gateway',
    origin: record.origin,
    asked_by: record.askedBy ?? null,
    reversible: verdict?.reversible ?? false,
    outbound: outbound && verdict?.rewritten ? { ...outbound, args: mask(outbound.args) } : null,
    diff: mask(payload.judged?.diff ?? null),
    needs:
      asked && verdict
        ? {
            roles: rolesFor(verdict.rule, asked.escalated),
            quorum: verdict.rule.quorum,
            not_owner: verdict.rule.notOwner,
            channels: verdict.rule.channels,
            escalated: asked.escalated,
            ...countVotes(record, eligible),
          }
        : null,
    standing_offer: forAgent ? null : standingOffer(stored, mask),
    earlier: forAgent ? [] : (asked?.earlier ?? []),
    undo: undoOf(stored, now),
    evidence: evidenceOf(record),
    login_url: record.loginUrl ?? null,
    notice_error: record.notice?.problem ?? null,
  };
}
