import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { messageOf } from '../../core/result.js';
import { alike, type Entry } from './entry.js';
import { codeOf, foldersAbove, fromRaw, onDisk, statOf } from './paths.js';
import { pauser } from './scan.js';
import { readPieces, type Store } from './store.js';
import { READ_FLAGS } from './take.js';
import type { Tree } from './tree.js';

const OWNER_MAY_WRITE = 0o300;

/** Whether the disk still has what the snapshot of a moment ago found. */
async function isStill(path: string, entry: Entry | undefined): Promise<boolean> {
  const stat = statOf(path);
  if (!stat || !entry) return !stat && !entry;
  if (entry.kind === 'folder') return stat.isDirectory();
  if (entry.kind === 'link')
    return stat.isSymbolicLink() && fs.readlinkSync(onDisk(path), 'latin1') === entry.id;
  if (!stat.isFile() || stat.size !== entry.size || stat.mtimeMs !== entry.mtime) return false;
  if (entry.kind === 'unheld' || stat.ctimeMs === entry.ctime) return true;
  const file = fs.openSync(onDisk(path), READ_FLAGS);
  return (await readPieces(file).finally(() => fs.closeSync(file))) === entry.id;
}

function giveBack(path: string, { uid, gid }: Entry): void {
  try {
    fs.lchownSync(onDisk(path), uid, gid);
  } catch {
    // Only root may give a file away.
  }
}

/** Made beside its place and renamed into it, so that it is never half there and no link is written through. */
function writeEntry(store: Store, path: string, entry: Entry): void {
  // Always the same name, so that the next try clears away what a killed one left.
  const temporary = `${dirname(path)}/.countersign-undo.tmp`;
  fs.rmSync(onDisk(temporary), { force: true });
  try {
    if (entry.kind === 'link') fs.symlinkSync(onDisk(entry.id), onDisk(temporary));
    else fs.copyFileSync(store.objectPath(entry.id), onDisk(temporary), fs.constants.COPYFILE_EXCL);
    giveBack(temporary, entry);
    if (entry.kind === 'file') fs.chmodSync(onDisk(temporary), entry.mode);
    // Git trusts an index's record of a file that is older than the index. Other files look new, so that builds notice.
    if (basename(path) === 'index' && entry.kind === 'file' && entry.mtime && statOf(`${dirname(path)}/HEAD`))
      fs.utimesSync(onDisk(temporary), new Date(), entry.mtime / 1000);
    fs.renameSync(onDisk(temporary), onDisk(path));
  } finally {
    fs.rmSync(onDisk(temporary), { force: true });
  }
}

interface Work {
  tree: Tree;
  movedAside: ReadonlyMap<string, string>;
  /** What is missing from folders that the tree does not look into. */
  refills: ReadonlyMap<string, Entry>;
}

/** Writes a tree's edits to the disk. Gives, by raw path, what could not be written and why. */
export async function restore({ tree, movedAside, refills }: Work): Promise<Map<string, string>> {
  const pause = pauser();
  const edits = tree
    .editedPaths()
    .map((path) => ({ path, from: tree.original(path), to: tree.get(path) }))
    .concat([...refills].flatMap(([path, to]) => (to.kind === 'unheld' ? [] : { path, from: undefined, to })))
    .filter(({ from, to }) => !alike(from, to));
  // Nothing is removed before all that replaces it is known to be whole.
  for (const { to } of edits) if (to?.kind === 'file') await tree.store.verify(to.id).then(pause);

  const failed = new Map<string, string>();
  const modes = new Map<string, number>();
  const attempt = async (path: string, expected: Entry | undefined, change: () => void) => {
    await pause();
    try {
      const other = foldersAbove(path).find((folder) => statOf(folder)?.isDirectory() === false);
      if (other) throw new Error(`${fromRaw(other)} is a link or a file, and no longer a folder`);
      if (!(await isStill(path, expected))) throw new Error('it changed during the undo');
      const folder = dirname(path);
      if (!statOf(folder)) fs.mkdirSync(onDisk(folder), { recursive: true });
      const mode = (statOf(folder)?.mode ?? 0) & 0o7777;
      if ((mode & OWNER_MAY_WRITE) !== OWNER_MAY_WRITE && tree.covers(folder)) {
        if (!modes.has(folder)) modes.set(folder, mode);
        fs.chmodSync(onDisk(folder), mode | OWNER_MAY_WRITE);
      }
      change();
    } catch (error) {
      const why = codeOf(error) === 'ENOTEMPTY' ? 'something else is in it' : messageOf(error);
      if (!failed.has(path)) failed.set(path, `It could not be put back: ${why}.`);
    }
  };
  const remove = async (list: typeof edits) => {
    for (const { path, from } of list.toReversed())
      await attempt(path, from, () => {
        const aside = movedAside.get(path);
        if (aside && statOf(aside)) throw new Error(`${fromRaw(aside)} is in the way`);
        if (aside) fs.renameSync(onDisk(path), onDisk(aside));
        else (from?.kind === 'folder' ? fs.rmdirSync : fs.unlinkSync)(onDisk(path));
        modes.delete(path);
      });
  };

  const makesRoom = ({ from, to }: (typeof edits)[number]) =>
    from && to && (from.kind === 'unheld' || (from.kind === 'folder') !== (to.kind === 'folder'));
  const replaced = new Set(edits.filter(makesRoom).map(({ path }) => path));
  // Where letter case does not count, `A` has to go before `a` can come.
  const coming = new Set(edits.filter(({ to }) => to).map(({ path }) => path.toLowerCase()));
  const isInTheWay = (path: string) =>
    [path, ...foldersAbove(path)].some(
      (each) => replaced.has(each) || (!tree.get(each) && coming.has(each.toLowerCase())),
    );
  await remove(
    edits.filter(({ path, from, to }) => from && (replaced.has(path) || (!to && isInTheWay(path)))),
  );

  for (const { path, from, to } of edits) {
    if (!to || failed.has(path)) continue;
    const expected = replaced.has(path) ? undefined : from;
    await attempt(path, expected, () => {
      if (to.kind !== 'folder') return writeEntry(tree.store, path, to);
      if (!expected) {
        fs.mkdirSync(onDisk(path), { mode: to.mode | 0o700 });
        giveBack(path, to);
      }
      modes.set(path, to.mode);
    });
  }

  const removals = edits.filter(({ path, to }) => !to && !isInTheWay(path));
  // A file that the step moved must not go from its new place when it could not return to its old one.
  if (failed.size === 0) await remove(removals);
  else
    for (const { path } of removals)
      failed.set(path, 'It stays because something else could not be put back.');
  for (const [folder, mode] of [...modes].sort(([a], [b]) => b.length - a.length))
    if (statOf(folder)?.isDirectory()) fs.chmodSync(onDisk(folder), mode);
  return failed;
}
