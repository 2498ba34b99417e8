// Keeps what `listing.ts` searches: the text of each request, and who voted on it.
import { isDeepStrictEqual } from 'node:util';
import type { Payload, RequestRecord } from '../../core/record.js';
import { type NamedTarget, searchText } from '../../core/search-text.js';
import { createRedactor, MASK } from '../../policy/redact.js';
import { readMeta, writeMeta } from '../database/migrations.js';
import { command } from '../database/statement.js';
import type { Db, Store } from '../database/store.js';
import { loadPayload } from '../requests/payloads.js';
import { recordOf } from '../requests/rows.js';

const TARGETS_MAX = 20;
const TARGET_HASH_CHARS = 16;
const BATCH = 200;
/** The newest request that was stored before the ledger had these indexes, and is not in them yet. */
const UNINDEXED = 'unindexed';

interface Indexable {
  payload?: Payload;
  summary?: string | null;
  /** Those that no redacted value went into. */
  targets?: NamedTarget[];
  unread?: boolean;
}

export const targetWord = (hash: string): string => `t${hash.slice(0, TARGET_HASH_CHARS)}`;

const namesOf = ({ tool, server, agent, user }: RequestRecord) => [`${server}/${tool}`, agent, user ?? ''];

function entryOf(record: RequestRecord, { payload: { sent, judged } = {}, summary, targets }: Indexable) {
  if (!sent) return { text: searchText(namesOf(record), []), targets: '' };
  const mask = createRedactor(sent.args, record.redact);
  const args = mask(sent.args);
  // A template may cut or change a redacted value, which no mask would then know.
  const whole = args === sent.args || isDeepStrictEqual(args, sent.args);
  const hashes = targets?.map(({ hash }) => hash) ?? (whole ? record.targets : []);
  const keyIsOpen = whole && isDeepStrictEqual(mask(judged?.context), judged?.context);
  const values = [keyIsOpen && judged?.plan?.effectKey, args, targets?.map(({ name }) => name)];
  return {
    text: searchText(
      [...namesOf(record), summary ?? `${record.tool} on ${record.server}`],
      values,
    ).replaceAll(MASK, ''),
    targets: hashes.slice(0, TARGETS_MAX).map(targetWord).join(' '),
  };
}

const seqOf = (db: Db, id: string) => db.selectFrom('requests').select('seq').where('id', '=', id);

const insertEntry = command((db, { id, text, targets }: { id: string; text: string; targets: string }) =>
  db
    .insertInto('search')
    .values({ seq: seqOf(db, id), text, targets })
    .onConflict((conflict) => conflict.doNothing()),
);

const insertVoter = command((db, { id, name }: { id: string; name: string }) =>
  db
    .insertInto('voters')
    .values({ seq: seqOf(db, id), name })
    .onConflict((conflict) => conflict.doNothing()),
);

/** The stored payload, without reading back a verdict's part that is at hand. */
const storedBeside = async (db: Db, id: string, given?: Payload): Promise<Payload> =>
  given?.judged ? { ...given, ...(await loadPayload(db, id, 'sent')) } : loadPayload(db, id);

const isJudged = (record: RequestRecord | undefined) => record !== undefined && record.status !== 'received';

/** A request's text is indexed once, as it leaves `received`: only then is all that it redacts known. */
export async function indexForSearch(
  db: Db,
  before: RequestRecord | undefined,
  after: RequestRecord,
  given: Indexable,
): Promise<void> {
  const { id } = after;
  for (const { by } of after.votes)
    if (!before?.votes.some((vote) => vote.by === by)) await insertVoter(db, { id, name: by });
  if (isJudged(before) || !isJudged(after)) return;
  const payload =
    given.payload?.sent || given.unread ? given.payload : await storedBeside(db, id, given.payload);
  await insertEntry(db, { id, ...entryOf(after, { ...given, payload }) });
}

/** Leaves only the names, which retention keeps. */
export async function eraseFromSearch(db: Db, records: RequestRecord[]): Promise<void> {
  const ids = records.map(({ id }) => id);
  const seqs = db.selectFrom('requests').select('seq').where('id', 'in', ids);
  await db.deleteFrom('search').where('seq', 'in', seqs).execute();
  for (const record of records) await insertEntry(db, { id: record.id, ...entryOf(record, {}) });
}

/** Indexes what an earlier version stored, in short transactions. If it is stopped, it goes on where it was. */
export async function indexEarlierRequests(store: Store, onStart: (count: number) => void): Promise<void> {
  const unindexed = async (db: Db) => Number((await readMeta(db, UNINDEXED)) ?? 0);
  let left = await unindexed(store.db);
  if (left > 0) onStart(left);
  while (left > 0) {
    // In retention's scope, so that nothing is erased between its reading and its indexing.
    left = await store.write('retention', async ({ db }) => {
      const rows = await db
        .selectFrom('requests')
        .select(['seq', 'summary', 'record_json'])
        .where('seq', '<=', await unindexed(db))
        .orderBy('seq', 'desc')
        .limit(BATCH)
        .execute();
      for (const row of rows) await indexForSearch(db, undefined, recordOf(row), { summary: row.summary });
      const next = (rows.at(-1)?.seq ?? 1) - 1;
      await writeMeta(db, UNINDEXED, String(next));
      return next;
    });
  }
}
