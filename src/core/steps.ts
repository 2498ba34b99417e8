// All that crosses into Temporal: ids, hashes and small labels.
import type { Status } from './request.js';

export const WORKFLOW_TYPE = 'action';

/** Means only "look at the ledger", so a lost, repeated or forged one decides nothing. */
export const LEDGER_CHANGED = 'ledgerChanged';

export interface ChangeSignal {
  requestId: string;
}

export interface RunOptions {
  /** Whether the namespace has Countersign's search attributes. */
  searchable: boolean;
  /** What the status attribute says as the run starts. */
  status: Status;
}

export const SEARCH_ATTRIBUTES = {
  server: 'CountersignServer',
  tool: 'CountersignTool',
  agent: 'CountersignAgent',
  status: 'CountersignStatus',
} as const;

export type Step = 'judge' | 'execute' | 'confirm' | 'purge' | 'notify';

export interface Task {
  step: Step;
  requestId: string;
  timeoutMs: number;
  heartbeatMs: number;
  /** Set when the step must run on the node that holds the upstream's state, or has begun the work. */
  queue?: string;
}

/** What is left to do for one action. */
export interface Agenda {
  /** The newest request, for the Temporal UI. */
  latest: { requestId: string; status: Status } | null;
  unsettled: number;
  tasks: Task[];
  /** Until the next expiry, escalation, probe, purge or retry. */
  waitMs: number | null;
}

export type Activities = Record<Step, (requestId: string) => Promise<Agenda>> & {
  /**
   * Applies the clock, judges and sends what it can in a moment, and says what is next. Safe to repeat.
   * `silent` names the queues on which a step has timed out since the last call.
   */
  advance(hash: string, silent?: string[]): Promise<Agenda>;
};

export const WEBHOOKS_WORKFLOW_TYPE = 'webhooks';

export interface WebhookActivities {
  /** Gives the wait until the receiver's next turn, or null if its outbox is empty. */
  deliver: (receiver: string) => Promise<number | null>;
}
