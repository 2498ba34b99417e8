import type { PauseState } from '../../core/views.js';
import { note } from '../history/journal.js';
import { announce } from '../history/outbox.js';
import { writeMeta } from '../database/migrations.js';
import { recordOf } from '../requests/rows.js';
import { update } from '../requests/save.js';
import { statement } from '../database/statement.js';
import { type Db, PAUSE_LOCK, type Store, type Tx } from '../database/store.js';

const selectPaused = statement((db) => db.selectFrom('meta').select('value').where('name', '=', 'paused'));

export const isPaused = async (db: Db): Promise<boolean> => (await selectPaused(db, {}))[0]?.value === 'yes';

export async function pauseOf(db: Db): Promise<PauseState> {
  if (!(await isPaused(db))) return { paused: false, paused_by: null, paused_at: null };
  const event = await db
    .selectFrom('events')
    .select(['created_at', 'data_json'])
    .where('request_id', 'is', null)
    .where('type', '=', 'gateway.paused')
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
  const by = event && (JSON.parse(event.data_json) as { by: string }).by;
  return { paused: true, paused_by: by ?? null, paused_at: event?.created_at ?? null };
}

export async function writePause(tx: Tx, paused: boolean, by: string): Promise<void> {
  await writeMeta(tx.db, 'paused', paused ? 'yes' : 'no');
  const type = paused ? 'gateway.paused' : 'gateway.resumed';
  await note(tx, null, type, { by });
  await announce(tx, type, { by });
}

/** Once a pause has committed, no write is claimed on any node. Resuming lets go of the held ones. */
export async function setPaused(store: Store, paused: boolean, by: string): Promise<void> {
  await store.write(PAUSE_LOCK, (tx) => writePause(tx, paused, by));
  if (paused) return;
  const approved = await store.db
    .selectFrom('requests')
    .select('record_json')
    .where('status', '=', 'approved')
    .orderBy('seq')
    .execute();
  for (const held of approved.map(recordOf).filter(({ heldUntil }) => heldUntil)) {
    await update(store, held, (record) =>
      record.heldUntil ? { ...record, heldUntil: undefined, reason: null } : record,
    );
  }
}
