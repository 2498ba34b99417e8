import type { ApprovalRule } from './judgement.js';
import { stop } from './lifecycle.js';
import type { Approved, Pending, RequestRecord, Stopped } from './record.js';
import { provesPerson, type SignedIn, type Vote } from './request.js';
import { ok, refuse, type Result } from './result.js';

/** Who may decide, as config has it now. */
export interface EligibleApprovers {
  rolesOf(approver: string, signedIn?: SignedIn): string[] | undefined;
  ownerOf(agent: string): string | undefined;
  /** Whether `rights` let someone with these roles see this request and vote on it. */
  mayVote(roles: string[], record: RequestRecord): boolean;
}

export const rolesFor = (rule: ApprovalRule, escalated: boolean): string[] =>
  escalated && rule.escalate && rule.roles.length > 0
    ? [...new Set([...rule.roles, ...rule.escalate.roles])]
    : rule.roles;

/** Why this vote does not count under `rule`, if it does not. */
function objectionTo(
  vote: Vote,
  record: RequestRecord,
  rule: ApprovalRule,
  eligible: EligibleApprovers,
): string | undefined {
  // Saying no is safe by any channel that names a person.
  if (vote.vote === 'approve' && !rule.channels.includes(vote.channel)) {
    return `Policy takes approvals of this request by ${rule.channels.join(' or ')}, not by ${vote.channel}.`;
  }
  if (!provesPerson(vote.channel)) return undefined;
  const held = eligible.rolesOf(vote.by, vote.signed_in);
  if (!held) return `${vote.by} is not an approver.`;
  // Any other vote is checked against `rights` as it is cast.
  if (vote.standing !== undefined && !eligible.mayVote(held, record))
    return `${vote.by} has no right to vote on this request.`;
  if (
    vote.standing !== undefined &&
    Math.max(0, record.createdAt - Date.parse(vote.at)) >= (rule.standingMs ?? 0)
  )
    return 'Policy takes no standing approval of that age for this request.';
  const isOwner = eligible.ownerOf(record.agent) === vote.by;
  if (rule.notOwner && isOwner)
    return `${vote.by} owns the agent ${record.agent}, so someone else must decide.`;
  if (rule.notOwner && record.user === vote.by)
    return `The agent made this call for ${vote.by}, so someone else must decide.`;
  const roles = rolesFor(rule, record.asked?.escalated ?? false);
  if (roles.length === 0 || roles.some((role) => (role === 'owner' ? isOwner : held.includes(role))))
    return undefined;
  return `Deciding this request takes the role ${roles.join(' or ')}, which ${vote.by} does not have.`;
}

export const hasQuorum = (record: RequestRecord, rule: ApprovalRule, eligible: EligibleApprovers): boolean =>
  record.votes.filter((vote) => vote.vote === 'approve' && !objectionTo(vote, record, rule, eligible))
    .length >= rule.quorum;

/** The approvals that count, and why each of the others no longer does. Once it is decided, they stand as given. */
export function countVotes(record: RequestRecord, eligible: EligibleApprovers) {
  const approvals = record.votes.filter(({ vote }) => vote === 'approve');
  const uncounted =
    record.status === 'pending'
      ? approvals.flatMap((vote) => objectionTo(vote, record, record.verdict.rule, eligible) ?? [])
      : [];
  return { given: approvals.length - uncounted.length, uncounted };
}

/** For whoever lost a race with another vote, a withdrawal or the clock. */
export function whatBecameOf(record: RequestRecord): string {
  const deciders = record.votes.filter(({ vote }) => (vote === 'reject') === (record.status === 'rejected'));
  const names = deciders.map(({ by }) => by).join(' and ');
  if (record.status === 'rejected') return `it was rejected by ${names}`;
  const wasApproved = names !== '' && (record.status === 'approved' || record.claim !== undefined);
  return wasApproved
    ? `it was approved by ${names}, and its status is ${record.status}`
    : `its status is ${record.status}`;
}

export function castVote(
  record: RequestRecord,
  vote: Vote,
  eligible: EligibleApprovers,
  now: number,
): Result<Pending | Approved | Stopped> {
  if (record.status !== 'pending') {
    return refuse('not_pending', `Request ${record.id} is not pending: ${whatBecameOf(record)}.`);
  }
  const { rule } = record.verdict;
  const objection = objectionTo(vote, record, rule, eligible);
  if (objection) return refuse('forbidden', objection);
  const voted = { ...record, votes: [...record.votes, vote] };
  if (vote.vote === 'reject')
    return ok(stop(voted, 'rejected', vote.comment ?? `Rejected by ${vote.by}`, now));
  // The dialog and the token both speak for the agent's side, so together they are one voice: its user's, if it has one.
  const voiceOf = ({ channel, by }: Vote) => (provesPerson(channel) ? by : record.user);
  const sameVoice = (other: Vote) =>
    (provesPerson(vote.channel) && other.by === vote.by) || voiceOf(other) === voiceOf(vote);
  if (record.votes.some(sameVoice)) {
    return refuse(
      'already_voted',
      `${voiceOf(vote) ?? vote.by} has already approved this request. It needs ${rule.quorum} people.`,
    );
  }
  return ok(hasQuorum(voted, rule, eligible) ? { ...voted, status: 'approved' } : voted);
}
