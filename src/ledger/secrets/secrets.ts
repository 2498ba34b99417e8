import { randomUUID } from 'node:crypto';
import type { Store, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { decrypt, encrypt, type KeyPlace, openSecretsKey } from './key.js';

export interface Stored<T> {
  name: string;
  /** Undefined if it was encrypted with another key, or has been tampered with. */
  value: T | undefined;
  /** New with each write. */
  version: string;
}

export type Secrets = ReturnType<typeof createSecrets>;

/** Values that the ledger holds only encrypted. Their names are not secret. */
export function createSecrets(store: Store, place: KeyPlace) {
  let opened: Buffer | undefined;
  const key = () => (opened ??= openSecretsKey(place));

  function of<T>(kind: string) {
    const fullName = (name: string) => `${kind} ${name}`;
    const write = <R>(name: string, work: (tx: Tx) => Promise<R>) =>
      store.write(`secret:${fullName(name)}`, work);
    const row = (name: string, value: T) => ({
      encrypted: encrypt(key(), fullName(name), JSON.stringify(value)),
      version: randomUUID(),
      locked_until: 0,
    });
    const rows = () => store.db.selectFrom('secrets').selectAll().where('kind', '=', kind);
    const changing = ({ db }: Tx, { name, version }: Stored<T>) =>
      db.updateTable('secrets').where((is) => is.and({ kind, name, version }));

    function read({ name, encrypted, version, expires_at }: Tables['secrets']): Stored<T>[] {
      if (expires_at !== null && expires_at <= Date.now()) return [];
      const text = decrypt(key(), fullName(name), encrypted);
      return [{ name, version, value: text === undefined ? undefined : (JSON.parse(text) as T) }];
    }

    return {
      get: async (name: string): Promise<Stored<T> | undefined> =>
        (await rows().where('name', '=', name).execute()).flatMap(read)[0],
      all: async () => (await rows().orderBy('name').execute()).flatMap(read),
      async put(name: string, value: T, keepMs?: number): Promise<void> {
        const fields = { ...row(name, value), expires_at: keepMs === undefined ? null : Date.now() + keepMs };
        await write(name, ({ db }) =>
          db
            .insertInto('secrets')
            .values({ kind, name, ...fields })
            .onConflict((conflict) => conflict.columns(['kind', 'name']).doUpdateSet(fields))
            .execute(),
        );
        if (keepMs === undefined) return;
        await store.write('secrets', ({ db, now }) =>
          db.deleteFrom('secrets').where('expires_at', '<=', now).execute(),
        );
      },
      /** Removes it. Of several who ask at once, one gets it. */
      take: (name: string): Promise<Stored<T> | undefined> =>
        write(name, async ({ db }) => {
          const taking = db.deleteFrom('secrets').where((is) => is.and({ kind, name }));
          return (await taking.returningAll().execute()).flatMap(read)[0];
        }),
      /** Takes the sole right, on all nodes and for `forMs`, to replace this very version. */
      lock: (stored: Stored<T>, forMs: number): Promise<boolean> =>
        write(stored.name, async (tx) => {
          const { numUpdatedRows } = await changing(tx, stored)
            .where('locked_until', '<', tx.now)
            .set({ locked_until: tx.now + forMs })
            .executeTakeFirst();
          return numUpdatedRows > 0;
        }),
      /** Ends the lock. It changes nothing that was removed or written again meanwhile. */
      async replace(stored: Stored<T>, value: T): Promise<void> {
        await write(stored.name, (tx) => changing(tx, stored).set(row(stored.name, value)).execute());
      },
    };
  }

  return { of, assertKey: (): void => void key() };
}
