import type { Db, Store } from '../database/store.js';

/** Something that every node must know of a sign-in until it expires. Only the hash of its secret is kept. */
export interface SignInKey {
  purpose: 'dashboard' | 'terminal' | 'code' | 'signed_out';
  tokenSha256: string;
}

export const keepSignIn = (store: Store, key: SignInKey, data: object, expiresAt: number): Promise<void> =>
  store.write('sign-ins', async ({ db, now }) => {
    await db.deleteFrom('sign_ins').where('expires_at', '<=', now).execute();
    await db
      .insertInto('sign_ins')
      .values({
        token_sha256: key.tokenSha256,
        purpose: key.purpose,
        data_json: JSON.stringify(data),
        expires_at: expiresAt,
      })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  });

export async function findSignIn(db: Db, key: SignInKey, now: number): Promise<unknown> {
  const row = await db
    .selectFrom('sign_ins')
    .select('data_json')
    .where('token_sha256', '=', key.tokenSha256)
    .where('purpose', '=', key.purpose)
    .where('expires_at', '>', now)
    .executeTakeFirst();
  return row && JSON.parse(row.data_json);
}

/** Removes it, and gives what it held to exactly one caller. */
export const takeSignIn = (store: Store, key: SignInKey): Promise<unknown> =>
  store.write('sign-ins', async ({ db, now }) => {
    const data = await findSignIn(db, key, now);
    await db
      .deleteFrom('sign_ins')
      .where('token_sha256', '=', key.tokenSha256)
      .where('purpose', '=', key.purpose)
      .execute();
    return data;
  });
