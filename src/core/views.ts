import type { JsonObject } from './json.js';
import type { Budget, Decision, Diff, GrantRule, ServerCall } from './judgement.js';
import type {
  Channel,
  EndedStatus,
  Executed,
  Executor,
  GrantLink,
  Kind,
  Origin,
  Risk,
  Settler,
  Status,
  Vote,
} from './request.js';
import type { StandingOffer } from './standing.js';
import type { ToolResult } from './upstream.js';
import type { DiskChanges } from './disk-changes.js';

/** A request as REST, Slack, the dashboard and the CLI show it. `redact` has been applied. */
export interface RequestView {
  id: string;
  hash: string;
  agent: string;
  /** The person for whom the agent acts, if it called with an access token. */
  user: string | null;
  grants: GrantLink[];
  env: string;
  server: string;
  tool: string;
  /** Null once retention has erased them. */
  args: JsonObject | null;
  status: Status;
  executed: Executed;
  /** Approved, and waiting for writes to be resumed. */
  held: boolean;
  duplicate: boolean;
  reason: string | null;
  policy_id: string | null;
  /** What judging said. Under `mode: observe` the call ran whatever this is. */
  decision: Decision | null;
  risk: Risk | null;
  context: JsonObject;
  approvals: Vote[];
  /** Null in lists. */
  result: ToolResult | null;
  created_at: string;
  expires_at: string;
  sent_at: string | null;
  ended_at: string | null;
  temporal_url: string | null;
  /** The request's page in the dashboard. */
  url: string;
  summary: string;
  kind: Kind;
  /** As the caller named it. */
  session: string | null;
  executor: Executor;
  origin: Origin;
  /** Who asked for this repeat, undo or withdrawal. */
  asked_by: string | null;
  reversible: boolean;
  /** What goes upstream, where that differs from what was asked. */
  outbound: ServerCall | null;
  diff: Diff | null;
  /** Who must approve; null if nobody was asked. `roles` includes the escalation's once `escalated`. */
  needs: {
    roles: string[];
    quorum: number;
    not_owner: boolean;
    channels: Channel[];
    escalated: boolean;
    /** The approvals that count under the config as it is. */
    given: number;
    /** Why each of the other approvals does not. */
    uncounted: string[];
  } | null;
  /** The standing approvals that a card proposes. Null where none could answer this request. */
  standing_offer: StandingOffer | null;
  /** Earlier requests on the same targets, newest first, as they stood when a person was asked. For approvers. */
  earlier: EarlierAttempt[];
  undo: {
    state: 'available' | 'lapsed' | 'undone' | 'purged';
    until: string | null;
    from?: 'snapshot';
  } | null;
  /** What is known of an outcome that was or is unknown. */
  evidence: { send_by: string; probes: number; last_probe: string | null; settled_by: Settler | null } | null;
  /** Why the Slack card could not be posted or updated. */
  /** Where a person connects the account that this call lacked. */
  login_url: string | null;
  notice_error: string | null;
}

export interface EarlierAttempt {
  id: string;
  agent: string;
  tool: string;
  status: Status;
  reason: string | null;
  created_at: string;
}

export interface EventView {
  at: string;
  /** Such as `request.created`, `decision.made`, `approval.granted`, `proxy.forwarding`, `request.succeeded`. */
  type: string;
  data: JsonObject;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}

export interface RequestFilter {
  status?: Status;
  server?: string;
  tool?: string;
  agent?: string;
  user?: string;
  session?: string;
  /** Only writes that have ended with `executed: unknown`. */
  unknown?: boolean;
  /** Only requests on which this person voted. */
  approver?: string;
  /** Exactly as the tool's `target` gives it. */
  target?: string;
  /** Of its arrival: a date, a time with its zone, or an age such as `7d`. Both ends are included. */
  since?: string;
  until?: string;
  /**
   * An id, a hash, or words in the arguments, targets, effect key, summary, tool, server or agent. A page may come
   * back short, with `next` set.
   */
  q?: string;
  /** 50 unless given; at most 500. */
  limit?: number;
  cursor?: string;
}

export const EXPORT_FORMATS = ['jsonl', 'csv'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export interface PermitView {
  id: string;
  hash: string;
  by: string;
  expires_at: string;
}

export interface GrantView {
  id: string;
  name: string;
  agent: string;
  user: string | null;
  parent: string | null;
  allow: GrantRule[];
  budgets: Budget[];
  created_at: string;
  expires_at: string;
  revoked_at: string | null;
}

export interface BudgetView {
  budget: string;
  grant: string | null;
  each: string;
  limit: string;
  used: string;
  left: string;
  per_ms: number;
  /** When the oldest charge leaves the window. */
  frees_at: string | null;
}

export interface PauseState {
  paused: boolean;
  /** The approver who paused, and when. Null unless writes are paused. */
  paused_by: string | null;
  paused_at: string | null;
}

export interface Backlog extends PauseState {
  pending: number;
  unknown: number;
  oldest_pending_at: string | null;
}

export type Mode = 'enforce' | 'observe';

export interface Modes {
  /** `observe` if any server is observed. */
  mode: Mode;
  /** The names of the servers under each mode. */
  observing: string[];
  enforcing: string[];
}

export interface Overview extends Backlog, Modes {
  /** The servers that refuse this node's credentials, as after a token has expired. */
  credentials_refused: string[];
  /** Servers whose tools differ from those that were accepted. */
  tools_changed: string[];
  /** Every hour of the period, oldest first. */
  hours: { start: string; outcomes: Partial<Record<EndedStatus, number>>; duplicates: number }[];
  /** From asking to a person's decision. The last bucket has no upper bound. */
  time_to_decision: { under_ms: number | null; count: number }[];
}

/** Whether a node can take calls. */
export interface Health extends Modes {
  ledger: boolean;
  temporal: boolean;
  worker: boolean;
  /** Why it cannot, if it cannot. */
  problem?: string;
  /** Null while the ledger cannot be read. */
  paused: boolean | null;
}

/** DSSE, with `payload` and `sig` in base64. */
export interface Envelope {
  payloadType: string;
  payload: string;
  signatures: { keyid: string; sig: string }[];
}

export interface PublicKeyView {
  keyid: string;
  pem: string;
}

/** A committed change to a request, on any node. */
export interface Change {
  id: string;
  status: Status;
}

/** What this node did, for metrics. */
export type Activity =
  | { type: 'ended'; server: string; status: string; executed: string; durationMs: number }
  | { type: 'duplicate'; server: string; how: string }
  | { type: 'overload'; limit: 'in_flight' | 'open_per_agent' };

/** What one request changed on disk. */
export interface StepView {
  request: string;
  root: string;
  undone: boolean;
  count: number;
  changes: DiskChanges | null;
}

export interface ToolChangeView {
  /** Null for the server's own name. */
  tool: string | null;
  /** Set for a list that an agent gets with its own credentials. */
  agent: string | null;
  change: 'added' | 'changed' | 'removed' | 'renamed';
  /** It newly calls itself read-only or idempotent. */
  loosens: boolean;
  before: JsonObject | null;
  after: JsonObject | null;
  /** Stands for this tool's changes. */
  hash: string;
}

export interface ToolsView {
  server: string;
  definitions: 'watch' | 'pinned' | 'trust';
  /** Why the server could not be asked just now. */
  problem: string | null;
  /** Stands for all these changes. */
  hash: string;
  changes: ToolChangeView[];
}
