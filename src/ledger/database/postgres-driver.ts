// Kysely's own driver waits for each answer and prepares nothing. This one pipelines: PostgreSQL still runs a
// connection's statements one by one, in order, but a transaction waits only for the answers that it reads.
import { CompiledQuery, type DatabaseConnection, type Driver, type QueryResult } from 'kysely';
import type pg from 'pg';
import type { Statement } from './statement.js';

const BEGIN: Statement = { ...CompiledQuery.raw('begin'), unanswered: true };
const COMMIT = CompiledQuery.raw('commit');
const ROLLBACK = CompiledQuery.raw('rollback');

class Connection implements DatabaseConnection {
  /** The open transaction, with its first failure: the later ones only say that there was one. */
  transaction: { failure?: unknown } | undefined;
  unusable = false;

  constructor(readonly client: pg.PoolClient) {}

  async executeQuery<Row>({ sql, parameters, name, unanswered }: Statement): Promise<QueryResult<Row>> {
    const { transaction } = this;
    // What is sent in one turn leaves in one packet.
    const { stream } = this.client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    const answer = this.client.query({ text: sql, values: [...parameters], name }).catch((error: unknown) => {
      throw transaction ? (transaction.failure ??= error) : error;
    });
    if (transaction && unanswered) {
      answer.catch(() => undefined);
      return { rows: [] };
    }
    const { rows = [], rowCount } = await answer;
    // After a failure, PostgreSQL takes `commit` for `rollback`, and reports no error.
    if (transaction?.failure) throw transaction.failure as Error;
    return { rows: rows as Row[], numAffectedRows: BigInt(rowCount ?? 0) };
  }

  streamQuery(): never {
    throw new Error('The ledger streams no query.');
  }
}

/** The pool's clients must be in pipeline mode. `settings` is run once on each. */
export function pipeliningDriver(
  pool: { connect(): Promise<pg.PoolClient>; end(): Promise<void> },
  settings: string,
): Driver {
  const connections = new WeakMap<pg.PoolClient, Connection>();
  return {
    init: () => Promise.resolve(),
    async acquireConnection() {
      const client = await pool.connect();
      const known = connections.get(client);
      if (known) return known;
      await client.query(settings).catch((error: unknown) => {
        client.release(true);
        throw error;
      });
      const connection = new Connection(client);
      connections.set(client, connection);
      return connection;
    },
    async beginTransaction(connection: Connection) {
      connection.transaction = {};
      await connection.executeQuery(BEGIN);
    },
    async commitTransaction(connection: Connection) {
      await connection.executeQuery(COMMIT);
      connection.transaction = undefined;
    },
    async rollbackTransaction(connection: Connection) {
      connection.transaction = undefined;
      // Closing the connection rolls back too, and this error would hide the cause.
      await connection.executeQuery(ROLLBACK).catch(() => (connection.unusable = true));
    },
    releaseConnection: ({ client, unusable }: Connection) => Promise.resolve(client.release(unusable)),
    destroy: () => pool.end(),
  };
}
