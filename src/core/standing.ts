// A standing approval is one approver's vote, cast ahead for every call of a class.
import type { RequestRecord } from './record.js';

/** The calls that it covers. `server` and `tool` are globs, and the other names are exact. */
export interface StandingTerms {
  agent: string;
  user?: string;
  server: string;
  tool: string;
  if?: string;
  session?: string;
}

export interface StandingView extends StandingTerms {
  id: string;
  by: string;
  state: 'active' | 'used_up' | 'expired' | 'revoked';
  /** Null: any number. */
  uses: number | null;
  used: number;
  created_at: string;
  expires_at: string;
  revoked_by: string | null;
}

export interface NewStanding extends StandingView {
  /** The waiting requests that got its vote at once. */
  voted_on: string[];
}

export interface StandingChoice extends Pick<StandingTerms, 'if' | 'session'> {
  label: string;
}

/** What a card proposes, narrowest first. */
export interface StandingOffer {
  longest_ms: number;
  choices: StandingChoice[];
}

export interface WaitingCall {
  id: string;
  hash: string;
  summary: string;
}

export interface VoteOutcome {
  id: string;
  ok: boolean;
  code?: string;
  message?: string;
}

/** For how long after it was given a standing approval may answer this request. 0 if none may. */
export const standingMsOf = ({ asked, verdict }: RequestRecord): number =>
  asked?.byPolicy ? (verdict?.rule.standingMs ?? 0) : 0;

export const standingIdsOf = ({ votes }: RequestRecord): string[] =>
  votes.flatMap(({ standing }) => standing ?? []);
