import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { Fault, messageOf } from '../../src/core/result.js';
import { probe } from './ports.js';

const LOCK_WAIT_MS = 500;
const LEFTOVER_EXIT_MS_MAX = 10_000;

/** The embedded server of a state folder. It outlives a killed gateway, so the next one can find it. */
export interface ServerRecord {
  pid: number;
  port: number;
  uiPort: number;
}

const recordFile = (state: string) => join(state, 'temporal.json');

export const databaseFile = (state: string): string => join(state, 'temporal', 'temporal.db');

export function writeRecord(state: string, record: ServerRecord): void {
  writeFileSync(`${recordFile(state)}.new`, JSON.stringify(record));
  renameSync(`${recordFile(state)}.new`, recordFile(state));
}

export const removeRecord = (state: string): void => rmSync(recordFile(state), { force: true });

export function readRecord(state: string): ServerRecord | undefined {
  try {
    return JSON.parse(readFileSync(recordFile(state), 'utf8')) as ServerRecord;
  } catch {
    return undefined;
  }
}

function commandLine(pid: number): string {
  try {
    return process.platform === 'linux'
      ? readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ')
      : execFileSync('ps', ['-ww', '-o', 'command=', '-p', String(pid)], { encoding: 'utf8' });
  } catch {
    return '';
  }
}

/** Process ids are reused, so a record counts only while its process names this folder's database. */
const isRunning = (state: string, { pid }: ServerRecord): boolean =>
  commandLine(pid).includes(` start-dev --db-filename ${databaseFile(state)} `);

/** Ends the server that a killed gateway left behind. Call it only while holding the lock. */
export async function stopLeftover(state: string, record: ServerRecord): Promise<boolean> {
  if (!isRunning(state, record)) return false;
  killServer(record.pid);
  for (const deadline = Date.now() + LEFTOVER_EXIT_MS_MAX; Date.now() < deadline; await sleep(10)) {
    // A dying process loses its command line before it closes its files; its ports tell when it has.
    if (!isRunning(state, record) && (await probe(record.port)) && (await probe(record.uiPort))) break;
  }
  if (!isRunning(state, record)) return true;
  throw new Fault(
    'temporal',
    `A Temporal server from an earlier run still uses ${state}: end process ${record.pid}, then start again.`,
  );
}

/** The whole process group, since the CLI may be a wrapper script. Its database is safe at any moment. */
export function killServer(pid: number): void {
  try {
    process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL');
  } catch {
    // It has ended already, or is not ours to end; callers wait for the exit.
  }
}

/** SQLite's file lock is the kernel's: unlike a pid file, it ends with its process. Returns the way to unlock. */
export function lockStateFolder(
  state: string,
  whenBusy = `Another \`countersign serve\` is already using ${state}: stop it, or give this one its own \`state\` folder.`,
): () => void {
  try {
    mkdirSync(state, { recursive: true, mode: 0o700 });
    const lock = new Database(join(state, 'temporal.lock'), { timeout: LOCK_WAIT_MS });
    lock.exec('pragma journal_mode = memory; begin exclusive');
    return () => void lock.close();
  } catch (cause) {
    // By code: the addon throws the error class of whichever copy of the library loaded it first.
    const busy = (cause as { code?: string }).code === 'SQLITE_BUSY';
    const message = busy
      ? whenBusy
      : `The state folder ${state} cannot be used (${messageOf(cause)}): set \`state\` to a folder you can write to.`;
    throw new Fault('temporal', message, { cause });
  }
}
