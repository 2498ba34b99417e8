// Runs each scope's writes in order, and commits together those that wait together.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Dialect } from './dialect.js';
import type { Feed } from './feed.js';
import { withConnection } from './statement.js';
import { type Db, PAUSE_LOCK, type Store, type Tx } from './store.js';

/** A transaction takes on no further write after this long, so that its first is not kept waiting. */
const GROUP_MS_MAX = 20;

interface Write {
  work(tx: Tx, found: unknown): Promise<unknown>;
  read?: (db: Db) => Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** Its group was rolled back, and this write may be why. */
  alone?: boolean;
  /** It has once given up waiting for a lock. A frozen node loses its locks before the second wait is over. */
  waited?: boolean;
}

interface Done {
  write: Write;
  tx: Tx;
  value: unknown;
}

export interface WriterParts extends Pick<Store, 'db' | 'signing'> {
  dialect: Dialect;
  feed: Feed;
  clock: () => number;
  webhooks: () => Tx['webhooks'];
}

export function createWriter({ db, dialect, signing, feed, clock, webhooks }: WriterParts): Store['write'] {
  // A scope's writes queue here, not on its lock: there, one agent's burst would take every connection.
  const lines = new Map<string, Write[]>();

  /** Does the group's one write, and then others from the line, which it moves to the group. */
  async function fill(transaction: Db, scope: string, group: Write[], line: Write[]): Promise<Done[]> {
    // A connection runs its statements in order, so the read is made under the lock.
    const [, foundFirst] = await Promise.all([
      dialect.lock(transaction, scope),
      group[0]?.read?.(transaction),
    ]);
    const began = performance.now();
    const done: Done[] = [];
    const further = { locks: 0, claims: 0 };
    for (const write of group) {
      const followsClaim = further.claims > 0;
      const found = write === group[0] ? foundFirst : await write.read?.(transaction);
      const tx: Tx = {
        db: transaction,
        now: clock(),
        packs: dialect.textHoldsBytes,
        signsAhead: dialect.file !== undefined,
        signing,
        webhooks: webhooks(),
        async lock(name, mode) {
          // A claim's share of the pause comes first in the order, and holds up no other claim.
          if (name === PAUSE_LOCK && mode === 'shared') further.claims++;
          else if (dialect.lockAhead) further.locks++;
          await dialect.lockAhead?.(transaction, name, mode);
        },
        async allowLongWaits() {
          // The claim's `send_by` is running, and a pause would wait too. Each write is then run again alone.
          if (followsClaim) throw new Error('A slow write may not share the transaction of a claim.');
          await dialect.allowLongWaits?.(transaction);
        },
        changed: new Map(),
        wakes: new Map(),
        activity: [],
        receivers: new Set(),
        afterCommit: [],
      };
      done.push({ write, tx, value: await write.work(tx, found) });
      // Other scopes wait for a further lock, and the next write would take its own out of order.
      const mayGrow = !write.alone && further.locks === 0 && performance.now() - began < GROUP_MS_MAX;
      if (mayGrow) group.push(...line.splice(0, 1));
    }
    const changed = done.flatMap(({ tx }) => [...tx.changed.values()]);
    if (changed.length > 0) await dialect.announce(transaction, changed);
    return done;
  }

  /** SQLite's sync blocks this thread, so Temporal is asked first and starts the run meanwhile. */
  async function wakeEarly({ tx }: Done): Promise<void> {
    const wake = [...tx.wakes.values()].find(({ isNew }) => isNew);
    if (!wake) return;
    feed.earlyWakes.emit(wake);
    // Long enough for the client's promises to send its request. No input is read while the file is locked.
    await new Promise((resolve) => process.nextTick(resolve));
  }

  async function publish(tx: Tx): Promise<void> {
    for (const callback of tx.afterCommit) await callback();
    for (const record of tx.changed.values())
      feed.changes.emit({ id: record.id, status: record.status, record });
    for (const wake of tx.wakes.values()) feed.wakes.emit(wake);
    for (const activity of tx.activity) feed.activity.emit(activity);
    for (const receiver of tx.receivers) feed.outbox.emit(receiver);
  }

  async function commitNext(scope: string, line: Write[]): Promise<void> {
    const group = line.splice(0, 1);
    const commit = { asked: false };
    let done: Done[];
    try {
      done = await db.transaction().execute(async (transaction) => {
        const filled = await withConnection(transaction, () => fill(transaction, scope, group, line));
        // A group that fails is run again, and its sync is shared anyway.
        if (dialect.file && filled.length === 1 && filled[0]) await wakeEarly(filled[0]);
        commit.asked = true;
        return filled;
      });
    } catch (error) {
      // A commit that got no answer may have happened, so only what is surely undone is done again.
      if (dialect.isLockTimeout?.(error) && !group[0]?.waited)
        line.unshift(...group.map((write) => ({ ...write, waited: true })));
      else if (group.length > 1 && (!commit.asked || dialect.isRefusal(error)))
        line.unshift(...group.map((write) => ({ ...write, alone: true })));
      else for (const write of group) write.reject(error);
      return;
    }
    for (const { write, tx, value } of done) {
      await publish(tx).then(
        () => write.resolve(value),
        (error: unknown) => write.reject(error),
      );
    }
  }

  async function drain(scope: string, line: Write[]): Promise<void> {
    while (line.length > 0) {
      // SQLite commits without yielding. This turn lets in the callers that have arrived meanwhile.
      await nextTurn();
      await commitNext(scope, line);
    }
    lines.delete(scope);
  }

  return (scope, work, read) =>
    new Promise((resolve, reject) => {
      const write: Write = { work, read, resolve, reject };
      const waiting = lines.get(scope);
      if (waiting) return void waiting.push(write);
      const line = [write];
      lines.set(scope, line);
      void drain(scope, line);
    });
}
