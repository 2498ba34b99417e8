import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import { isoTime } from '../../core/duration.js';
import { hashJson } from '../../core/hash.js';
import { isUnclaimed } from '../../core/lifecycle.js';
import type { RequestRecord } from '../../core/record.js';
import { type Fork, forkPredicate, recovered } from '../../core/recovery.js';
import { isOpen, STATUSES } from '../../core/request.js';
import { writePause } from '../authority/pause.js';
import { unexpiredStanding } from '../authority/standing.js';
import { writeMeta } from '../database/migrations.js';
import { agentScope, PAUSE_LOCK, type Db, type Store, type Tx } from '../database/store.js';
import { note } from '../history/journal.js';
import { appendStatement, originOf } from '../history/receipt-log.js';
import { recordOf } from '../requests/rows.js';
import { save, update } from '../requests/save.js';
import { abandonedCheckpoints, type Evidence, findLosses, type Loss } from './losses.js';
import { type Position, positionOf } from './position.js';
import { writeWitness } from './witness-file.js';

/** What `recover` would do. */
export interface RecoveryPlan {
  now: Position;
  losses: Loss[];
  missing: Fork['missing'];
  open: RequestRecord[];
  /** Requests whose `afterwards` call is still to come. It may have been made, or they may have been undone. */
  purges: RequestRecord[];
  /** Unused permits, which may have been spent. */
  permits: number;
  /** Standing approvals, which may have been used up or revoked. */
  standing: number;
  /** Who made a pause that the ledger has forgotten. */
  pausedBy: string | null;
}

async function unfinishedIn(db: Db): Promise<Pick<RecoveryPlan, 'open' | 'purges'>> {
  const requests = db.selectFrom('requests').select('record_json').orderBy('seq');
  const open = await requests.where('status', 'in', STATUSES.filter(isOpen)).execute();
  const due = await requests.where('due_at', 'is not', null).execute();
  return {
    open: open.map(recordOf),
    purges: due.map(recordOf).filter(({ reversal }) => typeof reversal?.purgeAt === 'number'),
  };
}

/** A result may have been collected since the backup, or overtaken, so none may pass for a fresh one. */
async function forgetUncollected(store: Store): Promise<void> {
  const remembered = store.db
    .selectFrom('requests')
    .select('record_json')
    .where('remembered_identity', 'is not', null);
  for (const found of (await remembered.execute()).map(recordOf).filter(({ uncollected }) => uncollected))
    await update(store, found, (record) => ({ ...record, uncollected: false }));
}

export async function planRecovery({ db, signing }: Store, evidence: Evidence): Promise<RecoveryPlan> {
  const { now, losses } = await findLosses(db, signing.origin, evidence);
  const witnessed = losses
    .flatMap((loss) => (loss.type === 'witness' || loss.type === 'other_ledger' ? [loss] : []))
    .sort((a, b) => a.until.localeCompare(b.until))
    .at(-1);
  const permits = await db
    .selectFrom('permits')
    .select('id')
    .where('used_by', 'is', null)
    .where('expires_at', '>', Date.now())
    .execute();
  // A checkpoint may lag by any time, so only a witness can say when the lost history ended.
  const exact =
    witnessed && losses.every((loss) => !('seen' in loss) || loss.seen.size <= witnessed.seen.size);
  return {
    now,
    losses,
    missing: { from: now.event?.at ?? null, to: exact ? witnessed.until : isoTime(Date.now()) },
    ...(await unfinishedIn(db)),
    permits: permits.length,
    standing: (await unexpiredStanding(db, Date.now()).execute()).length,
    pausedBy: now.paused_by === null ? (witnessed?.seen.paused_by ?? null) : null,
  };
}

function longestLost({ losses }: RecoveryPlan, origin: string): Fork['lost'] {
  const logs = losses.flatMap((loss) => {
    if (loss.type === 'unreadable_witness') return [];
    const log = loss.type === 'checkpoint' ? origin : originOf(loss.seen.ledger);
    return [{ log, size: loss.seen.size, root: loss.seen.root }];
  });
  return logs.sort((a, b) => b.size - a.size)[0] ?? null;
}

async function recordFork(tx: Tx, fork: Fork, losses: Loss[]): Promise<number> {
  const at = isoTime(tx.now);
  const abandoned = losses.filter(({ type }) => type === 'checkpoint').map(({ file }) => basename(file));
  await writeMeta(
    tx.db,
    'abandoned_checkpoints',
    JSON.stringify([...(await abandonedCheckpoints(tx.db)), ...abandoned]),
  );
  await writeMeta(tx.db, 'recovered_at', at);
  const id = randomUUID();
  const index = await appendStatement(tx, hashJson(fork), (log) => forkPredicate(fork, { id, at }, log));
  await note(tx, null, 'ledger.recovered', { ...fork, log_index: index });
  return index;
}

/** Accepts the ledger as it is, in one transaction. Returns the fork and its index in the log. */
export async function recover(
  store: Store,
  evidence: Evidence,
  { by, probeAfterMs }: { by: string; probeAfterMs: number },
): Promise<{ fork: Fork; logIndex: number }> {
  const plan = await planRecovery(store, evidence);
  const agents = new Set([...plan.open, ...plan.purges].map(({ agent }) => agent));
  const done = await store.write('recover', async (tx) => {
    // Other nodes should be stopped. One that is not must wait, and what it has ended meanwhile stays ended.
    for (const agent of [...agents].sort()) await tx.lock(agentScope(agent));
    if (plan.pausedBy !== null) await tx.lock(PAUSE_LOCK);
    const unfinished = await unfinishedIn(tx.db);
    const open = unfinished.open.filter(({ agent }) => agents.has(agent));
    const fork: Fork = {
      by,
      kept: { size: plan.now.size, root: plan.now.root },
      lost: longestLost(plan, store.signing.origin),
      missing: plan.missing,
      ended: open.length,
    };
    const logIndex = await recordFork(tx, fork, plan.losses);
    for (const record of open) {
      if (isUnclaimed(record) || record.status === 'executing')
        await save(tx, record, recovered(record, tx.now, probeAfterMs));
    }
    for (const record of unfinished.purges) {
      if (record.reversal && agents.has(record.agent))
        await save(tx, record, { ...record, reversal: { ...record.reversal, purgeAt: null } });
    }
    await tx.db
      .updateTable('permits')
      .set({ expires_at: tx.now })
      .where('used_by', 'is', null)
      .where('expires_at', '>', tx.now)
      .execute();
    await tx.db
      .updateTable('standing')
      .set({ revoked_by: by })
      .where('revoked_by', 'is', null)
      .where('expires_at', '>', tx.now)
      .execute();
    if (plan.pausedBy !== null) await writePause(tx, true, plan.pausedBy);
    return { fork, logIndex };
  });
  await forgetUncollected(store);
  await writeWitness(evidence.witness, await positionOf(store.db));
  for (const { type, file } of plan.losses)
    if (type === 'witness' && file !== evidence.witness) rmSync(file, { force: true });
  return done;
}
