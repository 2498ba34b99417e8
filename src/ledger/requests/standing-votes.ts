// Giving and revoking a standing approval, and what each does to the requests that are waiting.
import { v7 as uuid } from 'uuid';
import { castVote, type EligibleApprovers } from '../../core/approvals.js';
import { bindingOf } from '../../core/binding.js';
import { isoTime } from '../../core/duration.js';
import { stringifyJson } from '../../core/json.js';
import { atTime, stop } from '../../core/lifecycle.js';
import type { Payload, Pending, RequestRecord } from '../../core/record.js';
import type { SignedIn } from '../../core/request.js';
import {
  type NewStanding,
  standingIdsOf,
  standingMsOf,
  type StandingTerms,
  type StandingView,
  type WaitingCall,
} from '../../core/standing.js';
import { shorten } from '../../core/text.js';
import { troubleOnTarget } from '../../core/verdicts.js';
import { loadSqlParsers, mentionsSql } from '../../expr/index.js';
import { createRedactor } from '../../policy/redact.js';
import { conditionCovers, namesFit } from '../../policy/standing.js';
import {
  castStanding,
  dropHold,
  endedStanding,
  findStanding,
  holdersOf,
  type StandingRow,
  standingView,
  voteOf,
} from '../authority/standing.js';
import { agentScope, type Db, type Store, type Tx } from '../database/store.js';
import { note } from '../history/journal.js';
import { othersOnTargets } from '../history/targets.js';
import { loadPayload } from './payloads.js';
import { recordOf } from './rows.js';
import { catchUp, save } from './save.js';

const SUMMARY_CHARS_MAX = 300;

export interface Maker {
  by: string;
  channel: StandingRow['channel'];
  signedIn?: SignedIn;
  credential: string;
}

interface Order extends StandingTerms {
  expiresMs: number;
  uses?: number;
  /** The request that gets its vote before any other. */
  first?: string;
}

function rowOf(order: Order, maker: Maker, now: number): StandingRow {
  const id = uuid();
  return {
    id,
    agent: order.agent,
    user_name: order.user ?? null,
    server: order.server,
    tool: order.tool,
    condition: order.if ?? null,
    session_name: order.session ?? null,
    approver: maker.by,
    channel: maker.channel,
    signed_in_json: maker.signedIn ? JSON.stringify(maker.signedIn) : null,
    bound_to: bindingOf(id, maker.credential),
    created_at: now,
    expires_at: now + order.expiresMs,
    uses: order.uses ?? null,
    used: 0,
    revoked_by: null,
  };
}

/** Oldest first. A target may have been rejected, or become unknown, while they waited. */
async function waitingUnder(db: Db, terms: StandingTerms, now: number) {
  const rows = await db
    .selectFrom('requests')
    .select(['record_json', 'summary'])
    .where('status', '=', 'pending')
    .where('agent', '=', terms.agent)
    .orderBy('seq')
    .execute();
  const waiting: { record: Pending; summary: string | null }[] = [];
  for (const row of rows) {
    const record = recordOf(row);
    if (record.status !== 'pending' || standingMsOf(record) === 0 || !namesFit(terms, record)) continue;
    if (!(await troubleOnTarget(record, { onTargets: (status) => othersOnTargets(db, record, status) }, now)))
      waiting.push({ record, summary: row.summary });
  }
  return waiting;
}

/** Calls of one tool that has no summary differ only in their arguments. */
function spelledOut({ tool, redact }: RequestRecord, { sent: { args } = { args: {} } }: Payload): string {
  return shorten(`${tool} ${stringifyJson(createRedactor(args, redact)(args))}`, SUMMARY_CHARS_MAX);
}

/** The waiting calls on which these terms would cast this approver's vote. Nothing is written. */
export async function previewStanding(
  db: Db,
  terms: StandingTerms,
  maker: Maker,
  eligible: EligibleApprovers,
) {
  const now = Date.now();
  const vote = voteOf(rowOf({ ...terms, expiresMs: 0 }, maker, now));
  if (mentionsSql(terms)) await loadSqlParsers();
  const calls: WaitingCall[] = [];
  for (const { record, summary } of await waitingUnder(db, terms, now)) {
    if (!castVote(atTime(record, now), vote, eligible, now).ok) continue;
    const payload = await loadPayload(db, record.id);
    if (conditionCovers(terms, record, payload))
      calls.push({ id: record.id, hash: record.hash, summary: summary ?? spelledOut(record, payload) });
  }
  return calls;
}

export const giveStanding = (store: Store, order: Order, maker: Maker, eligible: EligibleApprovers) =>
  store.write(agentScope(order.agent), async (tx): Promise<NewStanding> => {
    const row = rowOf(order, maker, tx.now);
    const { id, agent, server, tool, uses } = row;
    await tx.db.insertInto('standing').values(row).execute();
    const expires_at = isoTime(row.expires_at);
    await note(tx, null, 'standing.given', { id, by: maker.by, agent, server, tool, uses, expires_at });

    const waiting = (await waitingUnder(tx.db, order, tx.now)).map(({ record }) => record);
    const voted_on = [];
    for (const found of waiting.sort((a, b) => Number(b.id === order.first) - Number(a.id === order.first))) {
      const record = await withoutEndedStanding(tx, await catchUp(tx, found));
      if (record.status !== 'pending') continue;
      const after = await castStanding(tx, record, eligible, () => loadPayload(tx.db, record.id));
      if (after !== record) await save(tx, record, after);
      if (standingIdsOf(after).includes(id)) voted_on.push(after.id);
    }
    return { ...standingView(row, tx.now), voted_on };
  });

/** A pending request loses the votes of standing approvals that have ended, and an approved one ends with them. */
export async function withoutEndedStanding(tx: Tx, record: RequestRecord): Promise<RequestRecord> {
  if (record.status !== 'pending' && record.status !== 'approved') return record;
  const ended = await endedStanding(tx, record);
  if (!ended[0]) return record;
  for (const { id } of ended) await dropHold(tx, id, record);
  if (record.status === 'approved') return save(tx, record, stop(record, 'stale', ended[0].why, tx.now));
  for (const { id } of ended) await note(tx, record.id, 'approval.lapsed', { standing: id });
  const votes = record.votes.filter(({ standing }) => !ended.some(({ id }) => id === standing));
  return save(tx, record, { ...record, votes });
}

export const revokeStanding = (store: Store, found: StandingRow, by: string, why?: string) =>
  store.write(agentScope(found.agent), async (tx): Promise<StandingView> => {
    const row = (await findStanding(tx.db, found.id)) ?? found;
    if (standingView(row, tx.now).state !== 'active') return standingView(row, tx.now);
    await tx.db.updateTable('standing').set({ revoked_by: by }).where('id', '=', row.id).execute();
    await note(tx, null, 'standing.revoked', { id: row.id, by, why });
    for (const holder of await holdersOf(tx.db, row.id))
      await withoutEndedStanding(tx, await catchUp(tx, recordOf(holder)));
    return standingView({ ...row, revoked_by: by }, tx.now);
  });
