// Reads stored requests in bulk, for replay and suggestions.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isoTime } from '../../core/duration.js';
import { parseJson } from '../../core/json.js';
import type { StoredRequest } from '../../core/record.js';
import type { ToolDefinition } from '../../core/upstream.js';
import type { Db } from '../database/store.js';
import { payloadOf, wholeParts } from '../requests/payloads.js';
import { recordOf } from '../requests/rows.js';

/** Small, since each request may hold megabytes. */
const BATCH = 25;

export interface PastFilter {
  since?: number;
  server?: string;
  /** Only requests about which a person was asked. */
  asked?: boolean;
}

function fitting(db: Db, { since, server, asked }: PastFilter) {
  let query = db.selectFrom('requests');
  if (since !== undefined) query = query.where('created_at', '>=', isoTime(since));
  if (server !== undefined) query = query.where('server', '=', server);
  return asked ? query.where('asked_at', 'is not', null) : query;
}

export async function countPast(db: Db, filter: PastFilter): Promise<number> {
  const counting = fitting(db, filter).select(({ fn }) => fn.countAll<number>().as('count'));
  return (await counting.executeTakeFirstOrThrow()).count;
}

/** Newest first, without results. */
export async function* pastRequests(db: Db, filter: PastFilter): AsyncGenerator<StoredRequest> {
  const { first } = await fitting(db, { since: filter.since })
    .select(({ fn }) => fn.min<number | null>('seq').as('first'))
    .executeTakeFirstOrThrow();
  for (let before = Number.MAX_SAFE_INTEGER; first !== null;) {
    const rows = await fitting(db, filter)
      .select(['seq', 'id', 'summary', 'record_json'])
      .where('seq', '>=', first)
      .where('seq', '<', before)
      .orderBy('seq', 'desc')
      .limit(BATCH)
      .execute();
    if (rows.length === 0) return;
    // SQLite answers without yielding. Callers may be waiting, and zlib's memory is freed only between turns.
    await nextTurn();
    const ids = rows.map(({ id }) => id);
    const payloads = db.selectFrom('payloads').selectAll().where('request_id', 'in', ids);
    const parts = await payloads.where('part', '!=', 'ended').execute();
    for (const row of rows) {
      before = row.seq;
      const payload = payloadOf(
        await wholeParts(
          db,
          parts.filter((part) => part.request_id === row.id),
        ),
      );
      yield { record: recordOf(row), summary: row.summary, payload };
    }
  }
}

/** Every tool of which anyone has ever rejected a call. */
export const rejectedTools = (db: Db): Promise<{ server: string; tool: string }[]> =>
  db.selectFrom('requests').select(['server', 'tool']).distinct().where('status', '=', 'rejected').execute();

export async function definitionOf(db: Db, sha256: string): Promise<ToolDefinition | undefined> {
  const row = await db
    .selectFrom('definitions')
    .select('json')
    .where('sha256', '=', sha256)
    .executeTakeFirst();
  return row && (parseJson(row.json) as ToolDefinition);
}
