// The text index over the `search` table: FTS5 in SQLite, and GIN in PostgreSQL. Both read words alike.
import { type RawBuilder, sql } from 'kysely';

/** Letters, digits and characters beyond ASCII only, so it needs no escaping. */
export interface Word {
  text: string;
  /** It may be the start of a longer word. */
  prefix?: boolean;
}

export interface TextIndex {
  create: string[];
  /** The `seq` of rows in that range that have some word of every group, newest first. */
  matching(
    groups: Word[][],
    range: { from: number; before: number; limit: number },
  ): RawBuilder<{ seq: number }>;
  /** Whether a word of `search.text` starts with this text, which may run on into later words. It uses no index. */
  startsWord(text: string): RawBuilder<boolean>;
}

/** What ends a word, as a class of both a glob and a regular expression. */
const BETWEEN_WORDS = '[ -/:-@[-`{-~]';

const queryOf = (groups: Word[][], and: string, or: string, write: (word: Word) => string): string =>
  groups.map((group) => `(${group.map(write).join(or)})`).join(and);

export const SQLITE_TEXT_INDEX: TextIndex = {
  create: [
    `create virtual table search_words using fts5(
      text, targets, content = search, content_rowid = seq, tokenize = ascii, detail = none, columnsize = 0)`,
    // Without it, an erased word would stay in the file.
    "insert into search_words (search_words, rank) values ('secure-delete', 1)",
    `create trigger search_insert after insert on search begin
      insert into search_words (rowid, text, targets) values (new.seq, new.text, new.targets); end`,
    `create trigger search_delete after delete on search begin
      insert into search_words (search_words, rowid, text, targets) values ('delete', old.seq, old.text, old.targets); end`,
  ],
  // The driver binds numbers as floats, and FTS5 seeks only to an integer.
  matching: (groups, { from, before, limit }) => sql`(
    select rowid as seq from search_words
    where search_words match ${queryOf(groups, ' AND ', ' OR ', ({ text, prefix }) => `"${text}"${prefix ? '*' : ''}`)}
      and rowid >= cast(${from} as integer) and rowid < cast(${before} as integer)
    order by rowid desc limit ${limit})`,
  startsWord: (text) => sql`' ' || search.text glob ${`*${BETWEEN_WORDS}${text.replace(/[*?[]/g, '[$&]')}*`}`,
};

// PostgreSQL's own parser would keep a path or an address as one word.
const WORDS = String.raw`array_to_tsvector(array_remove(
  regexp_split_to_array(text || ' ' || targets, E'[\\x20-\\x2f\\x3a-\\x60\\x7b-\\x7e]+'), ''))`;

export const POSTGRES_TEXT_INDEX: TextIndex = {
  create: [`create index search_words on search using gin ((${WORDS})) with (gin_pending_list_limit = 256)`],
  // With a plain `seq`, the planner would walk the whole table backwards in search of a rare word.
  matching: (groups, { from, before, limit }) => sql`(
    select seq from search
    where ${sql.raw(WORDS)} @@ ${queryOf(groups, ' & ', ' | ', ({ text, prefix }) => `'${text}'${prefix ? ':*' : ''}`)}::tsquery
      and seq + 0 >= ${from} and seq + 0 < ${before}
    order by seq + 0 desc limit ${limit})`,
  startsWord: (text) =>
    sql`(' ' || search.text) ~ ${BETWEEN_WORDS + text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')}`,
};
