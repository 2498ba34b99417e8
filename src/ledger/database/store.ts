import type { Kysely } from 'kysely';
import type { WebhookConfig } from '../../config/notice-schema.js';
import type { Signer } from '../../core/receipt.js';
import type { RequestRecord } from '../../core/record.js';
import type { Activity } from '../../core/views.js';
import type { Dialect } from './dialect.js';
import type { Feed, Wake } from './feed.js';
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
  signing: LogSigning;
  webhooks: WebhookConfig[];
  lock(name: string, mode?: 'shared'): Promise<void>;
  /** Published once the transaction has committed. */
  changed: Map<string, RequestRecord>;
  wakes: Map<string, Wake>;
  activity: Activity[];
  receivers: Set<string>;
  afterCommit: (() => void)[];
}

export interface Store {
  db: Db;
  signing: LogSigning;
  /**
   * One durable transaction. Writes with the same `scope`, usually an agent, run one at a time on all nodes.
   * Further locks are taken in one order, so none can deadlock: pause, effect key, budgets, receipt log.
   */
  write<T>(scope: string, work: (tx: Tx) => Promise<T>): Promise<T>;
}

export function createStore(parts: {
  db: Db;
  dialect: Dialect;
  signing: LogSigning;
  feed: Feed;
  clock: () => number;
  webhooks: () => WebhookConfig[];
}): Store {
  const { db, dialect, signing, feed, clock } = parts;
  async function transact<T>(scope: string, work: (tx: Tx) => Promise<T>): Promise<T> {
    const effects = {
      changed: new Map<string, RequestRecord>(),
      wakes: new Map<string, Wake>(),
      activity: [],
      receivers: new Set<string>(),
      afterCommit: [] as Tx['afterCommit'],
    };
    const value = await db.transaction().execute(async (transaction) => {
      const lock = (name: string, mode?: 'shared') => dialect.lock(transaction, name, mode);
      await lock(scope);
      const outcome = await work({
        db: transaction,
        now: clock(),
        signing,
        webhooks: parts.webhooks(),
        lock,
        ...effects,
      });
      if (effects.changed.size > 0) await dialect.announce(transaction, [...effects.changed.values()]);
      return outcome;
    });
    for (const callback of effects.afterCommit) callback();
    for (const record of effects.changed.values())
      feed.changes.emit({ id: record.id, status: record.status, record });
    for (const wake of effects.wakes.values()) feed.wakes.emit(wake);
    for (const activity of effects.activity) feed.activity.emit(activity);
    for (const receiver of effects.receivers) feed.outbox.emit(receiver);
    return value;
  }

  // A scope's writes queue here, not on its lock: there, one agent's burst would take every connection.
  const lastInLine = new Map<string, Promise<unknown>>();

  return {
    db,
    signing,
    write(scope, work) {
      const written = (lastInLine.get(scope) ?? Promise.resolve()).then(() => transact(scope, work));
      const leave = () => lastInLine.get(scope) === done && lastInLine.delete(scope);
      const done: Promise<unknown> = written.then(leave, leave);
      lastInLine.set(scope, done);
      return written;
    },
  };
}

export const agentScope = (agent: string): string => `agent:${agent}`;
