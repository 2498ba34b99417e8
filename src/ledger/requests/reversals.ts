import { hashJson } from '../../core/hash.js';
import { admitIn, type PreparedCall, latestUnder } from './admit.js';
import { holderOf } from '../authority/effect-keys.js';
import { changeInRun, type RequestRef, save } from './save.js';
import type { Store } from '../database/store.js';

const PURGE_RECHECK_MS_MIN = 30_000;

/** An undo and a purge of one request share an effect key, which is why they never both happen. */
export const reversalKey = (originalId: string): string => hashJson(['reversal', originalId]);

/**
 * Starts the `afterwards` call of a request whose time for an undo is over. The step stays due, further off
 * each time, until an undo or a purge has succeeded or the purge has met something that trying again cannot mend.
 */
export const startPurge = (store: Store, ref: RequestRef, purge: PreparedCall) =>
  changeInRun(store, ref, async (tx, original): Promise<void> => {
    const { reversal } = original;
    if (!reversal || typeof reversal.purgeAt !== 'number' || reversal.purgeAt > tx.now) return;
    const last = await latestUnder(tx.db, purge.record.hash);
    const hopeless =
      last?.status === 'withdrawn' ||
      (last?.status === 'failed' && last.executed === 'unknown') ||
      (last?.status === 'denied' && last.verdict?.decision === 'deny');
    const overdueMs = tx.now - (reversal.until ?? tx.now);
    const purgeAt = hopeless ? null : tx.now + Math.max(PURGE_RECHECK_MS_MIN, overdueMs);
    await save(tx, original, { ...original, reversal: { ...reversal, purgeAt } });
    if (hopeless || (await holderOf(tx.db, reversalKey(original.id), tx.now))) return;
    await admitIn(tx, purge);
  });
