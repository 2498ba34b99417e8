import { z } from 'zod';
import { sha256 } from '../../core/hash.js';
import { pauseOf } from '../authority/pause.js';
import { readMeta } from '../database/migrations.js';
import { statement } from '../database/statement.js';
import type { Db } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { rootAt, sizeOf } from '../history/receipt-log.js';

const count = z.int().min(0);
const eventMark = z.object({ id: count, at: z.iso.datetime(), sha256: z.string() });

/** How far a ledger has come. A vote or a claim adds no receipt, so the journal is marked as well as the log. */
export const positionSchema = z.object({
  ledger: z.string(),
  size: count,
  root: z.string(),
  event: eventMark.nullable(),
  /** When it was last recovered. */
  recovered_at: z.string().nullable(),
  paused_by: z.string().nullable(),
});

export type Position = z.output<typeof positionSchema>;
export type EventMark = z.output<typeof eventMark>;

const events = (db: Db) =>
  db.selectFrom('events').select(['id', 'created_at', 'request_id', 'type', 'data_json']);
const selectNewest = statement((db) => events(db).orderBy('id', 'desc').limit(1));
const selectEvent = statement((db, { id }: { id: number }) => events(db).where('id', '=', id));

/** A restored ledger gives the same ids to other events, so the content counts too. */
const markOf = (row: Omit<Tables['events'], 'id'> & { id: number }): EventMark => ({
  id: row.id,
  at: row.created_at,
  sha256: sha256(JSON.stringify([row.created_at, row.request_id, row.type, row.data_json])),
});

export const newestEvent = async (db: Db): Promise<EventMark | null> =>
  (await selectNewest(db, {})).map(markOf)[0] ?? null;

export const holdsEvent = async (db: Db, mark: EventMark | null): Promise<boolean> =>
  mark === null || (await selectEvent(db, { id: mark.id })).map(markOf)[0]?.sha256 === mark.sha256;

export const holdsLog = async (db: Db, { size, root }: Pick<Position, 'size' | 'root'>): Promise<boolean> =>
  size <= (await sizeOf(db)) && (await rootAt(db, size)).toString('base64') === root;

/** Whether the ledger still has everything that it had at that position. */
export const holds = async (db: Db, position: Position): Promise<boolean> =>
  (await holdsEvent(db, position.event)) && holdsLog(db, position);

export async function positionOf(db: Db): Promise<Position> {
  const size = await sizeOf(db);
  return {
    ledger: (await readMeta(db, 'id')) ?? '',
    size,
    root: (await rootAt(db, size)).toString('base64'),
    event: await newestEvent(db),
    recovered_at: (await readMeta(db, 'recovered_at')) ?? null,
    paused_by: (await pauseOf(db)).paused_by,
  };
}
