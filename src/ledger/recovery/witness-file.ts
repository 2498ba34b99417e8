import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { sha256 } from '../../core/hash.js';
import { writeWhole } from '../../receipts/write-whole.js';
import type { Dialect } from '../database/dialect.js';
import { type Position, positionSchema } from './position.js';

const WITNESS_NAME = /^witness(-[\da-f]+)?\.json$/;

/** One for each ledger that a state folder is used with. The name survives a move of the whole folder. */
export function witnessFile(state: string, { file, place }: Dialect): string {
  const name = file ? relative(state, file.path) : place;
  return join(state, name === 'ledger.db' ? 'witness.json' : `witness-${sha256(name).slice(0, 16)}.json`);
}

export const witnessFilesIn = (state: string): string[] =>
  (existsSync(state) ? readdirSync(state) : [])
    .filter((name) => WITNESS_NAME.test(name))
    .map((name) => join(state, name));

/** Gives nothing for a file that is not a witness. */
export function readWitness(file: string): Position | undefined {
  try {
    return positionSchema.parse(JSON.parse(readFileSync(file, 'utf8').trim()));
  } catch {
    return undefined;
  }
}

export const writeWitness = (file: string, position: Position): Promise<void> =>
  writeWhole(file, `${JSON.stringify(position, null, 2)}\n`);
