import type { Dialect as KyselyDialect, Kysely } from 'kysely';
import type { Change } from '../../core/views.js';
import type { Tables } from './tables.js';
import type { TextIndex } from './text-index.js';

/** The file of a SQLite ledger. */
export interface LedgerFile {
  path: string;
  /** What has been done to it, if it is not the file that was opened. */
  change(): string | undefined;
  /** What is wrong inside it. A file that is larger, or was sound and has had no other writer, is not read. */
  damage(bytesMax: number): string | undefined;
}

/** All that differs between SQLite and PostgreSQL. */
export interface Dialect {
  kysely: KyselyDialect;
  /** Names the database in messages, with no password. */
  place: string;
  file?: LedgerFile;
  /** Whether this error says that stored data is corrupt. */
  isDamage(error: unknown): boolean;
  /** Whether this error, from a commit, says for certain that nothing was committed. */
  isRefusal(error: unknown): boolean;
  /** Whether it gave up waiting for a lock, and so did nothing. */
  isLockTimeout?(error: unknown): boolean;
  /** For a transaction that may have to wait for another node's long one. */
  allowLongWaits?(tx: Kysely<Tables>): Promise<void>;
  /** False where other programs may keep tables in other schemas of the same database. */
  ownsDatabase: boolean;
  bytesType: string;
  /** Whether a column of text takes bytes too. */
  textHoldsBytes: boolean;
  serialKey: string;
  /** A kind of table that need not outlive a crash. */
  scratchTable: string;
  textIndex: TextIndex;
  appendOnly: (table: string, key: string) => string[];
  /** Held until the transaction ends. */
  lock(tx: Kysely<Tables>, name: string): Promise<unknown>;
  /** The same, but only the next statement waits for it. Absent where one writer holds everything. */
  lockAhead?: (tx: Kysely<Tables>, name: string, mode?: 'shared') => Promise<unknown>;
  /** Tells other nodes, when the transaction commits. */
  announce(tx: Kysely<Tables>, changes: Change[]): Promise<unknown>;
  /** Who else is using the ledger, in words for an operator, if anyone is. */
  otherUsers(db: Kysely<Tables>): Promise<string | undefined>;
  /** Hears other nodes. Returns the way to stop. */
  listen(onChange: (change: Change) => void, onMail: (recipient: string) => void): () => Promise<void>;
}
