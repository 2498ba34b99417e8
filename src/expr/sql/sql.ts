import { cached } from '../cache.js';
import { fail } from '../limits.js';
import type { Parser, Statement } from './statement.js';

export const SQL_CHARS_MAX = 100_000;
const TEXTS_CACHED = 16;
const STEPS_PER_CHAR = 30;
const STEPS_PER_TEXT = 5000;
/** Its parser can be slow on a short text too. */
const STEPS_PER_MYSQL_TEXT = 500_000;

const DIALECTS = {
  postgres: () => import('./postgres.js'),
  mysql: () => import('./mysql.js'),
  sqlite: () => import('./sqlite.js'),
};

export type Dialect = keyof typeof DIALECTS;

export interface Sql {
  reads_only: boolean;
  /** If it runs as one transaction, an error leaves nothing of it behind. */
  atomic: boolean;
  /** For the approver: `DELETE orders (no WHERE)`. */
  summary: string;
  statements: { verb: string; tables: string[]; has_where: boolean }[];
}

const unique = (names: string[]) => [...new Set(names)];

function lineOf({ verb, object, tables, hasWhere, calls, effects }: Statement): string {
  const notes = [
    ...(['update', 'delete'].includes(verb) && !hasWhere ? ['no WHERE'] : []),
    ...effects,
    ...unique(calls).map((name) => `calls ${name}`),
  ];
  const words = [verb.toUpperCase(), object?.toUpperCase(), unique(tables).join(', ')];
  return [...words, notes.length > 0 && `(${notes.join(', ')})`].filter(Boolean).join(' ');
}

function describe(parse: Parser, text: string): Sql | null {
  let statements;
  try {
    statements = parse(text);
  } catch {
    return null;
  }
  const [first] = statements;
  if (!first) return null;
  return {
    reads_only: statements.length === 1 && first.reads && first.calls.length + first.effects.length === 0,
    atomic: statements.every(({ atomic, calls }) => atomic && calls.length === 0),
    summary: unique(statements.map(lineOf)).join('; '),
    statements: statements.map(({ verb, tables, hasWhere }) => ({
      verb,
      tables: unique(tables),
      has_where: hasWhere,
    })),
  };
}

const readers = new Map<string, (text: string) => Sql | null>();

/** The parsers would slow every start, so whoever is about to need them loads them. */
export async function loadSqlParsers(dialects = Object.keys(DIALECTS) as Dialect[]): Promise<void> {
  for (const dialect of dialects.filter((each) => !readers.has(each))) {
    const parse = await (await DIALECTS[dialect]()).loadParser();
    readers.set(
      dialect,
      cached(TEXTS_CACHED, (text) => describe(parse, text)),
    );
  }
}

/** Whether any expression in these rules may call `sql`. */
export const mentionsSql = (rules: unknown): boolean => /sql(\s|\\[nrt])*\(/.test(JSON.stringify(rules));

/** Nothing for a text that is never parsed. */
export function stepsToRead(text: string | null, dialect: string): number {
  if (text === null || text.length > SQL_CHARS_MAX) return 0;
  return text.length * STEPS_PER_CHAR + (dialect === 'mysql' ? STEPS_PER_MYSQL_TEXT : STEPS_PER_TEXT);
}

/** What the text would do, or null if that cannot be told. */
export function readSql(text: string | null, dialect: string): Sql | null {
  if (!Object.hasOwn(DIALECTS, dialect)) fail(`the dialects of sql are ${Object.keys(DIALECTS).join(', ')}`);
  // A database stops reading at a NUL, and a parser may not.
  if (text === null || text.length > SQL_CHARS_MAX || text.includes('\0')) return null;
  return (readers.get(dialect) ?? fail('the SQL parser is not loaded'))(text);
}
