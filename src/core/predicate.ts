import { isoTime } from './duration.js';
import type { ReceiptPredicate } from './receipt.js';
import { type Ending, type RequestRecord, sentAt } from './record.js';
import { type EndedStatus, provesPerson } from './request.js';

export function predicateOf(
  record: RequestRecord,
  ending: Ending,
  log: { origin: string; index: number },
): ReceiptPredicate {
  const { verdict, claim } = record;
  return {
    request_id: record.id,
    status: record.status as EndedStatus,
    executed: record.executed,
    reason: record.reason,
    agent: record.agent,
    user: record.user,
    grants: record.grants,
    env: record.env,
    server: record.server,
    tool: record.tool,
    session: record.sessionName ?? null,
    executor: record.executor ?? 'gateway',
    origin: record.origin,
    asked_by: record.askedBy,
    mode: record.observed ? 'observe' : 'enforce',
    decision: verdict?.decision ?? null,
    policy_id: verdict?.policyId ?? null,
    config_sha256: verdict?.configSha256 ?? null,
    risk: verdict?.risk ?? null,
    approvals: record.votes.map((vote) => ({ ...vote, proof_of_person: provesPerson(vote.channel) })),
    pins: verdict?.pins ?? {},
    sent_sha256: (claim && verdict?.sentSha256) ?? null,
    rewritten: claim && verdict?.rewritten,
    result_sha256: ending.resultSha256 ?? null,
    answers: ending.answers,
    created_at: isoTime(record.createdAt),
    sent_at: sentAt(record),
    ended_at: isoTime(ending.at),
    log: log.origin,
    log_index: log.index,
    supersedes: record.receipt,
    settled_by: ending.settledBy,
  };
}
