// Which requests fit a filter. No page looks at more than a bounded number, however large the ledger is.
import { type RawBuilder, sql } from 'kysely';
import type { Pass, Place } from '../../core/cursor.js';
import { isoTime } from '../../core/duration.js';
import { isId } from '../../core/ids.js';
import { searchable, wordsOf } from '../../core/search-text.js';
import type { RequestFilter } from '../../core/views.js';
import type { Packable } from '../database/packing.js';
import type { Db } from '../database/store.js';
import type { TextIndex, Word } from '../database/text-index.js';
import { targetWord } from './search-index.js';
import { mayBeInSight, type Sight } from './sight.js';

const SCANNED_MAX = 20_000;
/** A search reads this many before it asks the index, which finds a common word sooner. */
const READ_FIRST = 1000;
/** Requests are stored nearly in the order of their times. This many at each end of a period are allowed for. */
const OUT_OF_ORDER_MAX = 1000;

const SAMPLE = 200;

const IS_HASH = /^[0-9a-f]{64}$/;

export interface Listing
  extends Omit<RequestFilter, 'cursor' | 'limit' | 'since' | 'until' | 'target'>, Partial<Place> {
  limit: number;
  since?: number;
  until?: number;
  /** Only requests with one of these hashed targets. */
  targets?: string[];
  /** Only requests made under this grant, or shared with it. */
  grant?: string;
  /** Leaves out most of what that person may not see. The caller checks the rest. */
  sight?: Sight;
}

export interface Found {
  /** Newest first, and one more than the limit if there are more. */
  rows: { seq: number; summary: string | null; record_json: Packable; pass?: Pass }[];
  /** Where looking stopped, if requests are left. */
  edge?: Place;
}

type Condition = RawBuilder<boolean>;
type Candidates = RawBuilder<{ seq: number }>;

const contains = (column: RawBuilder<unknown>, text: string): Condition =>
  sql`${column} like ${`%${text.replace(/[!%_]/g, '!$&')}%`} escape '!'`;

function textOf({ q = '' }: Listing) {
  const text = q.trim().toLowerCase();
  const exact = isId(text) ? 'id' : IS_HASH.test(text) ? 'hash' : undefined;
  return { text, exact, terms: text === '' ? [] : text.split(/\s+/).map((term) => searchable(term)) };
}

/** The first of these leads the query, so the most telling comes first. */
function equalities({ unknown, status, tool, server, agent, user, session }: Listing): Condition[] {
  const columns = { unknown_outcome: unknown ? 1 : undefined, session_name: session, user_name: user };
  return Object.entries({ ...columns, status, tool, server, agent })
    .filter(([, value]) => value !== undefined)
    .map(([column, value]) => sql`${sql.ref(column)} = ${value}`);
}

function otherConditions({ approver, since, until, grant, sight }: Listing): Condition[] {
  const conditions: (Condition | false)[] = [
    approver !== undefined &&
      sql`exists (select 1 from voters where name = ${approver} and voters.seq = requests.seq)`,
    since !== undefined && sql`created_at >= ${isoTime(since)}`,
    until !== undefined && sql`created_at <= ${isoTime(until)}`,
    sight !== undefined && mayBeInSight(sight),
    grant !== undefined && contains(sql`record_json`, grant),
  ];
  return conditions.filter((condition) => condition !== false);
}

const onTargets = ({ targets }: Listing): Condition[] =>
  targets
    ? [
        sql`(${sql.join(
          targets.map((hash) => contains(sql`search.targets`, targetWord(hash))),
          sql` or `,
        )})`,
      ]
    : [];

/** The names are among the words, so that other agents' requests do not use up a page's share of looking. */
function wordsToFind({ tool, server, agent, user, targets }: Listing, terms: string[]): Word[][] {
  const asked = terms.flatMap((term) =>
    wordsOf(term).map((text, at, all) => [{ text, prefix: at === all.length - 1 && term.endsWith(text) }]),
  );
  if (targets) asked.push(targets.map((hash) => ({ text: targetWord(hash), prefix: false })));
  const names = [tool, server, agent, user].flatMap((name = '') => wordsOf(searchable(name)));
  return asked.length === 0 ? [] : [...asked, ...names.map((text) => [{ text }])];
}

/** The index reads every entry of a word that it matches by its beginning, so it is spared the commonest. */
async function rarerOf(db: Db, terms: string[]): Promise<string[]> {
  if (terms.length < 2) return terms;
  const sample = await db.selectFrom('search').select('text').orderBy('seq', 'desc').limit(SAMPLE).execute();
  const rarer = terms.filter((term) => sample.filter(({ text }) => text.includes(term)).length < SAMPLE / 4);
  return rarer.flatMap(wordsOf).length > 0 ? rarer : terms;
}

async function rangeOf(db: Db, { since, until, before = Number.MAX_SAFE_INTEGER }: Listing) {
  async function outermost(time: number, side: '>=' | '<=') {
    const nearest = db
      .selectFrom('requests')
      .select('seq')
      .where('created_at', side, isoTime(time))
      .orderBy('created_at', side === '>=' ? 'asc' : 'desc')
      .limit(OUT_OF_ORDER_MAX);
    const { seq } = await db
      .selectFrom(nearest.as('nearest'))
      .select(({ fn }) =>
        (side === '>=' ? fn.min<number | null>('seq') : fn.max<number | null>('seq')).as('seq'),
      )
      .executeTakeFirstOrThrow();
    return seq;
  }
  return {
    from: since === undefined ? 0 : ((await outermost(since, '>=')) ?? before),
    before: until === undefined ? before : Math.min(before, ((await outermost(until, '<=')) ?? 0) + 1),
  };
}

/** Those that fit among `candidates`, which are at most `scanned`. */
async function among(
  db: Db,
  candidates: Candidates,
  scanned: number,
  all: Condition[],
  limit: number,
): Promise<Found> {
  // SQLite keeps the order of a cross join, and so stops at the first full page.
  const { rows } = await sql<Found['rows'][number]>`
    select requests.seq, summary, record_json
    from ${candidates} as candidates cross join requests left join search on search.seq = requests.seq
    where ${sql.join([sql`requests.seq = candidates.seq`, ...all], sql` and `)}
    order by candidates.seq desc limit ${limit + 1}`.execute(db);
  if (rows.length > limit) return { rows };
  const {
    rows: [last],
  } = await sql<{ count: number; seq: number }>`
    select count(*) as count, min(seq) as seq from ${candidates} as candidates`.execute(db);
  return { rows, edge: last?.count === scanned ? { before: last.seq } : undefined };
}

const allOf = (conditions: Condition[]): Condition => sql`(${sql.join(conditions, sql` and `)})`;

function textConditions(index: TextIndex, text: string, terms: string[]) {
  const stored = sql`coalesce(search.text, lower(tool || ' ' || server || ' ' || agent))`;
  const inText = allOf(terms.map((term) => contains(stored, term)));
  // A few characters would be in many ids by chance.
  const inId = /^[0-9a-f-]{6,}$/.test(text) ? contains(sql`id`, text) : sql`false`;
  const words = terms.filter((term) => wordsOf(term.charAt(0)).length > 0);
  const atStarts = allOf([
    sql`search.text is not null`,
    inText,
    ...words.map((term) => index.startsWord(term)),
  ]);
  const anywhere: Condition = sql`(${inText} or ${inId})`;
  return { anywhere, words: atStarts, inside: allOf([anywhere, sql`not ${atStarts}`]) };
}

const inPass = (pass: Pass, { rows, edge }: Found): Found => ({
  rows: rows.map((row) => ({ pass, ...row })),
  edge: edge && { pass, ...edge },
});

const joined = (first: Found, rest: Found): Found => ({
  rows: [...first.rows, ...rest.rows],
  edge: rest.edge,
});

async function newestSeq(db: Db): Promise<number> {
  const newest = db.selectFrom('requests').select('seq').orderBy('seq', 'desc').limit(1);
  return (await newest.executeTakeFirst())?.seq ?? 0;
}

type Range = Awaited<ReturnType<typeof rangeOf>>;

const newest = (table: string, lead: Condition, { from, before }: Range, scanned: number): Candidates => sql`(
  select seq from ${sql.table(table)} where ${lead} and seq >= ${from} and seq < ${before}
  order by seq desc limit ${scanned})`;

export async function findRows(db: Db, index: TextIndex, listing: Listing): Promise<Found> {
  const { limit, approver } = listing;
  if (listing.targets?.length === 0) return { rows: [] };
  const range = await rangeOf(db, listing);
  const equal = equalities(listing);
  const filters = [...equal, ...otherConditions(listing), ...onTargets(listing)];
  const leading = (within: Range, scanned: number) =>
    approver === undefined
      ? newest('requests', equal[0] ?? sql`true`, within, scanned)
      : newest('voters', sql`name = ${approver}`, within, scanned);

  /** The index is asked for `indexed`, and for the targets. */
  async function look(indexed: string[], ...conditions: Condition[]): Promise<Found> {
    const all = [...filters, ...conditions];
    const hasWords = wordsToFind(listing, indexed).length > 0;
    const scanned = hasWords ? READ_FIRST : SCANNED_MAX;
    const first = await among(db, leading(range, scanned), scanned, all, limit);
    if (!hasWords || first.edge === undefined) return first;
    const words = wordsToFind(listing, await rarerOf(db, indexed));
    const hits = index.matching(words, { from: range.from, before: first.edge.before, limit: SCANNED_MAX });
    return joined(first, await among(db, hits, SCANNED_MAX, all, limit - first.rows.length));
  }

  const { text, exact, terms } = textOf(listing);
  if (terms.length === 0) return look([]);
  if (exact) {
    const own = newest('requests', sql`${sql.ref(exact)} = ${text}`, range, SCANNED_MAX);
    // One that names no request may be an argument's value.
    const named = await among(db, own, SCANNED_MAX, filters, limit);
    if (named.rows.length > 0) return named;
  }
  if (terms.includes('')) return { rows: [] };

  const { anywhere, words, inside } = textConditions(index, text, terms);
  if (listing.pass === 'inside') return inPass('inside', await look([], inside));
  const takesTwoPasses =
    listing.before === undefined &&
    terms.flatMap(wordsOf).length > 0 &&
    Math.min(range.before, await newestSeq(db)) - range.from >= SCANNED_MAX;
  if (!takesTwoPasses && listing.pass === undefined) return look([], anywhere);

  const found = inPass('words', await look(terms, words));
  if (found.rows.length > limit || found.edge) return found;
  const whole = await rangeOf(db, { ...listing, before: undefined });
  const left = limit - found.rows.length;
  const rest = await among(db, leading(whole, READ_FIRST), READ_FIRST, [...filters, inside], left);
  return joined(found, inPass('inside', rest));
}
