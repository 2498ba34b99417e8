// The calls that were let through and have not reported. Each is an empty file, whose name says all there is to say.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { storeFolder } from '../workspace/snapshots/store-folder.js';
import type { HookEvent } from './clients.js';

const FORGOTTEN_AFTER_MS = 86_400_000;
const TIDY_EVERY_MS = 600_000;

/** `ran`: the client has said so, and the gateway has yet to hear it. */
type Stage = 'plain' | 'snapshot' | 'ran';

export interface OpenCall {
  request: string;
  stage: Stage;
  file: string;
}

const folder = () => join(storeFolder(), 'open-calls');

/** FNV-1a. It only has to tell a session's calls apart, and node:crypto is slow to load. */
function digest(value: unknown): string {
  let hash = 0x811c9dc5;
  for (const byte of Buffer.from(JSON.stringify(value ?? null))) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(16);
}

const names = () => (existsSync(folder()) ? readdirSync(folder()).sort() : []);

/** Gemini CLI gives a call no id, so there the call is known by what it says. */
const prefixOf = ({ session_id, tool_use_id, tool_name, tool_input }: HookEvent) =>
  `${digest(session_id)}.${digest(tool_use_id ?? [tool_name, tool_input])}`;

const callsStarting = (prefix: string): OpenCall[] =>
  names()
    .filter((name) => name.startsWith(`${prefix}.`))
    .map((name) => {
      const [, , , request = '', stage] = name.split('.');
      return { request, stage: stage as Stage, file: join(folder(), name) };
    });

export function remember(event: HookEvent, request: string, stage: Stage): void {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  writeFileSync(join(folder(), `${prefixOf(event)}.${Date.now()}.${request}.${stage}`), '');
}

/** Marks the call as run. Of identical ones it is the newest, since an older one was refused by the client. */
export function takeCall(event: HookEvent): OpenCall | undefined {
  for (const call of callsStarting(prefixOf(event)).reverse()) {
    const file = call.file.replace(/\w+$/, 'ran');
    try {
      if (call.stage === 'ran') continue;
      renameSync(call.file, file);
      return { ...call, file };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    }
  }
  return undefined;
}

export const callsOfSession = ({ session_id }: HookEvent): OpenCall[] => callsStarting(digest(session_id));
export const forget = ({ file }: Pick<OpenCall, 'file'>): void => rmSync(file, { force: true });

/** Drops old calls, and says whether it is time for other upkeep too. */
export function tidy(): boolean {
  const ageOf = (file: string) => Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  const stamp = join(folder(), 'tidied');
  if (!existsSync(folder()) || ageOf(stamp) < TIDY_EVERY_MS) return false;
  writeFileSync(stamp, '');
  for (const file of names().map((name) => join(folder(), name)))
    if (ageOf(file) > FORGOTTEN_AFTER_MS) forget({ file });
  return true;
}
