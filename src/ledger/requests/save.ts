import { atTime } from '../../core/lifecycle.js';
import { type Payload, type RequestRecord, reversedBy } from '../../core/record.js';
import { Fault } from '../../core/result.js';
import type { NamedTarget } from '../../core/search-text.js';
import { cardState, concernsRun } from '../../core/schedule.js';
import { assertTransition } from '../../core/transitions.js';
import { setReturned } from '../authority/budgets.js';
import { journal } from '../history/journal.js';
import { announceChange } from '../history/outbox.js';
import { appendReceipt } from '../history/receipt-log.js';
import { writePayload } from './payloads.js';
import { loadRecord, writeRow } from './rows.js';
import { agentScope, type Store, type Tx } from '../database/store.js';
import { indexForSearch } from '../history/search-index.js';
import { tallyChange } from '../history/tallies.js';
import { indexTargets } from '../history/targets.js';

export type RequestRef = Pick<RequestRecord, 'id' | 'agent' | 'executor' | 'runId'>;

export interface Attachments {
  payload?: Payload;
  /** The call as it is stored already, to spare reading it back. */
  sent?: Payload['sent'];
  summary?: string;
  targets?: NamedTarget[];
  /** Its payload may be what kills the process, so it is not read for search or for a webhook's condition. */
  unread?: boolean;
  /** The index of its ending's receipt, if that is in the log already. */
  receipt?: number;
}

/**
 * The one way in which a request changes. State, journal, counts and, for each new ending, the signed receipt
 * go into the same transaction, so none can exist without the others. A change that leaves work to
 * do wakes the request's run once it has committed.
 */
export async function save(
  tx: Tx,
  before: RequestRecord | undefined,
  next: RequestRecord,
  { payload, sent, summary, targets, unread, receipt }: Attachments = {},
) {
  assertTransition(before, next);
  const after = { ...next };
  if (after.notice && after.notice.dueAt === null && after.notice.shown !== cardState(after)) {
    after.notice = { ...after.notice, dueAt: tx.now };
  }
  if (before?.claim && (before.executed === 'no') !== (after.executed === 'no')) {
    await setReturned(tx, after.id, after.executed === 'no');
  }
  // Before the receipt, whose lock holds up every other ending.
  if (payload) await writePayload(tx, after.id, payload);
  const ending = after.ending === before?.ending ? undefined : after.ending;
  if (ending) {
    after.receipt = receipt ?? (await appendReceipt(tx, after, ending));
    const { server, status, executed } = after;
    tx.activity.push({ type: 'ended', server, status, executed, durationMs: ending.at - after.createdAt });
  }
  await writeRow(tx, before, after, summary);
  await indexTargets(tx.db, before, after);
  await indexForSearch(tx.db, before, after, {
    payload: sent ? { ...payload, sent } : payload,
    summary,
    targets,
    unread,
  });
  await journal(tx, before, after);
  await announceChange(tx, before, after, unread);
  await tallyChange(tx, before, after);
  tx.changed.set(after.id, after);
  if (concernsRun(before, after)) tx.wakes.set(after.id, { record: after, isNew: !before });
  if (ending) await markReversed(tx, after);
  return after;
}

/** Carries the ending of an undo or a purge over to the request that it reverses. */
async function markReversed(tx: Tx, reversing: RequestRecord): Promise<void> {
  const id = reversedBy(reversing);
  const original = id === undefined ? undefined : await loadRecord(tx.db, id);
  if (!original?.reversal || reversing.status !== 'succeeded') return;
  const state = reversing.origin.type === 'undo' ? ('undone' as const) : ('purged' as const);
  await save(tx, original, { ...original, reversal: { ...original.reversal, state, purgeAt: null } });
}

/** Saves what the clock has done to a request, if anything. */
export async function catchUp(tx: Tx, record: RequestRecord): Promise<RequestRecord> {
  const current = atTime(record, tx.now);
  return current === record ? record : save(tx, record, current);
}

/** A transaction on one request, as it stands now that the lock is held. */
export const change = <T>(
  store: Store,
  ref: RequestRef,
  work: (tx: Tx, record: RequestRecord) => Promise<T>,
): Promise<T> =>
  store.write(
    agentScope(ref.agent),
    async (tx, record: RequestRecord | undefined) => {
      if (!record) throw new Fault('ledger', `Request ${ref.id} is not in the ledger.`);
      return work(tx, await catchUp(tx, record));
    },
    (db) => loadRecord(db, ref.id),
  );

/** The same, for a step of the request's own run, which reads what comes next and so needs no waking. */
export const changeInRun: typeof change = (store, ref, work) =>
  change(store, ref, async (tx, record) => {
    // The run's id rides on whatever the step saves, so it costs no write of its own.
    const value = await work(tx, ref.runId && !record.runId ? { ...record, runId: ref.runId } : record);
    tx.wakes.delete(ref.id);
    return value;
  });

/** For what a sender does: a step of the run for the gateway's calls, and news to the run for a caller's. */
export const changeAsSender: typeof change = (store, ref, work) =>
  (ref.executor === 'client' ? change : changeInRun)(store, ref, work);

/** Saves what the clock has done to a request, for its own run. */
export const applyClock = (store: Store, ref: RequestRef) =>
  changeInRun(store, ref, (_tx, record) => Promise.resolve(record));

/** A transaction for a pure change. Returning the record unchanged writes nothing. */
export const update = (
  store: Store,
  ref: RequestRef,
  next: (record: RequestRecord, now: number) => RequestRecord,
) =>
  change(store, ref, async (tx, record) => {
    const after = next(record, tx.now);
    return after === record ? record : save(tx, record, after);
  });
