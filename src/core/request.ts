import type { JsonObject } from './json.js';

const OPEN_STATUSES = ['received', 'pending', 'approved', 'executing'] as const;
export const ENDED_STATUSES = [
  'succeeded',
  'failed',
  'ambiguous',
  'denied',
  'rejected',
  'expired',
  'stale',
  'withdrawn',
] as const;
export const STATUSES = [...OPEN_STATUSES, ...ENDED_STATUSES] as const;
export type Status = (typeof STATUSES)[number];
export type EndedStatus = (typeof ENDED_STATUSES)[number];

export const isOpen = (status: Status): boolean => (OPEN_STATUSES as readonly Status[]).includes(status);

export type Executed = 'yes' | 'no' | 'unknown';

export const KINDS = ['read', 'idempotent', 'once'] as const;
export type Kind = (typeof KINDS)[number];

/** How long a success answers identical calls; a number is milliseconds. With `none`, no ended request does. */
export type Window = number | 'until_next_write' | 'until_changed' | 'forever' | 'none';

/** Who sends the call: the gateway to its upstream, or the caller itself after a claim. */
export type Executor = 'gateway' | 'client';

export const CHANNELS = ['api', 'slack', 'elicitation', 'token'] as const;
export type Channel = (typeof CHANNELS)[number];

/** A script can answer a dialog, and the model itself can return a token. */
export const provesPerson = (channel: Channel): boolean => channel === 'api' || channel === 'slack';

export interface Call {
  /** Under a grant, the root agent. */
  agent: string;
  /** The person for whom the agent acts, if it called with an access token. */
  user?: string;
  env: string;
  server: string;
  tool: string;
  args: JsonObject;
}

/** Equal only for the same agent, acting for the same user. With no user it is the agent's name, as stored keys have it. */
export const callerKey = ({ agent, user }: Pick<Call, 'agent' | 'user'>): string =>
  user === undefined ? agent : `${agent}\0${user}`;

export interface Risk {
  mode: string;
  score: number;
  reasons: string[];
}

export interface Vote {
  by: string;
  channel: Channel;
  vote: 'approve' | 'reject';
  at: string;
  comment?: string;
  /** The permit that cast this vote ahead. */
  permit?: string;
  /** The standing approval that cast it. */
  standing?: string;
  /** Only for someone who signed in at the identity provider. */
  signed_in?: SignedIn;
}

/** Which provider vouched for an approver, and the roles that its claims gave them then. */
export interface SignedIn {
  issuer: string;
  roles: string[];
}

/** One link in a chain of delegation. */
export interface GrantLink {
  id: string;
  name: string;
}

export type Origin = { type: 'call' } | { type: 'repeat' | 'undo' | 'purge'; of: string };

/** Who or what turned an unknown outcome into a known one. */
export type Settler =
  { type: 'late_reply' } | { type: 'probe' } | { type: 'person'; name: string; note: string };

/** Every call starts as `safe` with a score of 0, so that alone says nothing about it. */
export const isRated = (risk: Risk | null): risk is Risk =>
  risk !== null && (risk.mode !== 'safe' || risk.score > 0 || risk.reasons.length > 0);
