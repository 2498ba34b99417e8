import { sql } from 'kysely';
import { isoTime } from '../../core/duration.js';
import type { RequestRecord } from '../../core/record.js';
import { callerKey, type Status } from '../../core/request.js';
import type { EarlierAttempt } from '../../core/views.js';
import { recordOf, wroteAt } from '../requests/rows.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db } from '../database/store.js';
import type { Tables } from '../database/tables.js';

/** Clocks must agree to within `timing.send_by`, but a caller's claim may last for hours. */
const SKEW_MS_MAX = 30_000;
const HISTORY_MAX = 200;
const ATTEMPTS_SHOWN_MAX = 10;
const MATCHES_MAX = 50;

const isIndexed = (record: RequestRecord | undefined): record is RequestRecord =>
  record?.verdict !== undefined && record.kind !== 'read' && record.targets.length > 0;

const insertTarget = command((db, row: Tables['targets']) =>
  db.insertInto('targets').values(pick(row, ['target', 'request_id', 'status', 'wrote_at'])),
);
const updateTarget = command((db, row: Tables['targets']) =>
  db
    .updateTable('targets')
    .set(pick(row, ['status', 'wrote_at']))
    .where('target', '=', row.target)
    .where('request_id', '=', row.request_id),
);

/** Keeps the index of judged writes by what they touch. */
export async function indexTargets(
  db: Db,
  before: RequestRecord | undefined,
  after: RequestRecord,
): Promise<void> {
  if (!isIndexed(after)) return;
  const state = { request_id: after.id, status: after.status, wrote_at: wroteAt(after) };
  if (isIndexed(before) && before.status === after.status && wroteAt(before) === state.wrote_at) return;
  const write = isIndexed(before) ? updateTarget : insertTarget;
  for (const target of after.targets) await write(db, { target, ...state });
}

interface OnTarget {
  target: string;
  id: string;
  limit: number;
}

const onTarget = (db: Db, { target, id, limit }: OnTarget) =>
  db
    .selectFrom('targets')
    .select(['request_id', 'status'])
    .where('target', '=', target)
    .where('request_id', '!=', id)
    .orderBy('request_id', 'desc')
    .limit(limit);
const selectOnTarget = statement(onTarget);
const selectInStatus = statement((db, values: OnTarget & { status: Status }) =>
  onTarget(db, values).where('status', '=', values.status),
);

/** Other requests on this one's targets, newest first. Request ids sort by time. */
async function others(
  db: Db,
  record: RequestRecord,
  limit: number,
  status?: Status,
): Promise<Map<string, string>> {
  const select = (on: OnTarget) => (status ? selectInStatus(db, { ...on, status }) : selectOnTarget(db, on));
  const found = (
    await Promise.all(record.targets.map((target) => select({ target, id: record.id, limit })))
  ).flat();
  found.sort((a, b) => (a.request_id < b.request_id ? 1 : -1));
  return new Map(found.slice(0, limit).map((row) => [row.request_id, row.status]));
}

export async function othersOnTargets(
  db: Db,
  record: RequestRecord,
  status?: Status,
  limit = MATCHES_MAX,
): Promise<RequestRecord[]> {
  const ids = [...(await others(db, record, limit, status)).keys()];
  if (ids.length === 0) return [];
  return (
    await db
      .selectFrom('requests')
      .select('record_json')
      .where('id', 'in', ids)
      .orderBy('id', 'desc')
      .execute()
  ).map(recordOf);
}

export async function historyOf(db: Db, record: RequestRecord): Promise<Partial<Record<Status, number>>> {
  const counts: Record<string, number> = {};
  for (const status of (await others(db, record, HISTORY_MAX)).values())
    counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

export const earlierAttempts = async (db: Db, record: RequestRecord): Promise<EarlierAttempt[]> =>
  (await othersOnTargets(db, record, undefined, ATTEMPTS_SHOWN_MAX)).map(
    ({ id, agent, tool, status, reason, createdAt }) => ({
      id,
      agent,
      tool,
      status,
      reason,
      created_at: isoTime(createdAt),
    }),
  );

function writesAfter(db: Db, earlier: RequestRecord) {
  const since = earlier.claim?.at ?? earlier.createdAt;
  const requests = db.selectFrom('requests').select('record_json').where('requests.id', '!=', earlier.id);
  return earlier.targets.length === 0
    ? requests.where('server', '=', earlier.server).where('requests.wrote_at', '>', since)
    : requests.where(
        'requests.id',
        'in',
        db
          .selectFrom('targets')
          .select('request_id')
          .where('target', 'in', earlier.targets)
          .where('targets.wrote_at', '>', since),
      );
}

/** Whether a write has since reached that request's targets or, if it has none, its server. */
export const writtenSince = async (db: Db, earlier: RequestRecord): Promise<boolean> =>
  (await writesAfter(db, earlier).limit(1).executeTakeFirst()) !== undefined;

/** Whether that request's agent has since made a write that may have reached what it touched. */
export async function agentWroteSince(db: Db, earlier: RequestRecord): Promise<boolean> {
  const since = earlier.claim?.at ?? earlier.createdAt;
  const skewMs = earlier.claim ? Math.min(earlier.claim.sendBy - since, SKEW_MS_MAX) : 0;
  const rows = await db
    .selectFrom('requests')
    .select('record_json')
    .where('server', '=', earlier.server)
    .where('wrote_at', '>=', since - skewMs)
    // Another node's clock may be behind, but the receipt log has one order.
    .where((eb) =>
      eb.or([
        eb('wrote_at', '>=', since),
        eb.exists(
          db
            .selectFrom('receipts')
            .select('log_index')
            .where('request_id', '=', sql.ref<string>('requests.id'))
            .where(sql`log_index + 0`, '>', earlier.receipt ?? Number.MAX_SAFE_INTEGER),
        ),
      ]),
    )
    .where('id', '!=', earlier.id)
    // As a plain column, SQLite would walk all of that agent's requests in place of the few later writes.
    .where(sql`agent || ''`, '=', earlier.agent)
    .limit(HISTORY_MAX)
    .execute();
  const mayReach = ({ targets }: RequestRecord) =>
    targets.length === 0 ||
    earlier.targets.length === 0 ||
    targets.some((target) => earlier.targets.includes(target));
  return (
    rows.length === HISTORY_MAX ||
    rows.map(recordOf).some((later) => callerKey(later) === callerKey(earlier) && mayReach(later))
  );
}

/** A later write on the same targets that still stands: neither undone nor itself a reversal. */
export async function overwrittenBy(db: Db, earlier: RequestRecord): Promise<RequestRecord | undefined> {
  if (earlier.targets.length === 0) return undefined;
  const later = (await writesAfter(db, earlier).limit(HISTORY_MAX).execute()).map(recordOf);
  const stands = ({ origin, reversal }: RequestRecord) =>
    ['call', 'repeat'].includes(origin.type) && reversal?.state !== 'undone';
  return later.find(stands) ?? later[HISTORY_MAX - 1];
}

export async function loadSeen(db: Db, watches: string[]): Promise<Map<string, string>> {
  if (watches.length === 0) return new Map();
  const rows = await db.selectFrom('seen').selectAll().where('watch', 'in', watches).execute();
  return new Map(rows.map((row) => [row.watch, row.value_sha256]));
}

const upsertSeen = command((db, { watch, value_sha256 }: Tables['seen']) =>
  db
    .insertInto('seen')
    .values({ watch, value_sha256 })
    .onConflict((conflict) => conflict.column('watch').doUpdateSet({ value_sha256 })),
);

export async function writeSeen(db: Db, seen: Record<string, string>): Promise<void> {
  for (const [watch, value_sha256] of Object.entries(seen)) await upsertSeen(db, { watch, value_sha256 });
}
