// The backup and restore commands of docs/guides/operations.md. `ledger` is a SQLite file or a PostgreSQL URL.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { postgresBin, query } from './postgres.mjs';

const isPostgres = (ledger) => /^postgres/.test(ledger);
const run = (program, args) => promisify(execFile)(join(postgresBin, program), args);

/** Safe while the ledger is in use. Returns the copy, a new file in `folder`. */
export async function copyLedger(ledger, folder) {
  const copy = join(folder, `backup-${randomUUID()}`);
  if (isPostgres(ledger)) {
    await run('pg_dump', ['--format=custom', '--no-sync', `--file=${copy}`, ledger]);
    return copy;
  }
  const { default: Database } = await import('better-sqlite3');
  const database = new Database(ledger, { timeout: 30_000 });
  try {
    database.prepare('vacuum into ?').run(copy);
  } finally {
    database.close();
  }
  return copy;
}

/** Leaves a file of 0 bytes, or a database with no tables. */
export async function emptyLedger(ledger) {
  if (isPostgres(ledger))
    return void (await query(ledger, 'drop schema public cascade; create schema public'));
  for (const suffix of ['-wal', '-shm']) rmSync(ledger + suffix, { force: true });
  writeFileSync(ledger, '');
}

export async function putLedgerBack(ledger, copy) {
  if (isPostgres(ledger))
    return void (await run('pg_restore', [
      '--clean',
      '--if-exists',
      '--single-transaction',
      `--dbname=${ledger}`,
      copy,
    ]));
  for (const suffix of ['', '-wal', '-shm']) rmSync(ledger + suffix, { force: true });
  copyFileSync(copy, ledger);
}
