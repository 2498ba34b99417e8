import type { Generated } from 'kysely';
import type { Packable } from './packing.js';

export interface RequestRow {
  id: string;
  hash: string;
  agent: string;
  env: string;
  server: string;
  tool: string;
  status: string;
  executed: string;
  risk_score: number | null;
  risk_mode: string | null;
  created_at: string;
  record_json: Packable;
  // Each of these is null unless the request belongs in the small index over that column.
  remembered_identity: string | null;
  acted_identity: string | null;
  unsettled_hash: string | null;
  caller_key: string | null;
  effect_key: string | null;
  due_at: number | null;
  asked_at: number | null;
  wrote_at: number | null;
  unknown_outcome: number | null;
  session_name: string | null;
  user_name: string | null;
}

export interface Tables {
  meta: { name: string; value: string };
  requests: RequestRow & { seq: Generated<number>; summary: string | null };
  payloads: { request_id: string; part: string; json: string };
  blobs: { sha256: string; data: Buffer };
  blob_uses: { request_id: string; sha256: string };
  unfiled_reads: {
    log_index: number;
    request_id: string;
    envelope_json: string;
    record_json: string;
    rest_json: string;
  };
  decisions: {
    id: Generated<number>;
    request_id: string;
    decided_at: string;
    decision: string;
    matched_policy_id: string | null;
    matched_condition: string;
    reason: string | null;
    risk_score: number;
  };
  events: {
    id: Generated<number>;
    created_at: string;
    request_id: string | null;
    type: string;
    data_json: string;
  };
  receipts: { log_index: number; request_id: string; envelope_json: Packable; subtrees: string };
  signing_keys: { keyid: string; pem: string; created_at: string };
  targets: { target: string; request_id: string; status: string; wrote_at: number | null };
  search: { seq: number; text: string; targets: string };
  voters: { name: string; seq: number };
  definitions: { sha256: string; json: string };
  tool_lists: {
    server: string;
    agent: string;
    accepted_json: string;
    offered_json: string;
    reported_json: string;
  };
  seen: { watch: string; value_sha256: string };
  permits: {
    id: string;
    identity: string;
    approver: string;
    created_at: number;
    expires_at: number;
    used_by: string | null;
    signed_in_json: string | null;
    bound_to: string | null;
  };
  standing: {
    id: string;
    agent: string;
    user_name: string | null;
    server: string;
    tool: string;
    condition: string | null;
    session_name: string | null;
    approver: string;
    channel: 'api' | 'slack';
    signed_in_json: string | null;
    bound_to: string;
    created_at: number;
    expires_at: number;
    uses: number | null;
    used: number;
    revoked_by: string | null;
  };
  standing_votes: { standing_id: string; request_id: string };
  outbox: {
    seq: Generated<number>;
    id: string;
    receiver: string;
    type: string;
    data_json: string;
    created_at: number;
    due_at: number;
    failures: number;
  };
  grants: {
    id: string;
    token_sha256: string;
    agent: string;
    user_name: string | null;
    chain_json: string;
    created_at: number;
    expires_at: number;
    revoked_at: number | null;
    bound_to: string | null;
  };
  sign_ins: { token_sha256: string; purpose: string; data_json: string; expires_at: number };
  pools: {
    pool: string;
    budget: string;
    grant_id: string | null;
    label: string;
    ceiling: string;
    per_ms: number;
    used: string;
    counted_from: number;
    charged_at: number;
  };
  charges: { request_id: string; pool: string; amount: string; charged_at: number; returned: number };
  tallies: { hour: number; agent: string; name: string; count: number };
  secrets: {
    kind: string;
    name: string;
    encrypted: string;
    version: string;
    locked_until: number;
    expires_at: number | null;
  };
  mail: { id: Generated<number>; recipient: string; body: string; posted_at: number };
}
