import type { JsonObject } from './json.js';
import type {
  ApprovalRule,
  Decision,
  Diff,
  Excess,
  JudgeInput,
  Plan,
  Profile,
  RequestFacts,
  ServerCall,
  Watch,
} from './judgement.js';
import type { ReceiptPredicate } from './receipt.js';
import type { Call, Executed, GrantLink, Origin, Risk, Settler, Vote } from './request.js';
import type { Step } from './steps.js';
import type { Route, ToolResult } from './upstream.js';
import type { EarlierAttempt } from './views.js';
import { isoTime } from './duration.js';

/** What is true of a request whatever its status. Times are epoch milliseconds. */
interface Common extends Omit<Call, 'args'>, Profile {
  id: string;
  hash: string;
  /** The hash without the key: what stays the same when only the key is new. */
  identity: string;
  key: { source: 'caller' | 'gateway'; value: string } | null;
  origin: Origin;
  /** For a repeat, the hash of the action as it was first asked for. */
  repeatsAction?: string;
  /** Who asked for this repeat or undo or, once it is withdrawn, for that. */
  askedBy?: string;
  /** An approver asked for it, so no agent is waiting for its result. */
  byApprover?: boolean;
  grants: GrantLink[];
  /** Other grants whose holders made the same call, and so may read this request. */
  sharedWith: string[];
  /** The MCP session that it came on. */
  session?: string;
  /** The session as its caller names it, such as one window of a coding client. */
  sessionName?: string;
  /** Absent: the gateway. */
  executor?: 'client';
  traceparent?: string;
  /** The Temporal run that took it up. Later runs share its workflow id. */
  runId?: string;
  /** Made under `mode: observe`. */
  observed: boolean;
  canElicit: boolean;
  /** About how much memory its arguments take. Requests of earlier versions lack it. */
  bytes?: number;
  /** How often each step was begun and never finished, where that is counted. */
  tries?: Partial<Record<Step, number>>;
  /** A read that skipped Temporal. */
  direct?: boolean;
  /** Why a person must approve, whatever policy says. */
  mustAsk?: string;
  reason: string | null;
  /** It failed for want of an account at its server, which a person can connect here. */
  loginUrl?: string;
  createdAt: number;
  expiresAt: number;
  votes: Vote[];
  /** Its caller may have left without the outcome. */
  uncollected: boolean;
  notice?: Notice;
}

/** What a request gains on its way. */
interface Progress {
  verdict: Verdict;
  asked: Asked;
  /** Writes were paused at the last try; the time of the next. */
  heldUntil: number;
  claim: Claim;
  ending: Ending;
  /** The log index of its latest receipt. */
  receipt: number;
  probe: { dueAt: number | null; count: number; last: string | null };
  reversal: Reversal;
  /** The sender is still reading what the write left behind. Callers wait for that, until this time at most. */
  lookingUntil: number;
  left: Left;
}

/** A status has the parts in `Has`, may have those in `May`, and has no others. */
type Stage<State, Has extends keyof Progress, May extends keyof Progress = never> = Common &
  State &
  Pick<Progress, Has> &
  Partial<Pick<Progress, May> & Record<Exclude<keyof Progress, Has | May>, undefined>>;

/** The endings of a request that was never claimed. */
export type Stop = 'denied' | 'rejected' | 'expired' | 'stale' | 'withdrawn' | 'failed';

export interface Outcome {
  status: 'succeeded' | 'failed' | 'ambiguous';
  executed: Executed;
  reason: string | null;
  loginUrl?: string;
}

export type Received = Stage<{ status: 'received'; executed: 'no' }, never>;
export type Pending = Stage<{ status: 'pending'; executed: 'no' }, 'verdict' | 'asked'>;
export type Approved = Stage<{ status: 'approved'; executed: 'no' }, 'verdict', 'asked' | 'heldUntil'>;
export type Executing = Stage<{ status: 'executing'; executed: 'unknown' }, 'verdict' | 'claim', 'asked'>;
/** Ended with no claim, so nothing was sent. */
export type Stopped = Stage<{ status: Stop; executed: 'no' }, 'ending', 'verdict' | 'asked' | 'receipt'>;
/** Ended after a claim. Only one that `recover` ended can lack a verdict. */
export type Concluded = Stage<
  Outcome,
  'claim' | 'ending',
  'verdict' | 'asked' | 'receipt' | 'probe' | 'reversal' | 'lookingUntil' | 'left'
>;

export type Unclaimed = Received | Pending | Approved;

/**
 * One attempt at an action, as the ledger keeps it for ever. It holds no argument or result, and `targets` are
 * hashes, so that retention can erase the `Payload` and leave this whole. transitions.ts says how it may move.
 */
export type RequestRecord = Unclaimed | Executing | Stopped | Concluded;

/** What must be the same at the send as at the judging. */
export type FrozenPart = 'definition' | 'address' | 'kind' | 'effectKey' | 'call';

export interface Verdict {
  decision: Decision;
  policyId: string | null;
  risk: Risk;
  reversible: boolean;
  rule: ApprovalRule;
  configSha256: string;
  /** Context name to the hash of its value. */
  pins: Record<string, string>;
  frozen: Record<FrozenPart, string>;
  /** Of the call that will go upstream. */
  sentSha256: string;
  rewritten?: ReceiptPredicate['rewritten'];
  effectKey?: string;
  probed: boolean;
  /** The size of the context, if it is large. */
  contextBytes?: number;
  /** What judging saw beyond the payload, for replay. Version 0.1 kept none. */
  basis?: {
    serverName?: string;
    /** The hash of the accepted definition, where the server offered another. */
    earlier?: string;
    history?: JudgeInput['history'];
    /** Whether a snapshot covered it, if one was asked for. */
    covered?: boolean;
  };
}

export interface Asked {
  at: number;
  escalated: boolean;
  earlier: EarlierAttempt[];
  /** Hashes of the tokens handed out in token mode. */
  tokens: string[];
  /** The overruns that the question named. A vote consents to these and no more. */
  over?: Excess[];
  /** Policy alone asked, and the gateway raised no question of its own. Only then may a standing approval answer. */
  byPolicy?: boolean;
}

export interface Claim {
  at: number;
  sendBy: number;
  /** The task queue of the process that sends the call. */
  sender?: string;
  /** The sender has reported a definite outcome, and nothing can follow it from there. */
  answered?: boolean;
  /** Made by `recover`, in place of one that the ledger may have lost. Nobody knows of a send at `at`. */
  presumed?: boolean;
}

export interface Ending {
  at: number;
  resultSha256?: string;
  /** The size of the result, if it is large. */
  resultBytes?: number;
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

/** For `window: until_changed`: the pinned context just after the write. */
export interface Left {
  pins: Record<string, string>;
  /** A later look found it different. */
  changed?: boolean;
  /** It was seen so long after the write that it may be somebody else's work. */
  late?: boolean;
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
  sent?: { args: JsonObject; meta?: JsonObject; remark?: string; context?: JsonObject };
  judged?: {
    context: JsonObject;
    detail?: string;
    diff?: Diff;
    onDisk?: { paths: string[]; links: string[] };
    plan?: Plan;
    watches: Watch[];
    /** For replay: the name under which each lookup's value stands, by the lookup's key. */
    lookups?: Record<string, string>;
    /** For replay: the values that a denial keeps out of `context`. Nothing shows them. */
    withheld?: JsonObject;
  };
  ended?: { result?: ToolResult; detail?: string; undo?: ServerCall; afterwards?: ServerCall };
}

export interface StoredRequest {
  record: RequestRecord;
  summary: string | null;
  payload: Payload;
}

/** About how much memory its payload takes once it is loaded. */
export const payloadBytes = ({ bytes = 0, verdict, ending }: RequestRecord): number =>
  bytes + (verdict?.contextBytes ?? 0) + (ending?.resultBytes ?? 0);

export const sentAt = ({ claim }: RequestRecord): string | null =>
  claim && !claim.presumed ? isoTime(claim.at) : null;

/** The queue of the node that is sending it. */
export const senderOf = (record: RequestRecord): string | undefined =>
  record.status === 'executing' ? record.claim.sender : undefined;

export const callOf = ({ agent, user, env, server, tool }: RequestRecord, args: JsonObject): Call => ({
  agent,
  user,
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
  user: record.user,
  session: record.session,
  sessionName: record.sessionName,
});

/** The request that this undo or purge reverses. */
export const reversedBy = ({ origin }: RequestRecord): string | undefined =>
  origin.type === 'undo' || origin.type === 'purge' ? origin.of : undefined;
