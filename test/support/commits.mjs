import { CompiledQuery, SqliteDriver } from 'kysely';
import pg from 'pg';

/**
 * Sends every commit of this process, on either database, through `how(commit, rowsOf)`. `commit` is the real one,
 * and `rowsOf` runs a query inside the transaction. Returns the way to stop.
 */
export function interceptCommits(how) {
  const { commitTransaction } = SqliteDriver.prototype;
  const { query } = pg.Client.prototype;
  SqliteDriver.prototype.commitTransaction = function (connection) {
    return how(
      () => commitTransaction.call(this, connection),
      async (text) => (await connection.executeQuery(CompiledQuery.raw(text))).rows,
    );
  };
  pg.Client.prototype.query = function (...values) {
    const send = () => query.apply(this, values);
    if (values[0]?.text !== 'commit') return send();
    return how(send, async (text) => (await query.call(this, text)).rows);
  };
  return () => {
    SqliteDriver.prototype.commitTransaction = commitTransaction;
    pg.Client.prototype.query = query;
  };
}
