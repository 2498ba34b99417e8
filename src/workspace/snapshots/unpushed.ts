import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Entry } from './entry.js';
import { git } from './git.js';
import { fromRaw } from './paths.js';
import { PastLimit } from './scan.js';
import type { Store } from './store.js';

/** For a history too large to copy: an `objects` folder with one pack, of all that no remote is known to have. */
export async function unpushedObjects(
  store: Store,
  rawObjects: string,
  like: Entry,
  bytesMax: number,
): Promise<string> {
  const folder = fromRaw(dirname(rawObjects));
  const run = (args: string[], input?: string) => git(folder, ['--git-dir=.', ...args], { input });
  const pushed = await run(['for-each-ref', '--format=^%(objectname)', 'refs/remotes']);
  const wanted = ['--all', '--reflog', '--indexed-objects', '--missing=allow-any', '--threads=1'];
  const pack =
    pushed && (await run(['pack-objects', '--revs', '--stdout', '-q', ...wanted], pushed.toString()));
  if (!pack) throw new PastLimit(`git could not pack what only ${folder} has`);
  if (pack.length > bytesMax)
    throw new PastLimit(
      `the history that only ${folder} has is more than a quarter of snapshots.total_bytes`,
    );

  const temporary = store.temporaryPath();
  try {
    writeFileSync(`${temporary}.pack`, pack, { mode: 0o600 });
    const name = (await run(['index-pack', `${temporary}.pack`]))?.toString().trim();
    if (!name) throw new PastLimit(`git could not index what only ${folder} has`);
    const base = { ...like, why: undefined, size: 0, mtime: 0, ctime: 0, ino: 0 };
    const files = ['idx', 'pack'].map((ending): Entry => {
      const id = store.put(readFileSync(`${temporary}.${ending}`));
      return { ...base, name: `pack-${name}.${ending}`, kind: 'file', mode: 0o444, id };
    });
    return store.putEntries([{ ...base, name: 'pack', kind: 'folder', id: store.putEntries(files) }]);
  } finally {
    for (const ending of ['pack', 'idx', 'rev']) rmSync(`${temporary}.${ending}`, { force: true });
  }
}
