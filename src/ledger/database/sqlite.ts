import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import {
  CompiledQuery,
  type DatabaseConnection,
  sql,
  SqliteDialect,
  type SqliteDialectConfig,
  SqliteDriver,
} from 'kysely';
import type { Dialect } from './dialect.js';
import { isSqliteDamage, watchFile } from './sqlite-file.js';
import type { Db } from './store.js';
import { SQLITE_TEXT_INDEX } from './text-index.js';

const BUSY_MS_MAX = 2000;
const STATEMENTS_MAX = 500;

interface Transaction {
  begun: boolean;
}

/** Takes the write lock at the start, so that what a transaction reads is still true when it writes. */
class ImmediateDriver extends SqliteDriver {
  constructor(
    config: SqliteDialectConfig,
    private readonly transaction: Transaction,
    private readonly afterCommit: () => void,
  ) {
    super(config);
  }

  override async commitTransaction(connection: DatabaseConnection): Promise<void> {
    await super.commitTransaction(connection);
    this.transaction.begun = false;
    this.afterCommit();
  }

  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    this.transaction.begun = false;
    // On a full disk SQLite has rolled back already, and its complaint about that would hide the cause.
    await super.rollbackTransaction(connection).catch((error: unknown) => {
      if ((error as { code?: unknown }).code !== 'SQLITE_ERROR') throw error;
    });
  }

  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw('begin immediate'));
    this.transaction.begun = true;
  }
}

function open(file: string, transaction: Transaction) {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // SQLite gives its side files the mode of this one.
  closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file, { timeout: BUSY_MS_MAX });
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  database.pragma('secure_delete = ON');
  const statements = new Map<string, Database.Statement>();
  return {
    close: () => database.close(),
    prepare(text: string) {
      // After some errors SQLite rolls back unasked, and would commit each further statement on its own.
      if (transaction.begun && !database.inTransaction)
        throw new Error('SQLite has rolled the transaction back.');
      if (statements.size >= STATEMENTS_MAX) statements.clear();
      const statement = statements.get(text) ?? database.prepare(text);
      statements.set(text, statement);
      return statement;
    },
  };
}

/** Each open connection holds a shared lock on the file, so only one that is alone gets the exclusive one. */
async function otherUsers(db: Db): Promise<string | undefined> {
  await sql`pragma locking_mode = exclusive`.execute(db);
  try {
    await db.transaction().execute(() => Promise.resolve());
    return undefined;
  } catch (error) {
    if ((error as { code?: unknown }).code !== 'SQLITE_BUSY') throw error;
    return 'or another program has the file open';
  } finally {
    await sql`pragma locking_mode = normal`.execute(db);
  }
}

export function sqliteDialect(file: string): Dialect {
  const transaction = { begun: false };
  const config = { database: () => Promise.resolve(open(file, transaction)) };
  const kysely = new SqliteDialect(config);
  const watched = watchFile(file);
  kysely.createDriver = () => new ImmediateDriver(config, transaction, () => watched.noteOwnWrite());
  const refusal = (table: string) => `begin select raise(abort, '${table} is append-only'); end`;
  return {
    kysely,
    place: file,
    file: watched,
    isDamage: isSqliteDamage,
    isRefusal: (error) => (error as { code?: unknown }).code === 'SQLITE_FULL',
    ownsDatabase: true,
    bytesType: 'blob',
    textHoldsBytes: true,
    serialKey: 'integer primary key',
    scratchTable: 'table',
    textIndex: SQLITE_TEXT_INDEX,
    appendOnly: (table, key) => [
      `create trigger ${table}_no_update before update on ${table} ${refusal(table)}`,
      `create trigger ${table}_no_delete before delete on ${table} ${refusal(table)}`,
      // INSERT OR REPLACE deletes without firing the delete trigger.
      `create trigger ${table}_no_replace before insert on ${table}
        when exists (select 1 from ${table} where ${key} = new.${key}) ${refusal(table)}`,
    ],
    // One writer at a time: the transaction is the lock.
    lock: () => Promise.resolve(),
    announce: () => Promise.resolve(),
    otherUsers,
    listen: () => () => Promise.resolve(),
  };
}
