// Where the config and the running gateway are, for a command that was told neither. Quick to load, for the hook.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { Fault } from '../core/result.js';
import { CONFIG_FILE, STATE_FOLDER } from './default-names.js';

/** An empty variable counts as one that is not set. */
export const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

/** The config that `hook install` makes, which serves every project. */
export function userConfigFile({ XDG_CONFIG_HOME: base } = process.env): string {
  return join(base && isAbsolute(base) ? base : join(homedir(), '.config'), 'countersign', CONFIG_FILE);
}

/** In a folder above, such as /tmp, anyone may have left a file that names programs to start. */
function isOwn(file: string): boolean {
  return existsSync(file) && [0, process.getuid?.()].includes(statSync(file).uid);
}

function findUp(from: string, names: string[]): string | undefined {
  for (let folder = from; ; folder = dirname(folder)) {
    const found = names.map((name) => join(folder, name)).find(folder === from ? existsSync : isOwn);
    if (found !== undefined || dirname(folder) === folder) return found;
  }
}

/** In this folder or one above it, or else the user's own. */
export const nearestConfig = (env = process.env): string | undefined =>
  findUp(process.cwd(), [CONFIG_FILE]) ?? [userConfigFile(env)].find(existsSync);

/** The same, but a gateway that runs with no config counts too. */
export function nearestGateway(from = process.cwd()): { config: string } | { state: string } {
  const found =
    findUp(from, [CONFIG_FILE, join(STATE_FOLDER, 'gateway.json')]) ?? [userConfigFile()].find(existsSync);
  if (found === undefined) return { state: resolve(from, STATE_FOLDER) };
  return found.endsWith(CONFIG_FILE) ? { config: found } : { state: dirname(found) };
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** A killed gateway leaves its file behind, and by now anything may be listening on that port. */
export function runningGateway(state: string): { url: string; pid: number } | undefined {
  const file = join(state, 'gateway.json');
  if (!existsSync(file)) return undefined;
  try {
    const { url, pid } = JSON.parse(new TextDecoder().decode(readFileSync(file))) as {
      url: string;
      pid: number;
    };
    return pid > 0 && isRunning(pid) ? { url: new URL(url).href, pid } : undefined;
  } catch (cause) {
    throw new Fault('gateway', `${file} is damaged. Restart the gateway, which writes it.`, { cause });
  }
}
