// What becomes of a request once policy has spoken, given what the ledger remembers of other requests.
import { Decimal } from 'decimal.js';
import { formatDuration } from './duration.js';
import { heldBy, mayTakeOver } from './effect-keys.js';
import type { Excess, Overrun, Profile } from './judgement.js';
import { type Halt, isUnclaimed } from './lifecycle.js';
import { type Approved, type Payload, type RequestRecord, reversedBy, type Verdict } from './record.js';
import type { Channel, Status } from './request.js';
import type { NamedTarget } from './search-text.js';

/** What judging found, before the ledger adds what it remembers. */
export interface Assessment {
  /** The snapshot that was taken for it. */
  snapshot?: string;
  profile: Profile;
  verdict: Verdict;
  matched: string;
  reason: string | null;
  unchecked?: boolean;
  summary?: string;
  /** The targets that search may find: those that no redacted value went into. */
  targets?: NamedTarget[];
  /** The call that was judged. */
  sent?: Payload['sent'];
  judged: NonNullable<Payload['judged']>;
  /** Set when the request must end here. */
  halt?: Halt;
}

/** What other requests mean for this one, read in the transaction that decides it. */
export interface Others {
  /** The request that holds this one's effect key. */
  keyHolder(): Promise<RequestRecord | undefined>;
  overrun(): Promise<Overrun | undefined>;
  /** Newest first. */
  onTargets(status?: Status): Promise<RequestRecord[]>;
  /** How often this agent has had a person asked since then, leaving out what was approved. */
  promptsSince(time: number): Promise<number>;
}

export type Need =
  | { to: 'run' }
  | { to: 'ask'; reason: string | null; detail?: string; over?: Excess[]; byPolicy?: boolean }
  | ({ to: 'stop' } & Halt);

const deny = (reason: string, detail?: string): Need => ({ to: 'stop', status: 'denied', reason, detail });

/** A different call on a target that a person has just refused, or whose state nobody knows. */
export async function troubleOnTarget(
  record: RequestRecord,
  others: Pick<Others, 'onTargets'>,
  now: number,
): Promise<string | undefined> {
  if (record.kind === 'read' || record.targets.length === 0) return undefined;
  const differs = ({ identity }: RequestRecord) => identity !== record.identity;
  const unknown = (await others.onTargets('ambiguous')).find(differs);
  if (unknown) return `The outcome of request ${unknown.id}, on the same target, is unknown`;
  const rejected = (await others.onTargets('rejected')).find(
    (other) => differs(other) && now < (other.ending?.at ?? 0) + (other.verdict?.rule.rememberMs ?? 0),
  );
  return rejected && `A person rejected request ${rejected.id}, on the same target`;
}

async function ownNeed(
  record: Approved,
  { verdict, reason, unchecked }: Assessment,
  others: Others,
  now: number,
): Promise<Need> {
  if (record.observed) return { to: 'run' };
  const holder = await others.keyHolder();
  if (holder && !mayTakeOver(record, holder)) return deny(heldBy(holder));
  const overrun = await others.overrun();
  if (overrun?.over === 'deny') return deny(overrun.reason, overrun.detail);
  if (reversedBy(record)) return record.mustAsk ? { to: 'ask', reason: record.mustAsk } : { to: 'run' };

  const irreversibleRepeat = record.origin.type === 'repeat' && record.kind !== 'read' && !verdict.reversible;
  const why =
    record.mustAsk ??
    (holder && 'It repeats a call that has not been undone') ??
    (irreversibleRepeat
      ? 'It repeats a call that cannot be undone'
      : await troubleOnTarget(record, others, now));
  if (overrun) {
    const both = why ? `${why}. ${overrun.reason}` : overrun.reason;
    return { to: 'ask', reason: both, detail: overrun.detail, over: overrun.excesses };
  }
  if (why) return { to: 'ask', reason: why };
  return verdict.decision === 'pending'
    ? { to: 'ask', reason, byPolicy: record.origin.type === 'call' && !unchecked }
    : { to: 'run' };
}

/** A write whose caller has moved on must not land, after an approval or an outage, on top of a newer one. */
export const supersedes = (newer: RequestRecord, older: RequestRecord): boolean =>
  newer.kind === 'idempotent' &&
  older.kind === 'idempotent' &&
  newer.agent === older.agent &&
  newer.user === older.user &&
  newer.id > older.id &&
  !newer.observed;

export const overtakenBy = ({ id }: RequestRecord): string =>
  `A newer write to the same target, request ${id}, replaced it`;

/** Whether a judged request runs, waits for a person, or ends. `record` is the request as it would be if it ran. */
export async function needOf(
  record: Approved,
  assessment: Assessment,
  others: Others,
  now: number,
): Promise<Need> {
  if (assessment.halt) return { to: 'stop', ...assessment.halt };
  const need = await ownNeed(record, assessment, others, now);
  const callerWaits = need.to === 'run' && !record.uncollected;
  if (need.to === 'stop' || callerWaits || record.kind !== 'idempotent') return need;
  const newer = (await others.onTargets()).find(
    (other) => supersedes(other, record) && (isUnclaimed(other) || other.executed !== 'no'),
  );
  return newer ? { to: 'stop', status: 'withdrawn', reason: overtakenBy(newer) } : need;
}

export interface PromptRules {
  slack: boolean;
  /** `isOwn`: the agent's entry in the config sets it. */
  promptsMax: { count: number; per: number; isOwn?: boolean };
}

/** Why nobody can be asked about this request, if so. */
export async function whyNobodyIsAsked(
  record: Approved,
  { slack, promptsMax: { count, per, isOwn } }: PromptRules,
  others: Others,
  now: number,
): Promise<string | undefined> {
  const { channels } = record.verdict.rule;
  const atHand: Record<Channel, boolean> = { api: true, token: true, slack, elicitation: record.canElicit };
  if (!channels.some((channel) => atHand[channel]))
    return `It needs approval, and no channel that policy allows (${channels.join(', ') || 'none'}) is at hand`;
  const limit = isOwn ? 'which is its own max_prompts' : 'which is approvals.max_prompts';
  return (await others.promptsSince(now - per)) >= count
    ? `It needs approval, and ${record.agent} has already asked ${count} times in ${formatDuration(per)} without being approved, ${limit}`
    : undefined;
}

const wasShown = ({ asked }: Approved, { budget, grant, by }: Excess): boolean =>
  asked?.over?.some(
    (shown) => shown.budget === budget && shown.grant === grant && new Decimal(shown.by).gte(by),
  ) ?? false;

/** What other requests have done, since this one was judged, that now keeps it from being claimed. */
export async function obstacleToClaim(record: Approved, others: Others): Promise<Halt | undefined> {
  if (record.observed) return undefined;
  const approved = record.votes.length > 0;
  const holder = await others.keyHolder();
  if (holder && !(approved && mayTakeOver(record, holder)))
    return { status: 'denied', reason: heldBy(holder) };
  const overrun = await others.overrun();
  if (overrun?.over === 'deny') return { status: 'denied', reason: overrun.reason, detail: overrun.detail };
  if (!overrun || overrun.excesses.every((excess) => wasShown(record, excess))) return undefined;
  const why = approved
    ? ' by more than its approvers were told, so it needs a new approval'
    : ', so it now needs approval';
  return { status: 'stale', reason: overrun.reason + why, detail: overrun.detail };
}
