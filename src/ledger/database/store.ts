import type { Kysely } from 'kysely';
import type { WebhookConfig } from '../../config/notice-schema.js';
import type { Signer } from '../../core/receipt.js';
import type { RequestRecord } from '../../core/record.js';
import type { Activity } from '../../core/views.js';
import type { Wake } from './feed.js';
import type { Tables } from './tables.js';

export type Db = Kysely<Tables>;

/** The receipt log's name and key. */
export interface LogSigning {
  origin: string;
  signer(): Signer;
  /** Keys that are known to be in `signing_keys`. */
  recordedKeys: Set<string>;
}

export interface Tx {
  db: Db;
  /** Read once the lock is held. */
  now: number;
  /** Whether ended records and receipts are stored packed. */
  packs: boolean;
  /** Whether `unfiled_reads` may hold receipts that come before the next one. */
  signsAhead: boolean;
  signing: LogSigning;
  webhooks: WebhookConfig[];
  /** Held from the next statement on, until the transaction ends. */
  lock(name: string, mode?: 'shared'): Promise<void>;
  /** Lifts the limits that free a frozen node's locks, for a transaction with slow work of its own. */
  allowLongWaits(): Promise<void>;
  /** Published once the transaction has committed. */
  changed: Map<string, RequestRecord>;
  wakes: Map<string, Wake>;
  activity: Activity[];
  receivers: Set<string>;
  afterCommit: (() => unknown)[];
}

export interface Store {
  db: Db;
  signing: LogSigning;
  /**
   * One durable, atomic write. Writes with the same `scope`, usually an agent, run one at a time on all nodes.
   * Further locks are taken in one order, so none can deadlock: pause, effect key, budgets, receipt log.
   * Writes that wait together may share a transaction. If one fails, each is run again alone, so `work` must act
   * only through `tx`. It is given what `read` found, which is asked for in the same round trip as the lock.
   */
  write<T, Found = undefined>(
    scope: string,
    work: (tx: Tx, found: Found) => Promise<T>,
    read?: (db: Db) => Promise<Found>,
  ): Promise<T>;
}

/** The first of the further locks. Claims share it, and a pause takes it alone. */
export const PAUSE_LOCK = 'pause';

export const agentScope = (agent: string): string => `agent:${agent}`;
