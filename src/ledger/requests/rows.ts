import { isoTime } from '../../core/duration.js';
import { hashJson } from '../../core/hash.js';
import { needsSettling } from '../../core/lifecycle.js';
import type { RequestRecord, StoredRequest } from '../../core/record.js';
import { callerKey, isOpen } from '../../core/request.js';
import { dueAt, isUnsettled } from '../../core/schedule.js';
import { type Packable, packRecord, unpackRecord } from '../database/packing.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Tx } from '../database/store.js';
import type { RequestRow } from '../database/tables.js';
import { payloadOf, wholeParts } from './payloads.js';
import { upgraded } from './released-records.js';

export const callerKeyOf = ({ agent, user, key }: RequestRecord): string | null =>
  key?.source === 'caller' ? hashJson([callerKey({ agent, user }), key.value]) : null;

export const wroteAt = (record: RequestRecord): number | null =>
  record.kind !== 'read' && record.executed !== 'no' ? (record.claim?.at ?? null) : null;

/** Every column but `record_json` is derived from the record, for indexes and for people who query by hand. */
function rowOf(record: RequestRecord): Omit<RequestRow, 'record_json'> {
  const { id, hash, agent, env, server, tool, status, executed } = record;
  const open = isOpen(status);
  const acted =
    !open && record.executed !== 'no' && (record.kind !== 'read' || record.key?.source === 'caller');
  const inFlightRead =
    record.kind === 'read' && record.key?.source !== 'caller' && record.origin.type === 'call';
  const remembered =
    (open && !inFlightRead) ||
    record.uncollected ||
    (record.status === 'rejected' && record.window !== 'none');
  return {
    id,
    hash,
    agent,
    env,
    server,
    tool,
    status,
    executed,
    risk_score: record.verdict?.risk.score ?? null,
    risk_mode: record.verdict?.risk.mode ?? null,
    created_at: isoTime(record.createdAt),
    remembered_identity: remembered ? record.identity : null,
    acted_identity: acted ? record.identity : null,
    unsettled_hash: isUnsettled(record) ? record.hash : null,
    caller_key: callerKeyOf(record),
    effect_key: record.executed === 'no' ? null : (record.verdict?.effectKey ?? null),
    due_at: dueAt(record),
    asked_at: record.asked?.at ?? null,
    wrote_at: wroteAt(record),
    user_name: record.user ?? null,
    session_name: record.sessionName ?? null,
    unknown_outcome: needsSettling(record) ? 1 : null,
  };
}

export const recordOf = (row: { record_json: Packable }): RequestRecord =>
  upgraded(JSON.parse(unpackRecord(row.record_json)) as RequestRecord);

/** A record that is still changing stays text, and so does one that a list must find by the id of a grant. */
function storedForm(tx: Tx, record: RequestRecord): Packable {
  const json = JSON.stringify(record);
  const plain = !tx.packs || !record.ending || record.grants.length > 0 || record.sharedWith.length > 0;
  return plain ? json : packRecord(json);
}

type Row = RequestRow & { summary: string | null };
const writers = new Map<string, (db: Db, row: Row) => Promise<unknown>>();

/** Names only the columns that changed, since each one named costs a write to its index. */
export async function writeRow(
  tx: Tx,
  before: RequestRecord | undefined,
  after: RequestRecord,
  summary?: string,
) {
  const row: Row = { ...rowOf(after), summary: summary ?? null, record_json: storedForm(tx, after) };
  const earlier: Partial<Row> | undefined = before && { ...rowOf(before), summary: null };
  const columns = (Object.keys(row) as (keyof Row)[]).filter((column) => row[column] !== earlier?.[column]);
  const shape = columns.join();
  const writer =
    writers.get(shape) ??
    command<Row>((target, values) =>
      before
        ? target.updateTable('requests').set(pick(values, columns)).where('id', '=', values.id)
        : target.insertInto('requests').values(pick(values, columns)),
    );
  writers.set(shape, writer);
  await writer(tx.db, row);
}

const selectRequest = statement((db, { id }: { id: string }) =>
  db.selectFrom('requests').select('record_json').where('id', '=', id),
);

export async function loadRecord(db: Db, id: string): Promise<RequestRecord | undefined> {
  const [row] = await selectRequest(db, { id });
  return row && recordOf(row);
}

const selectWithParts = statement((db, { id }: { id: string }) =>
  db
    .selectFrom('requests')
    .leftJoin('payloads', 'payloads.request_id', 'requests.id')
    .select(['record_json', 'summary', 'part', 'json'])
    .where('requests.id', '=', id),
);

export async function loadRequest(db: Db, id: string): Promise<StoredRequest | undefined> {
  const rows = await selectWithParts(db, { id });
  const [row] = rows;
  if (!row) return undefined;
  const parts = rows.flatMap(({ part, json }) =>
    part === null || json === null ? [] : [{ request_id: id, part, json }],
  );
  return { record: recordOf(row), summary: row.summary, payload: payloadOf(await wholeParts(db, parts)) };
}
