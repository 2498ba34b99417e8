import { statSync } from 'node:fs';
import { absolute } from '../config/paths.js';
import type { ServerConfig } from '../config/schema.js';

const FILE = 'file:';

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** Where a local file server starts a relative path: at the first folder on its command line. */
export function baseFolderOf(server: ServerConfig): string | undefined {
  if (server.transport !== 'stdio') return undefined;
  return server.args.map((arg) => absolute(server.cwd ?? '.', arg)).find(isFolder);
}

/** One name for a file, whether the agent wrote its path in full, from the base folder or from `~`. */
export const anchorTarget = (target: string, folder: string | undefined): string =>
  folder !== undefined && target.startsWith(FILE)
    ? FILE + absolute(folder, target.slice(FILE.length))
    : target;
