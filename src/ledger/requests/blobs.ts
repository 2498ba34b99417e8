// Large pieces of payloads, each stored once, compressed, under its hash.
import { promisify } from 'node:util';
import {
  brotliCompress,
  brotliCompressSync,
  brotliDecompress,
  brotliDecompressSync,
  constants,
} from 'node:zlib';
import { sha256 } from '../../core/hash.js';
import { endOfString } from '../../core/json.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Store, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

const BLOB_CHARS_MIN = 2048;
/** Text with more long strings than this is stored whole, since each costs statements. */
const STRINGS_MAX = 32;
/** Up to this size, another thread would cost more than it saves. */
const ON_THREAD_BYTES_MAX = 256 * 1024;
const QUICKLY = { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } };
const RELEASED_AT_ONCE = 100;
/** A reference is this and a hash. No JSON holds this character bare, so none can pass for a reference. */
const MARK = '\u0001';
const HASH_CHARS = 64;
/** On a busy node, compressing more than this can take seconds. */
const SLOW_CHARS = 4_000_000;
/** Those who use a blob share it. Whoever deletes one holds it alone. */
const LOCK = 'blobs';

const compress = (bytes: Buffer) =>
  (bytes.length > ON_THREAD_BYTES_MAX ? promisify(brotliCompress) : brotliCompressSync)(bytes, QUICKLY);
const decompress = (bytes: Buffer) =>
  (bytes.length > ON_THREAD_BYTES_MAX ? promisify(brotliDecompress) : brotliDecompressSync)(bytes);

type Blob = Tables['blobs'];

const selectHash = statement((db, blob: Pick<Blob, 'sha256'>) =>
  db.selectFrom('blobs').select('sha256').where('sha256', '=', blob.sha256),
);
const selectData = statement((db, blob: Pick<Blob, 'sha256'>) =>
  db.selectFrom('blobs').select('data').where('sha256', '=', blob.sha256).limit(1),
);
const insertBlob = command((db, blob: Blob) => db.insertInto('blobs').values(pick(blob, ['sha256', 'data'])));
const insertUse = command((db, use: Tables['blob_uses']) =>
  db
    .insertInto('blob_uses')
    .values(pick(use, ['request_id', 'sha256']))
    .onConflict((conflict) => conflict.doNothing()),
);

function longStringsIn(json: string): [start: number, end: number][] {
  const found: [number, number][] = [];
  for (let start = json.indexOf('"'); start !== -1;) {
    const end = endOfString(json, start + 1);
    if (end - start >= BLOB_CHARS_MIN && found.push([start, end]) > STRINGS_MAX) return [];
    start = json.indexOf('"', end);
  }
  return found;
}

/**
 * Puts a reference in place of each long string, so that a file's text is one blob in whichever call it stands, and
 * then in place of the rest, if that is long too. What they refer to is added to `blobs`.
 */
export function withReferences(json: string, blobs: Map<string, string>): string {
  if (json.length < BLOB_CHARS_MIN) return json;
  function refer(text: string): string {
    const hash = sha256(text);
    blobs.set(hash, text);
    return MARK + hash;
  }
  let [rest, copied] = ['', 0];
  for (const [start, end] of longStringsIn(json)) {
    rest += json.slice(copied, start) + refer(json.slice(start, end));
    copied = end;
  }
  rest += json.slice(copied);
  return rest.length < BLOB_CHARS_MIN ? rest : refer(rest);
}

export async function storeBlobs(tx: Tx, id: string, blobs: Map<string, string>): Promise<void> {
  if (blobs.size === 0) return;
  await tx.lock(LOCK, 'shared');
  if ([...blobs.values()].some(({ length }) => length > SLOW_CHARS)) await tx.allowLongWaits();
  // Two who bring a new blob at the same moment both store it. Under a unique key they could deadlock.
  for (const [hash, text] of blobs) {
    if ((await selectHash(tx.db, { sha256: hash })).length === 0)
      await insertBlob(tx.db, { sha256: hash, data: await compress(Buffer.from(text)) });
    await insertUse(tx.db, { request_id: id, sha256: hash });
  }
}

/** The text as it was before `withReferences`, or nothing if one of its blobs is gone. */
export async function withBlobs(
  db: Db,
  stored: string,
  read = new Map<string, string>(),
): Promise<string | undefined> {
  const [first = '', ...referring] = stored.split(MARK);
  let text = first;
  for (const piece of referring) {
    const hash = piece.slice(0, HASH_CHARS);
    let whole = read.get(hash);
    if (whole === undefined) {
      const [blob] = await selectData(db, { sha256: hash });
      whole = blob && (await withBlobs(db, (await decompress(blob.data)).toString(), read));
      if (whole === undefined) return undefined;
      read.set(hash, whole);
    }
    text += whole + piece.slice(HASH_CHARS);
  }
  return text;
}

const usersWithoutPayload = (db: Db, beforeId: string) =>
  db
    .selectFrom('blob_uses')
    .select('request_id')
    .where('request_id', '<', beforeId)
    .where((is) =>
      is.not(
        is.exists(
          is
            .selectFrom('payloads')
            .select('part')
            .whereRef('payloads.request_id', '=', 'blob_uses.request_id'),
        ),
      ),
    )
    .limit(RELEASED_AT_ONCE);

/**
 * Deletes the blobs whose last user has been erased. In transactions of its own, which hold no request's row while
 * they wait for the lock.
 */
export async function releaseBlobs(store: Store, beforeId: string): Promise<void> {
  while (await usersWithoutPayload(store.db, beforeId).executeTakeFirst()) {
    await store.write(LOCK, async ({ db }) => {
      const ended = db.deleteFrom('blob_uses').where('request_id', 'in', usersWithoutPayload(db, beforeId));
      const hashes = (await ended.returning('sha256').execute()).map((use) => use.sha256);
      if (hashes.length === 0) return;
      await db
        .deleteFrom('blobs')
        .where('sha256', 'in', hashes)
        .where((is) =>
          is.not(
            is.exists(
              is
                .selectFrom('blob_uses')
                .select('request_id')
                .whereRef('blob_uses.sha256', '=', 'blobs.sha256'),
            ),
          ),
        )
        .execute();
    });
  }
}
