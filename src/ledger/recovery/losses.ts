import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { publishedCheckpoints } from '../../receipts/publisher.js';
import { readMeta } from '../database/migrations.js';
import type { Db } from '../database/store.js';
import { holds, holdsLog, type Position, positionOf } from './position.js';
import { readWitness, witnessFilesIn } from './witness-file.js';

/** Evidence, from outside the ledger, that it once held more than it does. */
export type Loss = { file: string } & (
  | { type: 'unreadable_witness' }
  | { type: 'witness' | 'other_ledger'; seen: Position; until: string }
  | { type: 'checkpoint'; seen: Pick<Position, 'size' | 'root'>; until: string }
);

export interface Evidence {
  state: string;
  /** This ledger's own witness. */
  witness: string;
  /** `checkpoints.to`, if there is one. */
  checkpoints?: string;
}

/** One `recover` answers for every node, and the others' witnesses still describe what it gave up. */
const recoveredSince = ({ recovered_at }: Position, seen: Position, until: string): boolean =>
  recovered_at !== null && recovered_at !== seen.recovered_at && recovered_at > until;

async function lossesByWitness(db: Db, now: Position, { state, witness }: Evidence): Promise<Loss[]> {
  const losses: Loss[] = [];
  for (const file of witnessFilesIn(state)) {
    const seen = readWitness(file);
    if (!seen && file === witness) losses.push({ type: 'unreadable_witness', file });
    // A backup that is restored under a new address is still the same ledger.
    if (!seen?.event || (file !== witness && seen.ledger !== now.ledger)) continue;
    const until = seen.event.at;
    if (recoveredSince(now, seen, until) || (await holds(db, seen))) continue;
    losses.push({ type: seen.ledger === now.ledger ? 'witness' : 'other_ledger', file, seen, until });
  }
  return losses;
}

/** The files in `checkpoints.to` that attest a history which `recover` has given up. */
export const abandonedCheckpoints = async (db: Db): Promise<string[]> =>
  JSON.parse((await readMeta(db, 'abandoned_checkpoints')) ?? '[]') as string[];

async function lossesByCheckpoint(db: Db, origin: string, folder: string): Promise<Loss[]> {
  const losses: Loss[] = [];
  let heldSize = 0;
  const abandoned = new Set(await abandonedCheckpoints(db));
  for (const { file, size, read } of publishedCheckpoints(folder)) {
    // A log that has one checkpoint in it has the smaller ones too.
    if (size < heldSize) break;
    const checkpoint = abandoned.has(basename(file)) ? undefined : read();
    if (checkpoint?.origin !== origin) continue;
    const seen = { size, root: checkpoint.root };
    if (await holdsLog(db, seen)) heldSize = size;
    else losses.push({ type: 'checkpoint', file, seen, until: statSync(file).mtime.toISOString() });
  }
  return losses;
}

export async function findLosses(
  db: Db,
  origin: string,
  evidence: Evidence,
): Promise<{ now: Position; losses: Loss[] }> {
  const now = await positionOf(db);
  const { checkpoints } = evidence;
  const losses = [
    ...(await lossesByWitness(db, now, evidence)),
    ...(checkpoints === undefined ? [] : await lossesByCheckpoint(db, origin, checkpoints)),
  ];
  return { now, losses };
}

export function describeLoss(loss: Loss, now: Position): string {
  const held = now.event ? `ends at ${now.event.at}, with ${now.size} in its receipt log` : 'is empty';
  switch (loss.type) {
    case 'unreadable_witness':
      return `The witness ${loss.file} cannot be read, so nothing shows that the ledger is up to date.`;
    case 'other_ledger':
      return `This is not the ledger that its witness ${loss.file} saw: that one went on until ${loss.until}, and this one ${held}.`;
    case 'witness':
      return `The ledger is behind its witness ${loss.file}, which saw it go on until ${loss.until}, with ${loss.seen.size} in its receipt log. It ${held}.`;
    case 'checkpoint':
      return `The ledger is behind the checkpoint ${loss.file}, or differs from it. That attests a log of ${loss.seen.size}, and the ledger ${held}.`;
  }
}

export const LOSS_REMEDY =
  'Calls that have run could run again, so nothing is sent. Put the newest ledger back, or accept the loss with `countersign recover`.';
