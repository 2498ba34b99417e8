// Standing approvals as they are stored, and what they do to one request. Each is for one agent, so the lock of that
// agent puts all of its votes, claims and its revocation in order, on every node.
import { castVote, type EligibleApprovers } from '../../core/approvals.js';
import { isoTime } from '../../core/duration.js';
import type { Payload, Pending, RequestRecord } from '../../core/record.js';
import type { SignedIn, Vote } from '../../core/request.js';
import { standingIdsOf, standingMsOf, type StandingTerms, type StandingView } from '../../core/standing.js';
import { Allowance, loadSqlParsers, mentionsSql } from '../../expr/index.js';
import { conditionCovers, namesFit } from '../../policy/standing.js';
import type { Db, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';

export type StandingRow = Tables['standing'];

export const termsOf = (row: StandingRow): StandingTerms => ({
  agent: row.agent,
  user: row.user_name ?? undefined,
  server: row.server,
  tool: row.tool,
  if: row.condition ?? undefined,
  session: row.session_name ?? undefined,
});

function stateOf({ revoked_by, uses, used, expires_at }: StandingRow, now: number): StandingView['state'] {
  if (revoked_by !== null) return 'revoked';
  if (uses !== null && used >= uses) return 'used_up';
  return now >= expires_at ? 'expired' : 'active';
}

export const standingView = (row: StandingRow, now: number): StandingView => ({
  id: row.id,
  by: row.approver,
  ...termsOf(row),
  state: stateOf(row, now),
  uses: row.uses,
  used: row.used,
  created_at: isoTime(row.created_at),
  expires_at: isoTime(row.expires_at),
  revoked_by: row.revoked_by,
});

export const findStanding = (db: Db, id: string) =>
  db.selectFrom('standing').selectAll().where('id', '=', id).executeTakeFirst();

/** Those that have neither expired nor been revoked, oldest first. */
export const unexpiredStanding = (db: Db, now: number) =>
  db
    .selectFrom('standing')
    .selectAll()
    .where('expires_at', '>', now)
    .where('revoked_by', 'is', null)
    .orderBy('id');

export const voteOf = (row: StandingRow): Vote => ({
  by: row.approver,
  channel: row.channel,
  vote: 'approve',
  at: isoTime(row.created_at),
  standing: row.id,
  ...(row.signed_in_json !== null && { signed_in: JSON.parse(row.signed_in_json) as SignedIn }),
});

/** The unclaimed requests that carry its vote. */
export const holdersOf = (db: Db, id: string) =>
  db
    .selectFrom('standing_votes')
    .innerJoin('requests', 'requests.id', 'standing_votes.request_id')
    .select('record_json')
    .where('standing_id', '=', id)
    .where('status', 'in', ['received', 'pending', 'approved'])
    .execute();

/** A call that holds its vote keeps a use aside, so that one call too many waits for a person and is not lost. */
const hasUseLeft = async (db: Db, { id, uses, used }: StandingRow): Promise<boolean> =>
  uses === null || (used < uses && used + (await holdersOf(db, id)).length < uses);

/** Casts the votes of the standing approvals that cover this request. */
export async function castStanding(
  tx: Tx,
  pending: Pending,
  eligible: EligibleApprovers,
  loadPayload: () => Promise<Payload>,
): Promise<RequestRecord> {
  let record: RequestRecord = pending;
  let payload: Payload | undefined;
  // Past it no condition holds, so a person is asked.
  const allowance = new Allowance();
  for (const row of await unexpiredStanding(tx.db, tx.now).where('agent', '=', pending.agent).execute()) {
    const terms = termsOf(row);
    if (tx.now >= row.created_at + standingMsOf(pending) || !namesFit(terms, pending)) continue;
    const voted = castVote(record, voteOf(row), eligible, tx.now);
    if (!voted.ok) continue;
    if (mentionsSql(terms)) await loadSqlParsers();
    const stored = (payload ??= await loadPayload());
    if (!allowance.covers(() => conditionCovers(terms, pending, stored)) || !(await hasUseLeft(tx.db, row)))
      continue;
    record = voted.value;
    await tx.db.insertInto('standing_votes').values({ standing_id: row.id, request_id: record.id }).execute();
  }
  return record;
}

const ENDINGS = { revoked: 'was revoked', used_up: 'is used up', expired: 'has expired' };

/** The standing approvals among this request's votes that have ended, each with a sentence that says how. */
export async function endedStanding(tx: Tx, record: RequestRecord): Promise<{ id: string; why: string }[]> {
  const ended = [];
  for (const id of standingIdsOf(record)) {
    const row = await findStanding(tx.db, id);
    const state =
      row && tx.now < row.created_at + (record.verdict?.rule.standingMs ?? 0)
        ? stateOf(row, tx.now)
        : 'expired';
    if (state !== 'active')
      ended.push({
        id,
        why: `The standing approval ${id} ${ENDINGS[state]}, so this call needs a new approval`,
      });
  }
  return ended;
}

export const dropHold = (tx: Tx, id: string, { id: request }: RequestRecord) =>
  tx.db
    .deleteFrom('standing_votes')
    .where('standing_id', '=', id)
    .where('request_id', '=', request)
    .execute();

/** For the claim's transaction. */
export async function countUses(tx: Tx, record: RequestRecord): Promise<void> {
  for (const id of standingIdsOf(record)) {
    await tx.db
      .updateTable('standing')
      .set((row) => ({ used: row('used', '+', 1) }))
      .where('id', '=', id)
      .execute();
    await dropHold(tx, id, record);
  }
}

const LISTED_ENDED_MS = 86_400_000;

/** Newest first, with those that expired in the last day. */
export async function listStanding(db: Db, now: number): Promise<StandingView[]> {
  const rows = await db
    .selectFrom('standing')
    .selectAll()
    .where('expires_at', '>', now - LISTED_ENDED_MS)
    .orderBy('id', 'desc')
    .execute();
  return rows.map((row) => standingView(row, now));
}

/** For `retention`: a condition may quote arguments. */
export async function eraseConditions(db: Db, before: number): Promise<void> {
  await db
    .updateTable('standing')
    .set({ condition: '[erased]' })
    .where('expires_at', '<', before)
    .where('condition', '!=', '[erased]')
    .execute();
}
