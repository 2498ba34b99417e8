import type { ExactNumber, JsonObject } from './json.js';
import type { Call, Channel, Kind, Risk, Status, Window } from './request.js';
import type { Reply, ToolCall, ToolDefinition, ToolResult } from './upstream.js';

export type Decision = 'allow' | 'deny' | 'pending';

/** What an upstream says of itself; empty when it could not be reached. */
export interface UpstreamFacts {
  /** `serverInfo.name`, which chooses the pack. */
  serverName?: string;
  definition?: ToolDefinition;
  /** What was accepted, where `definition` differs from it. */
  earlier?: ToolDefinition;
  /** The server has the tool, but its definition waits to be accepted. */
  withheld?: boolean;
  /** For a tool that the caller runs, the context that it sent. */
  given?: JsonObject;
}

/** What is known of a call from its arguments alone, before any lookup. */
export interface Profile {
  kind: Kind;
  window: Window;
  targets: string[];
  redact: string[];
}

export interface ApprovalRule {
  /** Empty: any approver. */
  roles: string[];
  quorum: number;
  notOwner: boolean;
  escalate?: { afterMs: number; roles: string[] };
  channels: Channel[];
  expiresMs: number;
  holdMs: number;
  rememberMs: number;
  /** How long a standing approval may answer. Absent, as in older records: none may. */
  standingMs?: number;
  slackChannel?: string;
}

export interface ServerCall extends ToolCall {
  server: string;
}

/** A context lookup whose call has been filled in. */
export interface Lookup {
  name: string;
  call: ServerCall;
  /** An expression over `result`. */
  value: string;
  optional: boolean;
  pin: boolean | 'seen';
}

/** A `pin: seen` lookup, and the target whose state it reads. */
export interface Watch {
  target: string;
  lookup: Lookup;
}

export interface Charge {
  budget: string;
  /** The grant that set the budget; absent for one from config. */
  grant?: string;
  /** The value of `each` as text; empty for one pool. */
  each: string;
  /** Shown in place of `each`, where that was made from a redacted argument. */
  label?: string;
  /** Decimal digits, so that sums are exact. */
  amount: string;
  limit: string;
  perMs: number;
  over: 'deny' | 'pending';
}

/** How much of a call's amount lies past a budget's limit, in decimal digits. */
export interface Excess extends Pick<Charge, 'budget' | 'grant'> {
  by: string;
}

/** The budgets that a call does not fit in. */
export interface Overrun {
  over: Charge['over'];
  reason: string;
  /** By how much, what is left, and when this call would fit. */
  detail: string;
  excesses: Excess[];
}

export interface CallTemplate {
  server?: string;
  tool: string;
  args: JsonObject;
}

/** Frozen by judging. What must be evaluated later is kept as source, so that a config change cannot alter it. */
export interface Plan {
  /** After `instead`, `send_as` and `idempotency_arg`. */
  outbound: ServerCall;
  lookups: Lookup[];
  effectKey?: string;
  /** The upstream removes duplicates by `idempotency_arg`, so a lost call may be sent again. */
  resendable: boolean;
  errorIf?: string;
  noEffectIf?: string;
  confirm?: { call: ServerCall; happened: string; settleMs?: number };
  /** Present only where the undo's `if` does not already rule it out. */
  undo?: { call: CallTemplate; if?: string; withinMs?: number; afterwards?: CallTemplate };
  charges: Charge[];
}

export interface Judgement {
  decision: Decision;
  policyId: string | null;
  /** `server=… tool=… env=…` of the policy that matched, or `none`. */
  matched: string;
  /** Goes into receipts and the journal, so it never quotes an argument, a lookup or a result. */
  reason: string | null;
  /** More for the agent and the approver; may quote them. */
  detail?: string;
  /** Some rule could not be evaluated, so only a person who sees this very call may approve it. */
  unchecked?: boolean;
  risk: Risk;
  reversible: boolean;
  /** Always present: the ledger may find a need for approval where policy did not. */
  rule: ApprovalRule;
  context: JsonObject;
  /** Made from redacted arguments. */
  summary?: string;
  diff?: Diff;
  /** `on_disk`, where a person is asked about a call that names files. */
  onDisk?: { paths: string[]; links: string[] };
  /** The snapshot that was taken for it. */
  snapshot?: string;
  /** Absent only for a denial that is enforced. */
  plan?: Plan;
}

/** `request` in expressions. */
export interface RequestFacts {
  id: string;
  hash: string;
  created_at: string;
}

export interface GrantRule {
  server: string | string[];
  tool: string | string[];
  if?: string;
}

export interface Budget {
  id: string;
  match: Match;
  sum?: string;
  limit: number | ExactNumber;
  per: number;
  each?: string;
  over: 'deny' | 'pending';
}

export interface Match {
  server?: string | string[];
  tool?: string | string[];
  env?: string | string[];
  agent?: string | string[];
  user?: string | string[];
  if?: string;
}

/** What one grant permits. A call must fit every grant in its chain. */
export interface GrantTerms {
  id: string;
  name: string;
  allow: GrantRule[];
  budgets: Budget[];
}

export type ReadTool = (call: ServerCall) => Promise<Reply>;

/** A tool's `snapshot`, filled in. */
export interface SnapshotWish {
  workspace?: string;
  paths: string[];
}

export interface Coverage {
  /** The snapshot, if one was taken. */
  id?: string;
  /** Why it cannot put back all that the call may lose. */
  problem?: string;
}

export type LookedUp = { ok: true; value: unknown } | { ok: false; problem: string };

export interface JudgeInput {
  call: Call;
  request: RequestFacts;
  upstream: UpstreamFacts;
  /** Counts by status of earlier requests on this call's targets. */
  history: Partial<Record<Status, number>>;
  grants: GrantTerms[];
  read: ReadTool;
  /** Stands around the reading of each lookup, to note its value or to give a stored one. */
  lookUp?: (lookup: Lookup, read: () => Promise<LookedUp>) => Promise<LookedUp>;
  cover?: (wish: SnapshotWish) => Promise<Coverage>;
  /** On the check before the send: lookups without a pin keep these values, and are not read again. */
  earlierContext?: JsonObject;
  /** An undo or a purge: skips `hide`, `instead`, `undo` and budgets. */
  reversal?: boolean;
  /** The call will be sent as it came whatever is decided, so even a denial has a plan. */
  observed?: boolean;
}

/** What the expressions in a frozen plan see. */
export interface PlanScope {
  call: Call;
  request: RequestFacts;
  context: JsonObject;
  result: ToolResult;
}

/** One config's policy, compiled. Nothing here throws: what cannot be evaluated is judged strictly. */
export interface Rulebook {
  /** Loads the parsers that the rules for this call use. `judge` does so itself; the others need it done. */
  load(call: Call, upstream: UpstreamFacts, grants?: GrantTerms[]): Promise<void>;
  profile(call: Call, upstream: UpstreamFacts): Profile;
  /** Whether `judge` would deny the call for its tool's input schema. */
  misfits(call: Call, upstream: UpstreamFacts): boolean;
  /** Schema, `hide`, grants, `paths`, lookups, `refuse`, risk and policy, in that order; then the plan. */
  judge(input: JudgeInput): Promise<Judgement>;
  /**
   * Why this caller may not have a stored result now, if so: `hide`, grants or a denial. Makes no lookup. With no
   * context, because it is erased or not yet read, rules that may need it are left out.
   */
  forbids(
    input: Pick<JudgeInput, 'call' | 'request' | 'upstream' | 'grants'>,
    context: JsonObject | undefined,
  ): string | undefined;
  /** False when `hide`, or a grant whatever the arguments, keeps the tool out of this caller's list. */
  lists(call: Omit<Call, 'args'>, upstream: UpstreamFacts, grants: GrantTerms[]): boolean;
  /**
   * The `pin: seen` lookups whose state this call shows to the agent or changes. For a write, its own. For a
   * read, those of any entry for that server whose `target`, filled from the read's arguments, is one of the
   * read's targets, or whose lookup calls the same tool as the read.
   */
  watches(call: Call, upstream: UpstreamFacts): Watch[];
}

export interface Diff {
  before: string;
  after: string;
  /** These are passages of a longer text, and where they lie in it is not known. */
  excerpt?: boolean;
}
