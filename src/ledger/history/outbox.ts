// Webhook events on their way out. One is written in the transaction of what it tells of, and deleted once it is taken.
import { v7 as uuid } from 'uuid';
import type { WebhookConfig } from '../../config/notice-schema.js';
import type { RequestRecord } from '../../core/record.js';
import { backOff } from '../../core/schedule.js';
import { eventsOfChange, receiverOf, type WebhookEvent } from '../../core/webhooks.js';
import { Allowance, loadSqlParsers, mentionsSql } from '../../expr/index.js';
import { compileMatch, conditionHolds } from '../../policy/match.js';
import { storedScope } from '../../policy/standing.js';
import type { Db, Store, Tx } from '../database/store.js';
import { loadPayload } from '../requests/payloads.js';
import { note } from './journal.js';

const RETRY_MS_FIRST = 1000;
const RETRY_MS_MAX = 300_000;
const KEPT_MS = 3 * 86_400_000;

const subscribers = (tx: Tx, type: WebhookEvent) =>
  tx.webhooks.filter(({ events }) => events?.includes(type) ?? true);

async function enqueue(tx: Tx, webhook: WebhookConfig, type: WebhookEvent, data: object): Promise<void> {
  const receiver = receiverOf(webhook);
  const row = { id: `msg_${uuid()}`, receiver, type, data_json: JSON.stringify(data), failures: 0 };
  await tx.db
    .insertInto('outbox')
    .values({ ...row, created_at: tx.now, due_at: tx.now })
    .execute();
  tx.receivers.add(receiver);
}

export async function announce(tx: Tx, type: WebhookEvent, data: object): Promise<void> {
  for (const webhook of subscribers(tx, type)) await enqueue(tx, webhook, type, data);
}

/** A condition that cannot be evaluated sends: one notice too many is the smaller harm. */
async function concerns(
  tx: Tx,
  { match = {} }: WebhookConfig,
  record: RequestRecord,
  allowance: Allowance,
  unread: boolean,
): Promise<boolean> {
  if (!compileMatch(match)(record)) return false;
  if (match.if === undefined || unread) return true;
  if (mentionsSql(match)) await loadSqlParsers();
  const scope = storedScope(record, await loadPayload(tx.db, record.id));
  const holds = allowance.covers(() => conditionHolds(match.if, scope));
  return !holds.ok || holds.value;
}

export async function announceChange(
  tx: Tx,
  before: RequestRecord | undefined,
  after: RequestRecord,
  unread = false,
) {
  const allowance = new Allowance();
  for (const type of eventsOfChange(before, after)) {
    for (const webhook of subscribers(tx, type))
      if (await concerns(tx, webhook, after, allowance, unread)) await enqueue(tx, webhook, type, after);
  }
}

/** The receiver's event whose turn is next, due or not. */
export const nextEvent = (db: Db, receiver: string) =>
  db
    .selectFrom('outbox')
    .selectAll()
    .where('receiver', '=', receiver)
    .orderBy('due_at')
    .orderBy('seq')
    .limit(1)
    .executeTakeFirst();

export type OutboxEvent = NonNullable<Awaited<ReturnType<typeof nextEvent>>>;

export async function receiversDue(db: Db, by: number): Promise<string[]> {
  const rows = await db
    .selectFrom('outbox')
    .select('receiver')
    .distinct()
    .where('due_at', '<=', by)
    .execute();
  return rows.map(({ receiver }) => receiver);
}

/** Notes one attempt. After a failure, gives the number of events that were dropped for their age. */
export const recordAttempt = (store: Store, { seq, receiver, failures }: OutboxEvent, taken: boolean) =>
  store.write(`outbox:${receiver}`, async (tx): Promise<number> => {
    if (taken) {
      await tx.db.deleteFrom('outbox').where('seq', '=', seq).execute();
      return 0;
    }
    const due_at = tx.now + backOff(RETRY_MS_FIRST, failures, RETRY_MS_MAX);
    await tx.db
      .updateTable('outbox')
      .set({ due_at, failures: failures + 1 })
      .where('seq', '=', seq)
      .execute();
    const old = await tx.db
      .deleteFrom('outbox')
      .where('receiver', '=', receiver)
      .where('created_at', '<', tx.now - KEPT_MS)
      .returning('seq')
      .execute();
    if (old.length > 0) await note(tx, null, 'webhook.dropped', { receiver, events: old.length });
    return old.length;
  });
