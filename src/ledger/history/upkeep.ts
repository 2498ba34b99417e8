import type { RequestRecord } from '../../core/record.js';
import { releaseBlobs } from '../requests/blobs.js';
import { recordOf } from '../requests/rows.js';
import type { Db, Store } from '../database/store.js';
import { eraseFromSearch } from './search-index.js';

const BATCH = 500;
const DUE_MAX = 10_000;
const ERASED = '[erased]';

/** The longest due first. `extra` makes room for those that the caller expects to pass over. */
export const dueRequests = (
  db: Db,
  by: number,
  extra = 0,
): Promise<{ id: string; status: string; due_at: number | null }[]> =>
  db
    .selectFrom('requests')
    .select(['id', 'status', 'due_at'])
    .where('due_at', '<=', by)
    .orderBy('due_at')
    .limit(DUE_MAX + extra)
    .execute();

/** One request for each action that should have a run. */
export async function* unsettledRequests(db: Db): AsyncGenerator<RequestRecord> {
  for (let after = ''; ;) {
    const query = db.selectFrom('requests').select('record_json').where('unsettled_hash', '>', after);
    const records = (await query.orderBy('unsettled_hash').limit(BATCH).execute()).map(recordOf);
    yield* new Map(records.map((record) => [record.hash, record])).values();
    const last = records[BATCH - 1];
    if (!last) return;
    after = last.hash;
  }
}

/** The least time-ordered id of that millisecond. */
function firstIdAt(ms: number): string {
  const hex = Math.max(0, ms).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-0000-0000-000000000000`;
}

/** A pool's label is made from arguments. Its next charge writes the label again. */
async function erasePoolLabels(store: Store, cutoff: number): Promise<void> {
  const old = store.db
    .selectFrom('pools')
    .select('pool')
    .where('charged_at', '<', cutoff)
    .where('label', 'not in', ['', ERASED]);
  // One at a time, so that this never holds a pool while it waits for another that a claim holds.
  for (const { pool } of await old.limit(DUE_MAX).execute()) {
    await store.write('retention', ({ db }) =>
      db
        .updateTable('pools')
        .set({ label: ERASED })
        .where('pool', '=', pool)
        .where('charged_at', '<', cutoff)
        .execute(),
    );
  }
}

/**
 * Erases the arguments, context, results and summaries of requests that ended before `cutoff`. A request keeps
 * them while it is unsettled, its outcome is unknown, or its undo is within a stated time. Yields after each batch.
 */
export async function* erasePayloads(store: Store, cutoff: number): AsyncGenerator<number> {
  await erasePoolLabels(store, cutoff);
  for (let after = firstIdAt(0); ;) {
    // Those of the last batch, or of a run that was cut short.
    await releaseBlobs(store, firstIdAt(cutoff));
    const old = store.db.selectFrom('payloads').select('request_id').distinct();
    const ids = (
      await old
        .where('request_id', '>', after)
        .where('request_id', '<', firstIdAt(cutoff))
        .orderBy('request_id')
        .limit(BATCH)
        .execute()
    ).map((row) => row.request_id);
    if (ids.length === 0) return;
    after = ids.at(-1) ?? after;
    yield await store.write('retention', async (tx) => {
      const settled = tx.db.selectFrom('requests').select('record_json').where('id', 'in', ids);
      const records = (
        await settled.where('unsettled_hash', 'is', null).where('unknown_outcome', 'is', null).execute()
      )
        .map(recordOf)
        .filter(
          ({ ending, reversal }) =>
            ending &&
            ending.at < cutoff &&
            !(reversal?.state === 'available' && (reversal.until ?? 0) > tx.now),
        );
      if (records.length === 0) return 0;
      await eraseFromSearch(tx.db, records);
      const erasable = records.map(({ id }) => id);
      await tx.db.deleteFrom('payloads').where('request_id', 'in', erasable).execute();
      await tx.db.updateTable('requests').set({ summary: null }).where('id', 'in', erasable).execute();
      return erasable.length;
    });
  }
}
