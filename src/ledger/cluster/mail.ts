import { sql } from 'kysely';
import type { Db } from '../database/store.js';

export const MAIL_CHANNEL = 'countersign_mail';

/**
 * Leaves text for another node, and wakes it. PostgreSQL only. The text is in a row, since NOTIFY carries
 * 8,000 bytes and is open to every role that can connect.
 */
export async function postMail(db: Db, recipient: string, body: string): Promise<void> {
  await db
    .with('posted', (query) =>
      query.insertInto('mail').values({ recipient, body, posted_at: Date.now() }).returning('recipient'),
    )
    .selectFrom('posted')
    .select(sql`pg_notify(${MAIL_CHANNEL}, recipient)`.as('woken'))
    .execute();
}

/** Oldest first. Reading deletes, so nothing is delivered twice. */
export async function takeMail(db: Db, recipient: string): Promise<string[]> {
  const rows = await db
    .deleteFrom('mail')
    .where('recipient', '=', recipient)
    .returning(['id', 'body'])
    .execute();
  return rows.sort((a, b) => a.id - b.id).map(({ body }) => body);
}

/** What was left for nodes that have died. */
export async function discardMail(db: Db, postedBefore: number): Promise<void> {
  await db.deleteFrom('mail').where('posted_at', '<', postedBefore).execute();
}
