import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { ToolConfig } from './rules-schema.js';
import type { ServerConfig, Settings } from './schema.js';

export const isUrl = (text: string): boolean => /^[a-z][a-z\d+.-]+:\/\//i.test(text);

export const isPackFile = (pack: string): boolean => /[/\\]|\.(ya?ml|json)$/i.test(pack);

export const absolute = (folder: string, path: string): string =>
  resolve(folder, /^~(?:$|\/)/.test(path) ? join(homedir(), path.slice(1)) : path);

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** Where a local file server starts a relative path: at the folders on its command line, the first one first. */
export function baseFoldersOf(server: ServerConfig): string[] {
  if (server.transport !== 'stdio') return [];
  return server.args.map((arg) => absolute(server.cwd ?? '.', arg)).filter(isFolder);
}

export function anchorToolPaths(tools: ToolConfig[], folder: string): void {
  for (const { paths } of tools) if (paths) paths.allow = paths.allow.map((path) => absolute(folder, path));
}

/** Makes every path in `settings` absolute, starting at the folder of the file that gave it. */
export function anchorPaths(settings: Settings, folder: string): void {
  const anchor = <Key extends string>(holder: Partial<Record<Key, string>> | undefined, ...keys: Key[]) => {
    for (const key of keys) {
      const path = holder?.[key];
      if (holder && path !== undefined && !isUrl(path)) holder[key] = absolute(folder, path);
    }
  };
  anchor(settings, 'env_file', 'state', 'signing_key', 'secrets_key', 'ledger');
  anchor(settings.checkpoints, 'to');
  if (typeof settings.temporal.tls === 'object') anchor(settings.temporal.tls, 'ca', 'cert', 'key');
  for (const server of settings.servers) {
    if (server.transport === 'stdio') server.cwd = absolute(folder, server.cwd ?? '.');
    if (server.pack !== undefined && isPackFile(server.pack)) anchor(server, 'pack');
  }
  anchorToolPaths(settings.tools, folder);
}
