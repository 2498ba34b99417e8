import type { ReplaySummary } from '../core/replay.js';
import type { Right } from '../config/identity-schema.js';
import type { Action } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { Budget, GrantRule, GrantTerms } from '../core/judgement.js';
import type { Executed } from '../core/request.js';
import type { Refusal, Result } from '../core/result.js';
import type { Caller, Route, ToolDefinition, ToolResult } from '../core/upstream.js';
import type {
  Activity,
  Backlog,
  BudgetView,
  Change,
  Envelope,
  EventView,
  GrantView,
  Overview,
  Page,
  PauseState,
  PermitView,
  PublicKeyView,
  RequestFilter,
  RequestView,
  StepView,
  ToolChangeView,
  ToolsView,
} from '../core/views.js';
import type { UndoPlan } from '../core/disk-changes.js';
import type { AccountService } from './accounts.js';
import type { SignIns } from './sign-ins.js';
import type { StandingService } from './standing.js';

export interface Agent {
  type: 'agent';
  /** Under a grant, the root agent. */
  name: string;
  /** The person for whom it acts, from an access token. A grant keeps it. */
  user?: string;
  /** When its access token expires, in epoch milliseconds. */
  endsAt?: number;
  env: string;
  /** From the root's grant down to this token's own; empty for an agent from config. */
  grants: GrantTerms[];
  /** Stands for the root agent's token, as it was when this caller was recognised. */
  credential: string;
}

export interface Approver {
  type: 'approver';
  name: string;
  roles: string[];
  /** The identity provider, if they signed in there. Their roles are then those of their claims. */
  issuer?: string;
  credential: string;
}

export type Principal = Agent | Approver;

export interface Submission {
  server: string;
  tool: string;
  args: JsonObject;
  idempotencyKey?: string;
  /** Picks a `per_session` connection. No identity rests on it. */
  session?: string;
  /** The caller's own name for its session. */
  sessionName?: string;
  /** For a client server: what the caller knows of the call. */
  context?: JsonObject;
  traceparent?: string;
  /** The client's `_meta`, less what belongs to this hop, to pass upstream. */
  meta?: JsonObject;
}

export interface WaitOptions {
  /** The longest wait of any sort. Absent: `approvals.hold` for a person, and a running call to its end. */
  waitMs?: number;
  /** Gets progress, the approval dialog and the upstream's questions. */
  caller?: Caller;
  /** Aborted once nobody is left to answer. The request goes on. */
  gone?: AbortSignal;
}

export interface UndoOptions extends WaitOptions {
  /** With every later step of its session, from their snapshots. */
  andLater?: boolean;
}

export interface Answer {
  request: RequestView;
  /** The same, as a model should read it, with `_meta["countersign/request"]`. */
  toolResult: ToolResult;
}

export interface VoteInput {
  vote: 'approve' | 'reject';
  channel: 'api' | 'slack';
  hash?: string;
  comment?: string;
}

export interface GrantInput {
  name: string;
  allow: GrantRule[];
  expiresMs: number;
  budgets: Budget[];
}

/** Proofs and keys of the receipt log. Hashes are in base64. */
export interface ReceiptLog {
  keys(): Promise<PublicKeyView[]>;
  /** A signed note for the log as it is now. */
  checkpoint(): Promise<string>;
  entries(who: Approver, from: number, limit: number): Promise<Result<Envelope[]>>;
  inclusion(who: Approver, index: number, size: number): Promise<Result<string[]>>;
  consistency(who: Approver, from: number, to: number): Promise<Result<string[]>>;
}

/** What every way in calls. A refusal is returned; a broken ledger is thrown. */
export interface Gate {
  /** With no `agents` in config, a loopback caller without a token is the agent `local`. */
  authenticate(token: string | undefined, from: { loopback: boolean }): Promise<Result<Principal>>;
  /** The approver as config has them now, for a sign-in cookie or a Slack click. */
  findApprover(by: { name: string } | { slack: string }): Approver | undefined;
  signIns: SignIns;
  /** What they may do to at least some requests. Undefined with no `rights` in the config. */
  rightsOf(who: Approver): Right[] | undefined;
  /** Whether they may see any of these requests. */
  seesAny(who: Approver, ids: Iterable<string>): Promise<boolean>;

  /** The server's tools that this agent may see. Throws an `upstream` Fault when the server is down. */
  listTools(
    agent: Agent,
    server: string,
    from?: Pick<Route, 'session' | 'sessionName'>,
  ): Promise<ToolDefinition[]>;
  submit(agent: Agent, submission: Submission, wait?: WaitOptions): Promise<Result<Answer>>;
  /** Waits only as long as `wait.waitMs` says. For its agent, this collects the result. */
  status(who: Principal, id: string, wait?: WaitOptions): Promise<Result<Answer>>;
  repeat(who: Principal, id: string, reason: string | undefined, wait?: WaitOptions): Promise<Result<Answer>>;
  undo(who: Principal, id: string, options?: UndoOptions): Promise<Result<Answer>>;
  planUndo(who: Principal, id: string, andLater: boolean): Promise<Result<UndoPlan>>;
  /** For an undo that the caller has made from its own snapshots, and knows as `step`. */
  recordUndo(who: Principal, id: string, step: string, done: UndoPlan): Promise<Result<Answer>>;
  steps(who: Principal, session?: string): Promise<StepView[]>;
  withdraw(who: Principal, id: string): Promise<Result<Answer>>;
  /** Token mode: spends the token from a waiting answer. */
  confirm(agent: Agent, id: string, token: string, wait?: WaitOptions): Promise<Result<Answer>>;
  /** For a client server. Exactly one caller gets the request back, and may then run it. */
  claim(agent: Agent, id: string, context?: JsonObject): Promise<Result<RequestView>>;
  report(agent: Agent, id: string, executed: Executed, result?: ToolResult): Promise<Result<RequestView>>;

  vote(who: Approver, id: string, input: VoteInput): Promise<Result<RequestView>>;
  resolve(
    who: Approver,
    id: string,
    verdict: { executed: 'yes' | 'no'; note: string },
  ): Promise<Result<RequestView>>;
  permit(
    who: Approver,
    input: {
      agent: string;
      user?: string;
      server: string;
      tool: string;
      args: JsonObject;
      expiresMs: number;
    },
  ): Promise<Result<PermitView>>;
  setPaused(who: Approver, paused: boolean): Promise<Result<PauseState>>;

  /** Asks the servers, and gives how their tools differ from those that were accepted. */
  toolChanges(who: Approver, server?: string): Promise<Result<ToolsView[]>>;
  acceptTools(
    who: Approver,
    input: { server: string; tool?: string; hash?: string },
  ): Promise<Result<ToolChangeView[]>>;
  /** Hears of acceptances on any node. Returns the way to stop. */
  onToolsAccepted(listener: (server: string) => void): () => void;

  /** A grant ends no later than the one that made it. */
  grant(agent: Agent, input: GrantInput): Promise<Result<GrantView & { token: string }>>;
  revoke(who: Principal, id: string): Promise<Result<GrantView>>;
  grants(who: Principal): Promise<Result<GrantView[]>>;
  budgets(who: Approver): Promise<Result<BudgetView[]>>;

  /** What the present rules would have stopped, of the newest calls that this server got under `observe`. */
  observed(who: Approver, server: string): Promise<ReplaySummary>;
  list(who: Principal, filter: RequestFilter): Promise<Result<Page<RequestView>>>;
  /** An export holds what `list` gives, and takes an approver's `admin` too. */
  whyNoExport(who: Principal): Refusal | undefined;
  events(who: Principal, id: string): Promise<Result<EventView[]>>;
  receipts(who: Principal, id: string): Promise<Result<Envelope[]>>;
  /** What was hashed, unredacted, for an export. Null once erased, or when `redact` covers part of it. */
  action(who: Approver, id: string): Promise<Result<Action | null>>;
  /** Its receipts with their proofs, as JSON lines that verify offline. */
  proof(who: Approver, id: string): Promise<Result<string>>;
  overview(who: Approver, hours: number): Promise<Overview>;
  backlog(): Promise<Backlog>;
  log: ReceiptLog;
  accounts: AccountService;
  standing: StandingService;

  /** Calls `listener` for changes made on any node. Returns the way to stop. */
  onChange(listener: (change: Change) => void): () => void;
  /** For metrics: what this node did. Returns the way to stop. */
  onActivity(listener: (activity: Activity) => void): () => void;
}

export type { Activity };
