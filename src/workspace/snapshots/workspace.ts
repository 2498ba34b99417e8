import { existsSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { ok, refuse, type Result } from '../../core/result.js';
import { isGitFolder } from './entry.js';
import { foldersAbove, isMissing, isWithin, statOf, toRaw } from './paths.js';

/** Follows links as far as the path exists, and a last one to something that does not exist yet. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!isMissing(error)) throw error;
    const folder = realPath(dirname(path));
    const here = join(folder, basename(path));
    if (!statOf(toRaw(here))?.isSymbolicLink()) return here;
    const target = readlinkSync(here);
    return realPath(isAbsolute(target) ? target : `${folder}/${target}`);
  }
}

function whyNoWorkspace(folder: string): string | undefined {
  const home = realPath(homedir());
  if (folder === home) return 'is the home folder';
  if (dirname(folder) === '/' && [realPath(tmpdir()), '/tmp'].includes(folder))
    return 'is shared by every program';
  return folder === '/' || isWithin(home, folder) ? 'contains the home folder' : undefined;
}

/** The top of the repository that a path is in, or else its folder. Whether that is past the limits, `take` finds. */
export function workspaceOf(path: string): Result<string> {
  const real = realPath(resolve(path));
  const folders = [real, ...foldersAbove(real).reverse()].filter((each) =>
    statOf(toRaw(each))?.isDirectory(),
  );
  const top = folders.find((folder) => existsSync(join(folder, '.git')) && !whyNoWorkspace(folder));
  const root = top ?? folders[0] ?? '/';
  const why = whyNoWorkspace(root);
  return why ? refuse('not_undoable', `No snapshot is taken of ${root}, which ${why}.`) : ok(root);
}

/** A linked worktree and a submodule keep their index and refs in a folder elsewhere. */
export function gitFolderOutside(root: string): string | undefined {
  const pointer = join(root, '.git');
  const found = statSync(pointer, { throwIfNoEntry: false });
  if (!found) return undefined;
  const named = found.isFile() ? /^gitdir: (.+?)\r?$/m.exec(readFileSync(pointer, 'utf8'))?.[1] : pointer;
  if (!named) return undefined;
  const own = realPath(resolve(root, named));
  const link = join(own, 'commondir');
  const common = existsSync(link) ? realPath(resolve(own, readFileSync(link, 'utf8').trim())) : own;
  return !isWithin(common, root) && isGitFolder((name) => existsSync(join(common, name)))
    ? common
    : undefined;
}

/** Where a write to this path makes its first change: the file itself, or the first folder that it has to make. */
export function placeOf(path: string): string {
  const real = realPath(resolve(path));
  return foldersAbove(real).find((folder) => !statOf(toRaw(folder))) ?? real;
}
