import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sha256 } from '../../core/hash.js';
import { storeFolder } from '../../workspace/snapshots/store-folder.js';

export const spelling = (url: string): string =>
  URL.canParse(url) ? new URL(url).href.replace('//localhost:', '//127.0.0.1:').replace(/\/+$/, '') : url;

/** One file for each gateway, beside the snapshots, where the hook keeps a coding agent out. */
export function loginFile(url: string): string {
  const folder = dirname(storeFolder({ XDG_STATE_HOME: process.env.XDG_STATE_HOME }));
  return join(folder, 'logins', `${sha256(spelling(url))}.token`);
}

/** The token that `countersign login` got from this very address. */
export const loginToken = (url: string): string | undefined =>
  existsSync(loginFile(url)) ? readFileSync(loginFile(url), 'utf8').trim() : undefined;

export function keepLoginToken(url: string, token: string): void {
  const file = loginFile(url);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, `${token}\n`, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}
