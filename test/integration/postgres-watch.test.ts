import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Kysely, sql } from 'kysely';
import { postgresDialect } from '../../src/ledger/database/postgres.js';
import { postgresBin, startPostgres } from '../support/gateway.js';

(postgresBin ? describe : describe.skip)('the watch on PostgreSQL (needs PostgreSQL)', () => {
  let postgres, db, stopListening;
  beforeAll(async () => {
    postgres = await startPostgres();
    const dialect = postgresDialect(await postgres.createDatabase());
    db = new Kysely({ dialect: dialect.kysely });
    stopListening = dialect.listen(
      () => {},
      () => {},
    );
  });
  afterAll(async () => {
    await stopListening?.();
    await db?.destroy();
    await postgres?.stop();
  });

  test('leaves a transaction alone while it works on something else', async () => {
    const { rows } = await db.transaction().execute(async (tx) => {
      await sql`set local idle_in_transaction_session_timeout = 0`.execute(tx);
      // Longer than a connection may go without an answer that it waits for.
      await sleep(3500);
      return sql`select 1 as one`.execute(tx);
    });
    expect(rows).toEqual([{ one: 1 }]);
  });
});
