import { basename, dirname } from 'node:path';
import type { DiskChanges } from '../../core/disk-changes.js';
import { alike, type Entry, identical } from './entry.js';
import { differingKeys, indexOf, isBookkeeping, refsOf, stashesOf } from './git-state.js';
import { fromRaw, isWithin, shownPath } from './paths.js';
import type { Tree } from './tree.js';

const changeOf = (before: unknown, after: unknown) => (!before ? 'added' : after ? 'changed' : 'removed');

/** The raw paths that both snapshots start from, or hold, with none inside another. */
export function commonPlaces(a: Tree, b: Tree): string[] {
  const paths = new Set(
    [...a.places, ...b.places].map(({ path }) => path).filter((path) => a.covers(path) && b.covers(path)),
  );
  const isReached = (path: string, from: string) =>
    from !== path &&
    isWithin(path, from) &&
    ![a, b].some((tree) => tree.get(dirname(path))?.kind === 'unheld');
  return [...paths].filter((path) => ![...paths].some((other) => isReached(path, other)));
}

/** What differs between two snapshots: below `paths`, or wherever both have looked. */
export async function compare(
  before: Tree,
  after: Tree,
  rawRoot: string,
  paths = commonPlaces(before, after),
) {
  const { store } = before;
  const changes: DiskChanges = { added: [], changed: [], removed: [], git: [] };
  const note = (folder: string, what: string, change: DiskChanges['git'][number]['change']) => {
    const repository = shownPath(basename(folder) === '.git' ? dirname(folder) : folder, rawRoot);
    changes.git.push({ repository, what: fromRaw(what), change });
  };

  async function repository(folder: string, old: Entry | undefined, now: Entry | undefined): Promise<void> {
    if (!old || !now) return note(folder, 'repository', changeOf(old, now));
    const differs = (name: string) =>
      !identical(before.get(`${folder}/${name}`), after.get(`${folder}/${name}`));
    if (differs('HEAD')) note(folder, 'HEAD', 'changed');
    if (differs('refs') || differs('packed-refs')) {
      const [a, b] = [refsOf(before, folder), refsOf(after, folder)];
      for (const name of differingKeys(a, b)) note(folder, name, changeOf(a.get(name), b.get(name)));
    }
    if (differs('index')) {
      const [a, b] = await Promise.all([indexOf(before, folder), indexOf(after, folder)]);
      if (!a || !b || differingKeys(a, b).length > 0) note(folder, 'index', 'changed');
    }
    if (stashesOf(before, folder).join() !== stashesOf(after, folder).join())
      note(folder, 'stash', 'changed');
    for (const [name, a, b] of store.pairs(old, now))
      if (!['HEAD', 'refs', 'packed-refs', 'index'].includes(name))
        await walk(`${folder}/${name}`, a, b, folder);
  }

  async function walk(
    path: string,
    old: Entry | undefined,
    now: Entry | undefined,
    gitFolder?: string,
  ): Promise<void> {
    if (identical(old, now) || (gitFolder && isBookkeeping(path.slice(gitFolder.length + 1)))) return;
    if (before.isGitFolder(path) || after.isGitFolder(path)) return repository(path, old, now);
    const inside = old?.kind === 'unheld' || now?.kind === 'unheld' ? [] : store.pairs(old, now);
    const isFolder = [old, now].every(
      (entry) => !entry || entry.kind === 'folder' || entry.why === 'large_folder',
    );
    // A folder that came or went is told by what was in it.
    if (!alike(old, now) && !(isFolder && inside.length > 0 && !(old && now)))
      changes[changeOf(old, now)].push(shownPath(path, rawRoot) + (isFolder ? '/' : ''));
    for (const [name, a, b] of inside) await walk(`${path}/${name}`, a, b, gitFolder);
  }

  for (const path of paths) await walk(path, before.get(path), after.get(path));
  return changes;
}
