import type { Logger } from 'pino';
import { Fault, messageOf } from '../../core/result.js';
import { agentScope, type Store } from '../database/store.js';
import { type DirectRead, saveDirectRead } from './outcomes.js';
import { loadRecord } from './rows.js';

const RECORD_AFTER_MS = 25;
/** A kill may lose 100 ms of reads. The rest of that is for an answer to reach its caller. */
const UNRECORDED_MS_MAX = 80;
const RETRY_AFTER_MS = 1000;

interface Unrecorded {
  read: DirectRead;
  answeredAt: number;
  failures: number;
  /** The attempt under way. It never rejects. */
  writing?: Promise<void>;
}

const scopeOf = ({ read }: Unrecorded) => agentScope(read.record.agent);

/**
 * The reads that were answered ahead of their records. Until it is committed, such a read has no receipt, no place
 * in the log and no event, so losing it takes nothing back that anyone has seen.
 */
export function createFastReads(store: Store, logger?: Logger) {
  /** By request id, oldest first. */
  const unrecorded = new Map<string, Unrecorded>();
  /** The delays for which a timer is running. */
  const timed = new Set<number>();
  let closed = false;

  function flushAfter(ms: number): void {
    if (timed.has(ms)) return;
    timed.add(ms);
    setTimeout(() => {
      timed.delete(ms);
      if (!closed) void flush();
    }, ms).unref();
  }

  async function commit(scope: string, batch: Unrecorded[]): Promise<boolean> {
    try {
      await store.write(scope, async (tx) => {
        for (const { read, failures } of batch) {
          // A commit that was reported as failed may have gone through.
          if (failures === 0 || !(await loadRecord(tx.db, read.record.id))) await saveDirectRead(tx, read);
        }
      });
    } catch (error) {
      if (batch.some(({ failures }) => failures === 0))
        logger?.error({ cause: messageOf(error) }, 'cannot record reads that were answered; trying again');
      for (const each of batch) each.failures++;
      return false;
    }
    for (const { read } of batch) unrecorded.delete(read.record.id);
    return true;
  }

  /** After a failure they go one by one, the least tried first, so that a record which is refused holds no other back. */
  async function attempt(scope: string, reads: Unrecorded[]): Promise<void> {
    const batches = reads.some(({ failures }) => failures > 0)
      ? reads.toSorted((a, b) => a.failures - b.failures).map((each) => [each])
      : [reads];
    for (const batch of batches) {
      if (await commit(scope, batch)) continue;
      flushAfter(RETRY_AFTER_MS);
      break;
    }
    for (const each of reads) each.writing = undefined;
  }

  /** Puts that scope's reads in line at once, ahead of whatever is written there next. */
  function startFor(scope: string): void {
    const reads = [...unrecorded.values()].filter((each) => !each.writing && scopeOf(each) === scope);
    if (reads.length === 0) return;
    const writing = attempt(scope, reads);
    for (const each of reads) each.writing = writing;
  }

  /** Resolves when every read answered so far has been tried. It never rejects. */
  async function flush(): Promise<void> {
    const reads = [...unrecorded.values()];
    for (const scope of new Set(reads.map(scopeOf))) startFor(scope);
    await Promise.all(reads.flatMap(({ writing }) => writing ?? []));
  }

  return {
    startFor,
    flush,
    /** Takes the read, to record it soon. False if the ledger has fallen behind: the read must then wait for its record. */
    accept(read: DirectRead, whyShut: () => string | undefined): boolean {
      const now = performance.now();
      const [oldest] = unrecorded.values();
      if (closed || (oldest && (oldest.failures > 0 || now - oldest.answeredAt > UNRECORDED_MS_MAX)))
        return false;
      // Looking at the file takes time, and the commit that is already due looks again.
      if (!oldest && whyShut() !== undefined) return false;
      unrecorded.set(read.record.id, { read, answeredAt: now, failures: 0 });
      flushAfter(RECORD_AFTER_MS);
      return true;
    },
    /** A request that its caller has heard of must not look like one that never was. */
    async require(id: string): Promise<void> {
      const wanted = unrecorded.get(id);
      if (!wanted) return;
      startFor(scopeOf(wanted));
      await wanted.writing;
      if (unrecorded.has(id)) throw new Fault('ledger', `Request ${id} could not be recorded yet.`);
    },
    async close(): Promise<void> {
      closed = true;
      await flush();
      // An attempt that was under way may have failed for a cause that has passed.
      await flush();
      if (unrecorded.size > 0)
        logger?.error({ requests: [...unrecorded.keys()] }, 'these reads were answered, and have no record');
    },
  };
}
