import { existsSync, statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Fault, messageOf } from '../../core/result.js';
import { type Condition, publicCause } from '../database/condition.js';
import type { Store, Tx } from '../database/store.js';
import { describeLoss, type Evidence, findLosses, LOSS_REMEDY } from './losses.js';
import { type EventMark, holds, holdsEvent, newestEvent, positionOf } from './position.js';
import { writeWitness } from './witness-file.js';

const FOLLOW_EVERY_MS = 500;

const WENT_BACK = 'The ledger has gone back to an earlier state while it was in use.';

const identityOf = (folder: string) => statSync(folder, { bigint: true, throwIfNoEntry: false })?.ino;

/** Refuses a ledger that has lost anything, and from then on keeps the witness just behind it. */
export async function startWitness(
  { db, signing }: Store,
  condition: Condition,
  evidence: Evidence,
  logger?: Logger,
) {
  const { state, witness: file } = evidence;
  const { now, losses } = await findLosses(db, signing.origin, evidence);
  if (losses[0]) throw new Fault('ledger', `${describeLoss(losses[0], now)} ${LOSS_REMEDY}`);
  if (!existsSync(file)) {
    const news = now.event
      ? 'the ledger has no witness here, so it is taken as it is and gets one'
      : 'this is a new installation: there is no witness, and the ledger knows of no earlier call';
    logger?.info({ state }, news);
  }
  await writeWitness(file, now).catch((cause: unknown) => {
    throw new Fault('ledger', `Cannot write the witness ${file}: ${messageOf(cause)}`, { cause });
  });

  const folder = identityOf(state);
  let [seen, written] = [now, now];
  /** Unlike the file, this never lags behind a claim of this process. */
  let newest = now.event;
  let writeProblem: string | undefined;
  let following: Promise<void> | undefined;

  function saw(mark: EventMark | null): void {
    if (mark && mark.id > (newest?.id ?? 0)) newest = mark;
  }

  function checkFolder(): void {
    if (identityOf(state) !== folder)
      condition.shut('The state folder was deleted or replaced while it was in use.');
  }

  async function look(): Promise<void> {
    checkFolder();
    if (isDeepStrictEqual(await newestEvent(db), seen.event) && isDeepStrictEqual(newest, seen.event)) return;
    // Read first and compared after, so that a restore between the two cannot pass for progress.
    const position = await positionOf(db);
    if (!(await holds(db, seen)) || !(await holdsEvent(db, newest))) return condition.shut(WENT_BACK);
    seen = position;
    saw(position.event);
  }

  async function follow(evenIfUnchanged = false): Promise<void> {
    // A ledger that cannot be reached is reported by its own check.
    await look().catch(() => undefined);
    if (seen === written && newest === written.event && !evenIfUnchanged) return;
    const position = (seen = { ...seen, event: newest });
    try {
      await writeWitness(file, position);
      [written, writeProblem] = [position, undefined];
    } catch (error) {
      if (!writeProblem) logger?.error({ cause: messageOf(error) }, 'cannot write the witness');
      writeProblem = `The witness cannot be written in the state folder: ${publicCause(error)}.`;
    }
  }

  const tick = () => (following ??= follow().finally(() => (following = undefined)));
  const timer = setInterval(() => void tick(), FOLLOW_EVERY_MS).unref();

  return {
    /** Wraps the transaction of a claim, which must not rest on a ledger that has forgotten an earlier one. */
    async aroundClaim<T>(tx: Tx, work: () => Promise<T>): Promise<T> {
      checkFolder();
      // Neither read is waited for alone: one travels with the work's first statement, and one with the commit.
      const checked = holdsEvent(tx.db, newest).then((held) => held || condition.shut(WENT_BACK));
      checked.catch(() => undefined);
      const value = await work().finally(() => checked);
      condition.assertOpen();
      const mark = newestEvent(tx.db);
      mark.catch(() => undefined);
      tx.afterCommit.push(async () => saw(await mark));
      return value;
    },
    async problem(): Promise<string | undefined> {
      checkFolder();
      if (!(await holdsEvent(db, newest).catch(() => true))) condition.shut(WENT_BACK);
      return condition.whyShut() ?? writeProblem;
    },
    async close(): Promise<void> {
      clearInterval(timer);
      await following;
      // A folder that was put back under this process has an old witness, which the next start must not trust.
      await follow(condition.whyShut() !== undefined);
    },
  };
}

export type Witness = Awaited<ReturnType<typeof startWitness>>;
