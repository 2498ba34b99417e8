import type { Compilable, CompiledQuery, DatabaseConnection } from 'kysely';
import type { Db } from './store.js';

class Slot {
  constructor(readonly name: string) {}
}

const slots = new Proxy({}, { get: (_target, name: string) => new Slot(name) });

/** What PostgreSQL's driver makes use of. */
export interface Statement<Row = unknown> extends CompiledQuery<Row> {
  /** It is prepared under this name, once on each connection. */
  name?: string;
  /** Nobody reads its answer, so a transaction need not wait for it. Its failure fails what follows. */
  unanswered?: boolean;
}

let statements = 0;
const connections = new WeakMap<Db, DatabaseConnection>();

/** Lets statements go straight to a transaction's connection. Kysely would send one only when the last is answered. */
export async function withConnection<T>(transaction: Db, work: () => Promise<T>): Promise<T> {
  const executor = transaction.getExecutor();
  connections.set(transaction, await executor.provideConnection((connection) => Promise.resolve(connection)));
  try {
    return await work();
  } finally {
    connections.delete(transaction);
  }
}

type Build<Values, Row> = (db: Db, values: Values) => Compilable<Row>;

function compiledOnce<Values extends object, Row>(build: Build<Values, Row>, unanswered: boolean) {
  const name = `countersign_${++statements}`;
  const compiled = new WeakMap<object, CompiledQuery<Row>>();
  return async (db: Db, values: Values): Promise<Row[]> => {
    const { adapter } = db.getExecutor();
    let query = compiled.get(adapter);
    if (!query) compiled.set(adapter, (query = build(db, slots as Values).compile()));
    const parameters = query.parameters.map((value) =>
      value instanceof Slot ? values[value.name as keyof Values] : value,
    );
    const filled: Statement<Row> = { ...query, parameters, name, unanswered };
    return (await (connections.get(db) ?? db).executeQuery<Row>(filled)).rows;
  };
}

/**
 * A query on every call's path, built and compiled once for each database: that costs more than running it.
 * `build` gets placeholders, so it may pass its values on but must not look at them. It should name its columns,
 * since PostgreSQL refuses a prepared `select *` once a migration has added one.
 */
export const statement = <Values extends object, Row>(build: Build<Values, Row>) =>
  compiledOnce(build, false);

/** The same for a write that returns nothing. On PostgreSQL it costs a transaction no round trip. */
export const command = <Values extends object>(
  build: Build<Values, unknown>,
): ((db: Db, values: Values) => Promise<unknown>) => compiledOnce(build, true);

/** The same named columns, each taken from `values`. */
export const pick = <T extends object, Key extends keyof T>(values: T, keys: readonly Key[]): Pick<T, Key> =>
  Object.fromEntries(keys.map((key) => [key, values[key]])) as Pick<T, Key>;
