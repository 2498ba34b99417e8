import { cursorOf } from '../../core/cursor.js';
import { payloadBytes, type StoredRequest } from '../../core/record.js';
import type { Backlog, Page } from '../../core/views.js';
import { pauseOf } from '../authority/pause.js';
import { payloadOf, wholeParts } from '../requests/payloads.js';
import { recordOf } from '../requests/rows.js';
import type { Packable } from '../database/packing.js';
import type { Db } from '../database/store.js';
import type { TextIndex } from '../database/text-index.js';
import { findRows, type Listing } from './find-rows.js';
import { pendingCount } from './tallies.js';

/** A page ends early once its arguments pass this size. */
const PAGE_CHARS_MAX = 32_000_000;
const PAYLOADS_AT_ONCE = 10;

async function withPayloads(
  db: Db,
  rows: { record_json: Packable; summary: string | null }[],
): Promise<StoredRequest[]> {
  const items: StoredRequest[] = [];
  for (let chars = 0; items.length < rows.length && chars < PAGE_CHARS_MAX;) {
    const next = rows
      .slice(items.length, items.length + PAYLOADS_AT_ONCE)
      .map((row) => ({ record: recordOf(row), summary: row.summary }));
    const large = next.findIndex(({ record }) => payloadBytes(record) > PAGE_CHARS_MAX / PAYLOADS_AT_ONCE);
    const batch = large < 0 ? next : next.slice(0, large + 1);
    const stored = await db
      .selectFrom('payloads')
      .selectAll()
      .where(
        'request_id',
        'in',
        batch.map(({ record }) => record.id),
      )
      .where('part', '!=', 'ended')
      .execute();
    const parts = await wholeParts(db, stored);
    chars += parts.reduce((sum, { json }) => sum + json.length, 0);
    items.push(
      ...batch.map((item) => ({
        ...item,
        payload: payloadOf(parts.filter((part) => part.request_id === item.record.id)),
      })),
    );
  }
  return items;
}

/** Newest first, without results. */
export async function listRequests(db: Db, index: TextIndex, listing: Listing): Promise<Page<StoredRequest>> {
  const { rows, edge } = await findRows(db, index, listing);
  const items = await withPayloads(db, rows.slice(0, listing.limit));
  const last = items.length < rows.length ? rows[items.length - 1] : undefined;
  const next = last ? { before: last.seq, pass: last.pass } : edge;
  return { items, next: next ? cursorOf(next) : null };
}

export async function backlogOf(db: Db): Promise<Backlog> {
  const requests = db.selectFrom('requests');
  const oldest = await requests
    .select('created_at')
    .where('status', '=', 'pending')
    .orderBy('seq')
    .limit(1)
    .executeTakeFirst();
  const { unknown } = await requests
    .select(({ fn }) => fn.countAll<number>().as('unknown'))
    .where('unknown_outcome', '=', 1)
    .executeTakeFirstOrThrow();
  return {
    pending: await pendingCount(db),
    unknown,
    oldest_pending_at: oldest?.created_at ?? null,
    ...(await pauseOf(db)),
  };
}
