import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statfsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { sha256 } from '../core/hash.js';
import { Fault, messageOf } from '../core/result.js';

/** With less than this free, SQLite cannot count on moving its log into the database. */
const FREE_BYTES_MIN = 4 * 2 ** 20;

/** What the gateway keeps in a state folder, as patterns for git. */
export const STATE_FILES = [
  'admin.token',
  'gateway.json*',
  'gateway.log*',
  'hook.json*',
  'keys',
  'ledger.db*',
  'secrets.*',
  'temporal',
  'temporal.json*',
  'temporal.lock',
  'welcomed',
  'witness*.json*',
];

/** With `state: .` the folder is the user's project too, and their own files must stay in git's sight. */
export const isSharedWithProject = (state: string): boolean =>
  readdirSync(state).some((name) => name === '.git' || /\.ya?ml$/i.test(name));

function hideFromGit(state: string): void {
  const file = join(state, '.gitignore');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  const lines = text.split('\n').map((line) => line.trim());
  if (lines.includes('*')) return;
  const wanted = isSharedWithProject(state) ? STATE_FILES.map((name) => `/${name}`) : ['*'];
  const missing = wanted.filter((line) => !lines.includes(line));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`);
}

export function isDiskFull(folder: string): boolean {
  try {
    const { bsize, blocks, bavail, bfree } = statfsSync(folder);
    // Some network and FUSE file systems report no size at all.
    return blocks > 0 && bsize * (process.getuid?.() === 0 ? bfree : bavail) < FREE_BYTES_MIN;
  } catch {
    return dirname(folder) !== folder && isDiskFull(dirname(folder));
  }
}

export function requireDiskSpace(folder: string): void {
  if (isDiskFull(folder))
    throw new Fault(
      'ledger',
      `The disk that holds ${folder} is full, so no call could be recorded. Free some space.`,
    );
}

/** Makes the folder if need be, and hides it from git. Call it before anything is written there. */
export function prepareStateFolder(state: string): void {
  try {
    mkdirSync(state, { recursive: true, mode: 0o700 });
    hideFromGit(state);
  } catch (cause) {
    requireDiskSpace(state);
    throw new Fault(
      'config',
      `Cannot make the state folder ${state} (${messageOf(cause)}). Set \`state\` to a place that can be written.`,
      { cause },
    );
  }
}

/** A folder for this config file alone, where neither git nor an agent at work in the project comes across it. */
export function stateOutsideProject(configFile: string, { XDG_STATE_HOME: home }: NodeJS.ProcessEnv): string {
  const project = basename(dirname(configFile)).replace(/[^\w.-]+/g, '-');
  const base = home && isAbsolute(home) ? home : join(homedir(), '.local', 'state');
  const folder = join(base, 'countersign', `${project}-${sha256(configFile).slice(0, 8)}`);
  // A config that is committed should not name one person's home folder.
  return folder.startsWith(homedir() + sep) ? `~/${folder.slice(homedir().length + 1)}` : folder;
}
