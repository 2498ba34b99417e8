import type { Compilable, CompiledQuery } from 'kysely';
import type { Db } from './store.js';

class Slot {
  constructor(readonly name: string) {}
}

const slots = new Proxy({}, { get: (_target, name: string) => new Slot(name) });

/**
 * A query on every call's path, built and compiled once for each database: that costs more than running it.
 * `build` gets placeholders, so it may pass its values on but must not look at them.
 */
export function statement<Values extends object, Row>(build: (db: Db, values: Values) => Compilable<Row>) {
  const compiled = new WeakMap<object, CompiledQuery<Row>>();
  return async (db: Db, values: Values): Promise<Row[]> => {
    const { adapter } = db.getExecutor();
    let query = compiled.get(adapter);
    if (!query) compiled.set(adapter, (query = build(db, slots as Values).compile()));
    const parameters = query.parameters.map((value) =>
      value instanceof Slot ? values[value.name as keyof Values] : value,
    );
    return (await db.executeQuery<Row>({ ...query, parameters })).rows;
  };
}

/** The same named columns, each taken from `values`. */
export const pick = <T extends object, Key extends keyof T>(values: T, keys: readonly Key[]): Pick<T, Key> =>
  Object.fromEntries(keys.map((key) => [key, values[key]])) as Pick<T, Key>;
