import { countChanges } from '../../core/disk-changes.js';
import { compare } from './changes.js';
import { alike, type Entry, identical } from './entry.js';
import {
  committedSince,
  differingKeys,
  indexOf,
  indexWith,
  isBookkeeping,
  refsOf,
  STASH,
  stashesOf,
} from './git-state.js';
import { fromRaw, isWithin } from './paths.js';
import { CHANGED_SINCE, type Revert } from './revert.js';
import { Tree } from './tree.js';

const LOCKS = ['index.lock', 'HEAD.lock', 'packed-refs.lock'];
/** Lists that git derives from the objects. An old one would not match them. */
const DERIVED = /\/(commit-graph|multi-pack-index|tmp_|info\/packs$)/;

function write(revert: Revert, folder: string, name: string, text: string | undefined): void {
  const { now, before } = revert;
  const path = `${folder}/${name}`;
  if (text === undefined) return now.set(path, undefined);
  const like = (before.get(path) ?? now.get(path) ?? before.get(`${folder}/HEAD`)) as Entry;
  const id = now.store.put(Buffer.from(text, 'latin1'));
  // Git leaves the folder of a deleted `a/b` behind, where `a` has to go.
  const inTheWay = now.below(path);
  const isFree = inTheWay.every(([, { kind }]) => kind === 'folder');
  if (isFree) for (const [each] of inTheWay) now.set(each, undefined);
  const mode = like.kind === 'file' ? like.mode : 0o644;
  if (!isFree || !revert.put(path, { ...like, kind: 'file', mode, id, size: text.length, mtime: 0 }))
    revert.leave(path, 'A newer ref has a name that clashes with it.');
}

function removeRef(revert: Revert, folder: string, name: string): void {
  write(revert, folder, name, undefined);
  const packed = revert.now.text(`${folder}/packed-refs`);
  // A line that starts with ^ belongs to the tag above it.
  const kept = packed.replace(/^[0-9a-f]+ (.+)\n(\^.*\n)?/gm, (lines, each) => (each === name ? '' : lines));
  if (kept !== packed) write(revert, folder, 'packed-refs', kept);
}

function revertRefs(revert: Revert, folder: string): void {
  const [before, after, now] = [revert.before, revert.after, revert.now].map((tree) =>
    refsOf(tree, folder),
  ) as [Map<string, string>, Map<string, string>, Map<string, string>];
  const heads = [
    folder,
    ...revert.now.names(`${folder}/worktrees`).map((name) => `${folder}/worktrees/${name}`),
  ];
  const isNewlyCheckedOut = (name: string) =>
    heads.some(
      (each) =>
        [revert.now, revert.before].map((tree) => tree.text(`${each}/HEAD`) === `ref: ${name}\n`).join() ===
        'true,false',
    );
  const removalsFirst = differingKeys(before, after).sort(
    (a, b) => Number(before.has(a)) - Number(before.has(b)),
  );
  for (const name of removalsFirst) {
    const [path, wanted] = [`${folder}/${name}`, before.get(name)];
    if (now.get(name) === wanted) revert.left.set(path, '');
    else if (now.get(name) !== after.get(name)) revert.leave(path, CHANGED_SINCE);
    else if (wanted !== undefined) {
      if ([...now.keys()].some((other) => other !== name && (isWithin(other, name) || isWithin(name, other))))
        revert.leave(path, 'A newer ref has a name that clashes with it.');
      else write(revert, folder, name, `${wanted}\n`);
    } else if (isNewlyCheckedOut(name)) revert.leave(path, 'It has been checked out since.');
    else {
      removeRef(revert, folder, name);
      now.delete(name);
    }
  }
}

function revertStash(revert: Revert, folder: string): void {
  const [before = [], after = [], now = []] = [revert.before, revert.after, revert.now].map((tree) =>
    stashesOf(tree, folder),
  );
  const made = now.filter((line) => after.includes(line) && !before.includes(line));
  if (made.length > 0 && revert.spared.stashes)
    revert.leave(`${folder}/${STASH}`, 'The new stash may hold work that could not be put back.');
  const dropped = before.filter((line) => !after.includes(line) && !now.includes(line));
  const kept = revert.spared.stashes ? now : now.filter((line) => !made.includes(line));
  if (dropped.length === 0 && kept.length === now.length) return;
  const wanted = [
    ...before.filter((line) => dropped.includes(line) || kept.includes(line)),
    ...kept.filter((line) => !before.includes(line)),
  ];
  const ids = wanted.map((line) => line.slice(0, line.indexOf(' ')));
  const log = wanted.map((line, at) => `${ids[at - 1] ?? '0'.repeat(line.indexOf(' '))} ${line}\n`).join('');
  write(revert, folder, `logs/${STASH}`, log || undefined);
  if (log) write(revert, folder, STASH, `${ids.at(-1)}\n`);
  else removeRef(revert, folder, STASH);
}

async function revertIndex(revert: Revert, folder: string): Promise<void> {
  const path = `${folder}/index`;
  const [old, left, current] = [revert.before.get(path), revert.after.get(path), revert.now.get(path)];
  if (alike(old, left)) return;
  const committed = await committedSince(revert, folder);
  if ((committed.size === 0 && alike(current, left)) || alike(current, old)) return revert.single(path);
  const [before, after, now] = await Promise.all(
    [revert.before, revert.after, revert.now].map((tree) => indexOf(tree, folder)),
  );
  if (!before || !after || !now) return revert.single(path);
  const changed = differingKeys(before, after);
  if (changed.length === 0) return;
  if (committed.size === 0 && differingKeys(after, now).length === 0) return revert.now.set(path, old);

  const wanted = new Map<string, string | undefined>();
  for (const file of changed) {
    if (now.get(file) === before.get(file)) revert.left.set(`${path}: ${file}`, '');
    else if (now.get(file) !== after.get(file))
      revert.leave(`${path}: ${file}`, 'It has been staged again since.');
    // The old entry would stage the reverse of that commit, for the next one to carry out unseen.
    else if (committed.has(file)) revert.leave(`${path}: ${file}`, 'A commit that stays has changed it.');
    else wanted.set(file, before.get(file));
  }
  if (wanted.size === 0) return;
  const idLength = [...before.values(), ...after.values()][0]?.split(' ')[2]?.length ?? 40;
  const bytes = await indexWith(revert.now, folder, wanted, idLength);
  if (bytes) write(revert, folder, 'index', bytes.toString('latin1'));
  else revert.leave(path, CHANGED_SINCE);
}

/** Objects are only ever added: a later commit may need any of them. */
function restoreObjects(revert: Revert, folder: string): void {
  const { before, now } = revert;
  const objects = `${folder}/objects`;
  const entry = before.get(objects);
  if (!entry || identical(entry, now.get(objects))) return;
  if (entry.why === 'pushed_history' && !now.get(objects))
    revert.leave(
      objects,
      'Only the commits that no remote has were kept. Run `git fetch --refetch` for the rest.',
    );
  for (const [path, each] of [[objects, entry] as const, ...before.below(objects)])
    if (!now.get(path) && each.kind !== 'unheld' && !DERIVED.test(path.slice(folder.length)))
      revert.put(path, each);
}

/** A repository that the step made goes as a whole, or not at all. */
async function removeRepository(revert: Revert, folder: string): Promise<void> {
  const { after, now } = revert;
  const all = now.below(folder);
  if (all.some(([, { why }]) => why))
    return revert.leave(folder, 'It is too large for the undo to be undone.');
  const since = await compare(after, new Tree(now.store, now.edited()), folder, [folder]);
  if (countChanges(since) > 0) return revert.leave(folder, 'The repository has changed since.');
  for (const path of [folder, ...all.map(([each]) => each)]) now.set(path, undefined);
}

/** Takes back what a step did in a git folder: ref by ref, stash by stash, and path by path in the index. */
export async function revertRepository(revert: Revert, folder: string): Promise<void> {
  const { before, after, now } = revert;
  if (!before.isGitFolder(folder)) return removeRepository(revert, folder);
  const hasLostObjects =
    !before.get(`${folder}/objects`)?.why &&
    before.below(`${folder}/objects`).some(([path]) => !after.get(path));
  if (!hasLostObjects && countChanges(await compare(before, after, folder, [folder])) === 0) {
    // Expiring a reflog loses the only way to some commits.
    if (now.isGitFolder(folder)) await quietly(revert, folder, () => revert.path(`${folder}/logs`));
    return;
  }
  if (after.isGitFolder(folder) && !now.isGitFolder(folder))
    return revert.leave(folder, 'The repository has been removed since.');
  const lock = LOCKS.find((name) => now.get(`${folder}/${name}`));
  if (lock)
    return revert.leave(
      folder,
      `Git is at work in it. If it is not, remove ${fromRaw(folder)}/${lock} and undo again.`,
    );
  if (!revert.folder(folder)) return;

  restoreObjects(revert, folder);
  // The stash goes first, and its log is then no longer as the step left it, so the plain files pass it by.
  revertStash(revert, folder);
  const stashLog = now.get(`${folder}/logs/${STASH}`);
  const isPlain = (name: string) =>
    !['objects', 'refs', 'packed-refs', 'index'].includes(name) && !name.endsWith('.lock');
  await quietly(revert, folder, () => revert.inside(folder, isPlain));
  if (stashLog) revert.put(`${folder}/logs/${STASH}`, stashLog);
  for (const name of ['refs', 'refs/heads', 'refs/tags']) {
    const entry = before.get(`${folder}/${name}`);
    if (entry && !now.get(`${folder}/${name}`)) revert.put(`${folder}/${name}`, entry);
  }
  revertRefs(revert, folder);
  await revertIndex(revert, folder);
}

async function quietly(revert: Revert, folder: string, work: () => Promise<void>): Promise<void> {
  await work();
  for (const path of revert.left.keys())
    if (
      isWithin(path, folder) &&
      isBookkeeping(path.slice(folder.length + 1)) &&
      path !== `${folder}/objects`
    )
      revert.left.delete(path);
}
