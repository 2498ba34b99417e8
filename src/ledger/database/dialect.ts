import type { Dialect as KyselyDialect, Kysely } from 'kysely';
import type { Change } from '../../core/views.js';
import type { Tables } from './tables.js';

/** All that differs between SQLite and PostgreSQL. */
export interface Dialect {
  kysely: KyselyDialect;
  /** Names the database in messages, with no password. */
  place: string;
  /** False where other programs may keep tables in other schemas of the same database. */
  ownsDatabase: boolean;
  serialKey: string;
  /** A kind of table that need not outlive a crash. */
  scratchTable: string;
  appendOnly: (table: string, key: string) => string[];
  /** Held until the transaction ends. */
  lock(tx: Kysely<Tables>, name: string, mode?: 'shared'): Promise<void>;
  /** Tells other nodes, when the transaction commits. */
  announce(tx: Kysely<Tables>, changes: Change[]): Promise<void>;
  /** Hears other nodes. Returns the way to stop. */
  listen(onChange: (change: Change) => void, onMail: (recipient: string) => void): () => Promise<void>;
}
