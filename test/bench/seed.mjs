import { randomBytes, randomUUID } from 'node:crypto';
import Database from 'better-sqlite3';
import { packRecord, unpackRecord } from '../../dist/src/ledger/database/packing.js';

const HASH_BYTES = 32;

/** For each table that a request writes to: the column that names the request, and those a copy has anew. */
const TABLES = {
  requests: {
    key: 'id',
    fresh: {
      seq: 'null',
      acted_identity: 'copy.hash',
      record_json: 'iif(copy.is_opened, record(copy.id, copy.hash), original.record_json)',
    },
  },
  payloads: { key: 'request_id' },
  decisions: { key: 'request_id', fresh: { id: 'null' } },
  events: { key: 'request_id', fresh: { id: 'null' } },
  receipts: {
    key: 'request_id',
    fresh: {
      envelope_json: 'original.envelope_json',
      log_index: '$receipts + copy.n',
      subtrees: 'subtrees($receipts + copy.n)',
    },
  },
};

/** As many hashes as the real log keeps beside that leaf, so that appending to it does the real work. */
function subtrees(index) {
  const levels = 1 + /1*$/.exec(index.toString(2))[0].length;
  return randomBytes(levels * HASH_BYTES).toString('base64');
}

/** Ordered by time, as real ids are. */
const uuidAt = (ms) => ms.toString(16).padStart(12, '0').replace(/^.{8}/, '$&-') + randomUUID().slice(13);

/**
 * Adds copies of the last request's rows, under new ids, hashes and arguments. The gateway must be stopped.
 * Packing a record takes most of the time, so a suite that opens only the `opened` oldest and newest may say so.
 * The others then hold the original's record, which is as large.
 */
export function seedPastRequests(file, count, tables = Object.keys(TABLES), opened = count) {
  const db = new Database(file);
  db.exec('pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -1000000');
  db.function('uuid', uuidAt);
  db.function('subtrees', subtrees);
  db.exec(`create temp table copy as
    with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n + 1 < ${count})
    select n, uuid(${Date.now() - count} + n) as id, lower(hex(randomblob(${HASH_BYTES}))) as hash,
      'ch_' || lower(hex(randomblob(8))) as argument,
      n < ${opened} or n >= ${count - opened} as is_opened from numbers`);
  const original = db
    .prepare(
      `select seq, id, hash, record_json, (select count(*) from receipts) as receipts,
        (select json ->> '$.args.id' from payloads where request_id = id and part = 'sent') as argument
      from requests order by seq desc limit 1`,
    )
    .get();
  const record = unpackRecord(original.record_json);
  db.function('record', (id, hash) =>
    packRecord(record.replaceAll(original.id, id).replaceAll(original.hash, hash)),
  );

  for (const table of tables) {
    const { key, fresh = {} } = TABLES[table];
    const values = db
      .pragma(`table_info(${table})`)
      .map(
        ({ name, type }) =>
          fresh[name] ??
          (/text/i.test(type)
            ? `replace(replace(replace(original.${name}, $id, copy.id), $hash, copy.hash), $argument, copy.argument)`
            : `original.${name}`),
      );
    db.prepare(`create temp table original as select * from ${table} where ${key} = $id`).run(original);
    db.prepare(`insert into ${table} select ${values.join(', ')} from copy cross join original`).run(
      original,
    );
    db.exec('drop table original');
  }
  db.prepare(
    `insert into search select $seq + 1 + n, replace(text, $argument, argument), targets
    from copy cross join (select * from search where seq = $seq limit 1)`,
  ).run(original);
  db.exec('pragma synchronous = full; pragma journal_mode = wal');
  db.close();
}
