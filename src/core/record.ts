import type { JsonObject } from './json.js';
import type { ApprovalRule, Decision, Plan, Profile, RequestFacts, ServerCall, Watch } from './judgement.js';
import type { ReceiptPredicate } from './receipt.js';
import type { Call, Executed, GrantLink, Origin, Risk, Settler, Status, Vote } from './request.js';
import type { Route, ToolResult } from './upstream.js';
import type { EarlierAttempt } from './views.js';
import { isoTime } from './duration.js';

/**
 * One attempt at an action, as the ledger keeps it for ever. It holds no argument or result, and `targets` are
 * hashes, so that retention can erase the `Payload` and leave this whole. Times are epoch milliseconds.
 */
export interface RequestRecord extends Omit<Call, 'args'>, Profile {
  id: string;
  hash: string;
  /** The hash without the key: what stays the same when only the key is new. */
  identity: string;
  key: { source: 'caller' | 'gateway'; value: string } | null;
  origin: Origin;
  /** For a repeat, the hash of the action as it was first asked for. */
  repeatsAction?: string;
  grants: GrantLink[];
  /** Other grants whose holders made the same call, and so may read this request. */
  sharedWith: string[];
  session?: string;
  traceparent?: string;
  /** Made under `mode: observe`. */
  observed: boolean;
  canElicit: boolean;
  /** A read that skipped Temporal. */
  direct?: boolean;
  /** Why a person must approve, whatever policy says. */
  mustAsk?: string;
  status: Status;
  executed: Executed;
  reason: string | null;
  createdAt: number;
  expiresAt: number;
  votes: Vote[];
  /** Its caller may have left without the outcome. */
  uncollected: boolean;
  /** Writes were paused at the last try; the time of the next. */
  heldUntil?: number;
  verdict?: Verdict;
  asked?: Asked;
  claim?: Claim;
  ending?: Ending;
  /** The log index of its latest receipt. */
  receipt?: number;
  probe?: { dueAt: number | null; count: number; last: string | null };
  reversal?: Reversal;
  notice?: Notice;
}

export interface Verdict {
  decision: Decision;
  policyId: string | null;
  risk: Risk;
  reversible: boolean;
  rule: ApprovalRule;
  configSha256: string;
  /** Context name to the hash of its value. */
  pins: Record<string, string>;
  /** Hashes of what must be the same at the send as at the judging, by the words that name each part. */
  frozen: Record<string, string>;
  /** Of the call that will go upstream. */
  sentSha256: string;
  rewritten?: ReceiptPredicate['rewritten'];
  effectKey?: string;
  probed: boolean;
}

export interface Asked {
  at: number;
  escalated: boolean;
  earlier: EarlierAttempt[];
  /** Hashes of the tokens handed out in token mode. */
  tokens: string[];
}

export interface Claim {
  at: number;
  sendBy: number;
  /** The sender has reported a definite outcome, and nothing can follow it from there. */
  answered?: boolean;
}

export interface Ending {
  at: number;
  resultSha256?: string;
  answers?: ReceiptPredicate['answers'];
  settledBy?: Settler;
}

export interface Reversal {
  state: 'available' | 'undone' | 'purged';
  until: number | null;
  purgeAt: number | null;
  /** The pinned context just after the write. An undo is stale once it differs. */
  pins: Record<string, string>;
}

/** The request's card in Slack. */
export interface Notice {
  card: JsonObject | null;
  shown: string | null;
  dueAt: number | null;
  failures: number;
  problem: string | null;
}

/** What retention erases. */
export interface Payload {
  sent?: { args: JsonObject; meta?: JsonObject; remark?: string };
  judged?: {
    context: JsonObject;
    detail?: string;
    diff?: { before: string; after: string };
    plan?: Plan;
    watches: Watch[];
  };
  ended?: { result?: ToolResult; detail?: string; undo?: ServerCall; afterwards?: ServerCall };
}

export interface StoredRequest {
  record: RequestRecord;
  summary: string | null;
  payload: Payload;
}

export const callOf = ({ agent, env, server, tool }: RequestRecord, args: JsonObject): Call => ({
  agent,
  env,
  server,
  tool,
  args,
});

export const factsOf = ({ id, hash, createdAt }: RequestRecord): RequestFacts => ({
  id,
  hash,
  created_at: isoTime(createdAt),
});

export const routeOf = (record: RequestRecord, server = record.server): Route => ({
  server,
  agent: record.agent,
  session: record.session,
});

/** The request that this undo or purge reverses. */
export const reversedBy = ({ origin }: RequestRecord): string | undefined =>
  origin.type === 'undo' || origin.type === 'purge' ? origin.of : undefined;
