import { isWithin } from '../../core/duplicates.js';
import { type RequestRecord, reversedBy } from '../../core/record.js';
import { recordOf } from '../requests/rows.js';
import { statement } from '../database/statement.js';
import type { Db } from '../database/store.js';
import { writtenSince } from '../history/targets.js';

const selectLastToClaim = statement((db, { key }: { key: string }) =>
  db
    .selectFrom('requests')
    .select('record_json')
    .where('effect_key', '=', key)
    .orderBy('wrote_at', 'desc')
    .limit(1),
);

/** Only a request that took the key over can follow one that still holds it, so the last to claim it is the holder. */
export async function holderOf(
  db: Db,
  key: string | undefined,
  now: number,
): Promise<RequestRecord | undefined> {
  if (key === undefined) return undefined;
  const last = (await selectLastToClaim(db, { key })).map(recordOf).at(0);
  if (last?.status !== 'succeeded' || reversedBy(last)) return last;
  if (last.reversal?.state === 'undone') return undefined;
  return (await isWithin(last.window, last, now, (earlier) => writtenSince(db, earlier))) ? last : undefined;
}
