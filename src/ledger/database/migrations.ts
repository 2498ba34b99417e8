import { randomUUID } from 'node:crypto';
import { type Kysely, sql } from 'kysely';
import { Fault } from '../../core/result.js';
import type { Dialect } from './dialect.js';
import type { Tables } from './tables.js';

const sparseIndex = (name: string, column: string, ...before: string[]) =>
  `create index ${name} on requests (${[...before, column, 'seq'].join(', ')}) where ${column} is not null`;

/** Released steps never change: a new shape is a new step at the end. */
const MIGRATIONS: ((dialect: Dialect) => string[])[] = [
  ({ serialKey, appendOnly }) => [
    `create table requests (
      seq ${serialKey}, id text not null unique, hash text not null,
      agent text not null, env text not null, server text not null, tool text not null,
      status text not null, executed text not null, risk_score integer, risk_mode text, created_at text not null,
      remembered_identity text, acted_identity text, unsettled_hash text, caller_key text, effect_key text,
      due_at bigint, asked_at bigint, wrote_at bigint, unknown_outcome integer,
      summary text, record_json text not null)`,
    ...['hash', 'status', 'agent', 'server', 'tool'].map(
      (column) => `create index requests_by_${column} on requests (${column}, seq)`,
    ),
    ...[
      'remembered_identity',
      'acted_identity',
      'unsettled_hash',
      'caller_key',
      'effect_key',
      'due_at',
      'unknown_outcome',
    ].map((column) => sparseIndex(`requests_by_${column}`, column)),
    sparseIndex('requests_by_asking', 'asked_at', 'agent'),
    sparseIndex('requests_by_writing', 'wrote_at', 'server'),
    `create table payloads (
      request_id text not null, part text not null, json text not null, primary key (request_id, part))`,
    `create table decisions (
      id ${serialKey}, request_id text not null, decided_at text not null, decision text not null,
      matched_policy_id text, matched_condition text not null, reason text, risk_score integer not null)`,
    `create table events (
      id ${serialKey}, created_at text not null, request_id text, type text not null, data_json text not null)`,
    'create index events_by_request on events (request_id)',
    `create table receipts (
      log_index bigint primary key, request_id text not null, envelope_json text not null, subtrees text not null)`,
    'create index receipts_by_request on receipts (request_id)',
    ...appendOnly('events', 'id'),
    ...appendOnly('receipts', 'log_index'),
    'create table signing_keys (keyid text primary key, pem text not null, created_at text not null)',
    `create table targets (
      target text not null, request_id text not null, status text not null, wrote_at bigint,
      primary key (target, request_id))`,
    'create index targets_by_status on targets (target, status, request_id)',
    'create index targets_by_writing on targets (target, wrote_at) where wrote_at is not null',
    'create table seen (watch text primary key, value_sha256 text not null)',
    `create table permits (
      id text primary key, identity text not null, approver text not null,
      created_at bigint not null, expires_at bigint not null, used_by text)`,
    'create index permits_by_identity on permits (identity, expires_at)',
    `create table grants (
      id text primary key, token_sha256 text not null unique, agent text not null, chain_json text not null,
      created_at bigint not null, expires_at bigint not null, revoked_at bigint)`,
    'create index grants_by_agent on grants (agent, expires_at)',
    `create table pools (
      pool text primary key, budget text not null, grant_id text, label text not null, ceiling text not null,
      per_ms bigint not null, used text not null, counted_from bigint not null, charged_at bigint not null)`,
    `create table charges (
      request_id text not null, pool text not null, amount text not null, charged_at bigint not null,
      returned integer not null, primary key (request_id, pool))`,
    'create index charges_by_pool on charges (pool, charged_at)',
    `create table tallies (
      hour bigint not null, agent text not null, name text not null, count bigint not null,
      primary key (hour, agent, name))`,
  ],
  ({ serialKey, scratchTable }) => [
    `create ${scratchTable} mail (
      id ${serialKey}, recipient text not null, body text not null, posted_at bigint not null)`,
  ],
  () => ['grants', 'permits'].map((table) => `alter table ${table} add column bound_to text`),
  () => [
    'alter table requests add column session_name text',
    sparseIndex('requests_by_session_name', 'session_name'),
  ],
  () => [
    ...['requests', 'grants'].map((table) => `alter table ${table} add column user_name text`),
    sparseIndex('requests_by_user_name', 'user_name'),
    'alter table permits add column signed_in_json text',
    `create table sign_ins (
      token_sha256 text primary key, purpose text not null, data_json text not null, expires_at bigint not null)`,
  ],
  () => [
    `create table secrets (
      kind text not null, name text not null, encrypted text not null, version text not null,
      locked_until bigint not null, expires_at bigint, primary key (kind, name))`,
  ],
  () => [
    'create table definitions (sha256 text primary key, json text not null)',
    `create table tool_lists (
      server text not null, agent text not null, accepted_json text not null, offered_json text not null,
      reported_json text not null, primary key (server, agent))`,
  ],
  ({ serialKey, textIndex }) => [
    `create table search (seq ${serialKey}, text text not null, targets text not null)`,
    ...textIndex.create,
    'create table voters (name text not null, seq bigint not null, primary key (name, seq))',
    'create index requests_by_time on requests (created_at)',
    "insert into meta (name, value) select 'unindexed', cast(coalesce(max(seq), 0) as text) from requests",
  ],
  ({ serialKey }) => [
    `create table standing (
      id text primary key, agent text not null, user_name text, server text not null, tool text not null,
      condition text, session_name text, approver text not null, channel text not null, signed_in_json text,
      bound_to text not null, created_at bigint not null, expires_at bigint not null,
      uses integer, used integer not null, revoked_by text)`,
    'create index standing_by_expiry on standing (expires_at)',
    `create table standing_votes (
      standing_id text not null, request_id text not null, primary key (standing_id, request_id))`,
    `create table outbox (
      seq ${serialKey}, id text not null, receiver text not null, type text not null, data_json text not null,
      created_at bigint not null, due_at bigint not null, failures integer not null)`,
    'create index outbox_by_receiver on outbox (receiver, due_at, seq)',
  ],
  ({ bytesType }) => [
    `create table blobs (sha256 text not null, data ${bytesType} not null)`,
    'create index blobs_by_hash on blobs (sha256)',
    'create table blob_uses (request_id text not null, sha256 text not null, primary key (request_id, sha256))',
    'create index blob_uses_by_blob on blob_uses (sha256)',
  ],
  ({ serialKey }) => [
    `create table unfiled_reads (
      log_index ${serialKey}, request_id text not null,
      envelope_json text not null, record_json text not null, rest_json text not null)`,
  ],
];

export async function readMeta(db: Kysely<Tables>, name: string): Promise<string | undefined> {
  const row = await db.selectFrom('meta').select('value').where('name', '=', name).executeTakeFirst();
  return row?.value;
}

export async function writeMeta(db: Kysely<Tables>, name: string, value: string): Promise<void> {
  await db
    .insertInto('meta')
    .values({ name, value })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
    .execute();
}

/** A node checks the format only at its start, so one that is running would go on as if nothing had changed. */
async function refuseWhileInUse(db: Kysely<Tables>, dialect: Dialect): Promise<void> {
  // A new ledger has no such table, and any other failure recurs in the migration.
  const isOld = async () => Number(await readMeta(db, 'version').catch(() => undefined)) < MIGRATIONS.length;
  const others = (await isOld()) && (await dialect.otherUsers(db));
  // The other may be a node of this release, which has migrated it meanwhile.
  if (!others || !(await isOld())) return;
  throw new Fault(
    'ledger',
    `The ledger needs a new format, but nodes of an older Countersign are still running on it (${others}). Stop them all first.`,
  );
}

/** Brings the schema up to date in one locked transaction, and returns the ledger's id. */
export async function migrate(db: Kysely<Tables>, dialect: Dialect): Promise<string> {
  await refuseWhileInUse(db, dialect);
  return db.transaction().execute(async (tx) => {
    await dialect.allowLongWaits?.(tx);
    await dialect.lock(tx, 'migrations');
    await sql`create table if not exists meta (name text primary key, value text not null)`.execute(tx);
    const version = Number((await readMeta(tx, 'version')) ?? 0);
    if (version > MIGRATIONS.length) {
      throw new Fault(
        'ledger',
        `The ledger has format ${version}, from a newer Countersign. Upgrade this one.`,
      );
    }
    if (
      version === 0 &&
      (await tx.introspection.getTables()).some(({ name }) => name === 'requests') &&
      dialect.ownsDatabase
    ) {
      throw new Fault(
        'ledger',
        'The database holds requests of another program, such as ctrl. Keep it, and name a new file.',
      );
    }
    for (const migration of MIGRATIONS.slice(version)) {
      for (const statement of migration(dialect)) await sql.raw(statement).execute(tx);
    }
    if (version < MIGRATIONS.length) await writeMeta(tx, 'version', String(MIGRATIONS.length));
    const id = (await readMeta(tx, 'id')) ?? randomUUID();
    if (version === 0) await writeMeta(tx, 'id', id);
    return id;
  });
}
