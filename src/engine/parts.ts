import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import type { EligibleApprovers } from '../core/approvals.js';
import type { Rulebook } from '../core/judgement.js';
import type { Notifier } from '../core/notifier.js';
import type { Links } from '../core/request-view.js';
import type { Caller, Upstreams } from '../core/upstream.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Results } from '../load/results.js';
import type { Turns } from '../load/turns.js';
import type { Accounts } from '../upstream/oauth/accounts.js';
import type { Definitions } from './definitions.js';

/** One version of the config, with all that is compiled from it. A reload swaps it whole. */
export interface Rules {
  config: Config;
  rulebook: Rulebook;
  eligible: EligibleApprovers;
}

export interface Placement {
  /** The task queue that only this process serves. */
  ownQueue?: string;
  /** The task queue of the node that holds this server's state. Undefined where any node will do. */
  queueFor(server: string): string | undefined;
  isHere(server: string): boolean;
}

/** All that a node is built from. Only what wires things together takes the whole; a function takes a `Pick`. */
export interface Parts {
  ledger: Ledger;
  upstreams: Upstreams;
  accounts: Accounts;
  /** The upstreams' tools, as far as they are believed. */
  definitions: Definitions;
  rules: () => Rules;
  /** While that request's run is being woken: resolves to false if Temporal could not be reached. */
  waking: (requestId: string) => Promise<boolean> | undefined;
  placement: Placement;
  turns: Turns;
  results: Results;
  /** The client that waits on this node for that request, if any. */
  callerOf: (requestId: string) => Caller | undefined;
  notifier: Notifier | undefined;
  links: Links;
  /** Aborted when the node begins to stop: nothing more is admitted or claimed, and held callers hear "waiting". */
  closing: AbortSignal;
  /** Aborted when the process has waited long enough for its work to end. */
  givingUp: AbortSignal;
  logger: Logger;
}

/** Enough to read from an upstream. */
export type ReadingParts = Pick<Parts, 'upstreams' | 'definitions' | 'rules'>;

/** Enough to judge a call: the rules, what the upstream shows and what the ledger remembers. */
export type JudgingParts = ReadingParts & Pick<Parts, 'ledger'>;
