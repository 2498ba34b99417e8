import { sql } from 'kysely';
import { isoTime } from '../../core/duration.js';
import { predicateOf } from '../../core/predicate.js';
import type { ReceiptPredicate } from '../../core/receipt.js';
import type { Ending, RequestRecord } from '../../core/record.js';
import { Fault, ok, refuse, type Result } from '../../core/result.js';
import type { Envelope, PublicKeyView } from '../../core/views.js';
import {
  appendLeaf,
  consistencyProof,
  inclusionProof,
  leafHash,
  type ReadNode,
  rootHash,
} from '../../receipts/merkle.js';
import { type Packable, packReceipt, unpackReceipt } from '../database/packing.js';
import { command, pick, statement } from '../database/statement.js';
import type { Db, Store, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

const HASH_BYTES = 32;

const selectLast = statement((db) =>
  db.selectFrom('receipts').select(['log_index', 'subtrees']).orderBy('log_index', 'desc').limit(1),
);
const selectSubtrees = statement((db, { leaf }: { leaf: number }) =>
  db.selectFrom('receipts').select('subtrees').where('log_index', '=', leaf),
);
const insertReceipt = command((db, receipt: Tables['receipts']) =>
  db.insertInto('receipts').values(pick(receipt, ['log_index', 'request_id', 'envelope_json', 'subtrees'])),
);

const selectSignedAhead = statement((db, { after }: { after: number }) =>
  db
    .selectFrom('unfiled_reads')
    .select(['log_index', 'request_id', 'envelope_json'])
    .where('log_index', '>', after)
    .orderBy('log_index'),
);
const lastIn = (table: 'receipts' | 'unfiled_reads') =>
  sql<number | null>`(select max(log_index) from ${sql.table(table)})`;
const selectLastSigned = statement((db) =>
  db.selectNoFrom([lastIn('unfiled_reads').as('ahead'), lastIn('receipts').as('logged')]),
);

type Leaf = Pick<Tables['receipts'], 'log_index' | 'subtrees'>;
type PredicateAt = (log: { origin: string; index: number }) => ReceiptPredicate;

export const originOf = (ledgerId: string): string => `countersign/${ledgerId}`;

export const sizeOf = async (db: Db): Promise<number> => ((await selectLast(db, {}))[0]?.log_index ?? -1) + 1;

/** Each leaf's row holds the hashes of the complete subtrees that end at it, lowest first. */
const nodesIn =
  (db: Db, atHand?: Leaf): ReadNode =>
  async (level, index) => {
    const leaf = (index + 1) * 2 ** level - 1;
    const [row] = leaf === atHand?.log_index ? [atHand] : await selectSubtrees(db, { leaf });
    if (!row)
      throw new Fault('ledger', `Receipt ${leaf} is missing from the log. Restore the ledger from a backup.`);
    return Buffer.from(row.subtrees, 'base64').subarray(level * HASH_BYTES, (level + 1) * HASH_BYTES);
  };

export const rootAt = (db: Db, size: number): Promise<Buffer> => rootHash(size, nodesIn(db));

export async function recordKey(db: Db, { keyid, pem }: PublicKeyView, now: number): Promise<void> {
  await db
    .insertInto('signing_keys')
    .values({ keyid, pem, created_at: isoTime(now) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

async function sign(tx: Tx, subjectHash: string, predicate: ReceiptPredicate): Promise<Envelope> {
  const signer = tx.signing.signer();
  const envelope = signer.signReceipt(subjectHash, predicate);
  const key = signer.publicKey();
  if (!tx.signing.recordedKeys.has(key.keyid)) {
    await recordKey(tx.db, key, tx.now);
    tx.afterCommit.push(() => tx.signing.recordedKeys.add(key.keyid));
  }
  return envelope;
}

const indexAfter = (last: Leaf | undefined): number => (last?.log_index ?? -1) + 1;

async function addLeaf(tx: Tx, last: Leaf | undefined, requestId: string, envelope: Envelope): Promise<Leaf> {
  const index = indexAfter(last);
  const hash = leafHash(Buffer.from(envelope.payload, 'base64'));
  const subtrees = Buffer.concat(await appendLeaf(index, hash, nodesIn(tx.db, last))).toString('base64');
  await insertReceipt(tx.db, {
    log_index: index,
    request_id: requestId,
    envelope_json: tx.packs ? packReceipt(envelope) : JSON.stringify(envelope),
    subtrees,
  });
  return { log_index: index, subtrees };
}

/** Takes the log's lock, adds the receipts that were signed ahead of it, and gives its last leaf. */
export async function completeLog(tx: Tx): Promise<Leaf | undefined> {
  await tx.lock('receipts');
  let [last] = await selectLast(tx.db, {});
  if (!tx.signsAhead) return last;
  for (const row of await selectSignedAhead(tx.db, { after: indexAfter(last) - 1 })) {
    if (row.log_index !== indexAfter(last))
      throw new Fault(
        'ledger',
        `Receipt ${indexAfter(last)} is missing from the log. Restore the ledger from a backup.`,
      );
    last = await addLeaf(tx, last, row.request_id, JSON.parse(row.envelope_json) as Envelope);
  }
  return last;
}

/** Signs the ending for the next free place in the log, which its row in `unfiled_reads` must then hold. */
export async function signAhead(tx: Tx, record: RequestRecord, ending: Ending) {
  const [last] = await selectLastSigned(tx.db, {});
  const index = Math.max(last?.ahead ?? -1, last?.logged ?? -1) + 1;
  const predicate = predicateOf(record, ending, { origin: tx.signing.origin, index });
  return { index, envelope: await sign(tx, record.hash, predicate) };
}

/** Signs the ending and appends it to the log. Returns its index. */
export const appendReceipt = (tx: Tx, record: RequestRecord, ending: Ending): Promise<number> =>
  appendStatement(tx, record.hash, (log) => predicateOf(record, ending, log));

export async function appendStatement(
  tx: Tx,
  subjectHash: string,
  predicateAt: PredicateAt,
): Promise<number> {
  const last = await completeLog(tx);
  const predicate = predicateAt({ origin: tx.signing.origin, index: indexAfter(last) });
  const envelope = await sign(tx, subjectHash, predicate);
  return (await addLeaf(tx, last, predicate.request_id, envelope)).log_index;
}

export const publicKeysIn = (db: Db): Promise<PublicKeyView[]> =>
  db.selectFrom('signing_keys').select(['keyid', 'pem']).orderBy('created_at').execute();

export function createReceiptLog({ db, signing }: Store) {
  const envelopes = db.selectFrom('receipts').select('envelope_json').orderBy('log_index');
  const parse = (rows: { envelope_json: Packable }[]) => rows.map((row) => unpackReceipt(row.envelope_json));

  async function proof(
    fits: (size: number) => boolean,
    rule: string,
    make: () => Promise<Buffer[]>,
  ): Promise<Result<string[]>> {
    const size = await sizeOf(db);
    if (!fits(size))
      return refuse(
        'invalid_request',
        `The log holds ${size} receipts, and this proof needs ${rule} <= ${size}.`,
      );
    return ok((await make()).map((hash) => hash.toString('base64')));
  }

  return {
    size: () => sizeOf(db),
    /** Every key that has signed, and the one that signs now. */
    async keys(): Promise<PublicKeyView[]> {
      const recorded = await publicKeysIn(db);
      const current = signing.signer().publicKey();
      return recorded.some(({ keyid }) => keyid === current.keyid) ? recorded : [...recorded, current];
    },
    async checkpoint(): Promise<string> {
      const size = await sizeOf(db);
      const root = await rootAt(db, size);
      const signer = signing.signer();
      const key = signer.publicKey();
      const note = signer.signCheckpoint({ origin: signing.origin, size, root });
      if (!signing.recordedKeys.has(key.keyid)) await recordKey(db, key, Date.now());
      signing.recordedKeys.add(key.keyid);
      return note;
    },
    entries: async (from: number, limit: number) =>
      parse(await envelopes.where('log_index', '>=', from).limit(limit).execute()),
    receiptsOf: async (id: string) => parse(await envelopes.where('request_id', '=', id).execute()),
    inclusion: (index: number, size: number) =>
      proof(
        (held) => index >= 0 && index < size && size <= held,
        '0 <= index < size',
        () => inclusionProof(index, size, nodesIn(db)),
      ),
    consistency: (from: number, to: number) =>
      proof(
        (held) => from > 0 && from <= to && to <= held,
        '0 < from <= to',
        () => consistencyProof(from, to, nodesIn(db)),
      ),
  };
}
