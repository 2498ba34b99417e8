import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { git } from './git.js';
import { fromRaw } from './paths.js';
import type { Tree } from './tree.js';

// Git rewrites these files without changing what they mean: `status` refreshes the index, and `gc` packs refs.

export const STASH = 'refs/stash';

/** What git notes in passing. It is put back where it can be, and never reported. */
export const isBookkeeping = (nameInGitFolder: string): boolean =>
  /^(logs|objects|rr-cache|info\/refs|ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|COMMIT_EDITMSG|gc\.\w+|sharedindex\.\w+)(\/|$)|\.lock$/.test(
    nameInGitFolder,
  );

const commonFolder = (folder: string) => folder.replace(/\/worktrees\/[^/]+$/, '');

/** By full name, loose or packed. The stash is a list, and is left out. */
export function refsOf(tree: Tree, folder: string): Map<string, string> {
  const packed = tree.text(`${folder}/packed-refs`).matchAll(/^([0-9a-f]+) (.+)$/gm);
  const refs = new Map([...packed].map(([, value = '', name = '']) => [name, value]));
  for (const [path, { kind }] of tree.below(`${folder}/refs`))
    if (kind === 'file' && !path.endsWith('.lock'))
      refs.set(path.slice(folder.length + 1), tree.text(path).trim());
  refs.delete(STASH);
  return refs;
}

/** The files in which the commit that stays checked out differs from the one that was before the step. */
export async function committedSince(
  { before, after, now }: Record<'before' | 'after' | 'now', Tree>,
  folder: string,
): Promise<Set<string>> {
  const common = commonFolder(folder);
  const commitOf = (head: string, tree: Tree) =>
    head.startsWith('ref: ') ? refsOf(tree, common).get(head.slice('ref: '.length)) : head;
  const [oldHead = '', head = ''] = [before, now].map((tree) => tree.text(`${folder}/HEAD`).trim());
  // A worktree has its turn before the refs, so its branch may be about to go back.
  const goesBack = commitOf(head, now) === commitOf(head, after);
  const [from, to] = [commitOf(oldHead, before), commitOf(head, goesBack ? before : now)];
  if (!to || from === to || !/^[0-9a-f]+$/.test(`${from ?? ''}${to}`)) return new Set();
  const [command, ...commits] = from ? ['diff-tree', from, to] : ['ls-tree', to];
  const names = await git(fromRaw(common), ['--git-dir=.', command, '-r', '-z', '--name-only', ...commits]);
  return new Set(names?.toString('latin1').split('\0'));
}

/** The lines of the stash's log, oldest first, without the first field, which git rewrites when one is dropped. */
export const stashesOf = (tree: Tree, folder: string): string[] =>
  tree
    .text(`${folder}/logs/${STASH}`)
    .split('\n')
    .filter(Boolean)
    .map((line) => line.slice(line.indexOf(' ') + 1));

/** Runs git on a copy of an index, in an empty repository of our own. */
async function onIndex<T>(
  tree: Tree,
  folder: string,
  work: (run: (args: string[], input?: Buffer) => Promise<Buffer | undefined>, file: string) => Promise<T>,
): Promise<T> {
  const scratch = tree.store.temporaryPath();
  const config = tree.text(`${commonFolder(folder)}/config`);
  const format = '[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n';
  try {
    for (const name of ['objects', 'refs']) mkdirSync(`${scratch}/.git/${name}`, { recursive: true });
    writeFileSync(`${scratch}/.git/HEAD`, 'ref: refs/heads/main\n');
    if (/objectformat\s*=\s*sha256/i.test(config)) writeFileSync(`${scratch}/.git/config`, format);
    for (const name of tree.names(folder).filter((each) => /^(index|sharedindex\.\w+)$/.test(each)))
      writeFileSync(`${scratch}/.git/${name}`, tree.text(`${folder}/${name}`), 'latin1');
    const env = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
    return await work((args, input) => git(scratch, args, { input, env }), `${scratch}/.git/index`);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** By path, its `TAG MODE OBJECT STAGE` lines. Undefined if git cannot read the index. */
export async function indexOf(tree: Tree, folder: string): Promise<Map<string, string> | undefined> {
  const staged = new Map<string, string>();
  if (!tree.get(`${folder}/index`)) return staged;
  const listed = await onIndex(tree, folder, (run) => run(['ls-files', '--stage', '-v', '-z']));
  if (!listed) return undefined;
  for (const line of listed.toString('latin1').split('\0').filter(Boolean)) {
    const path = line.slice(line.indexOf('\t') + 1);
    staged.set(path, `${staged.get(path) ?? ''}${line.slice(0, line.indexOf('\t'))}\n`);
  }
  return staged;
}

/** The bytes of the index with these paths set to these lines, or taken out. */
export function indexWith(
  tree: Tree,
  folder: string,
  paths: Map<string, string | undefined>,
  idLength: number,
) {
  const removals = [...paths.keys()].map((path) => `0 ${'0'.repeat(idLength)}\t${path}\0`);
  const additions = [...paths].flatMap(([path, lines = '']) =>
    lines.split('\n').flatMap((line) => (line ? `${line.slice(2)}\t${path}\0` : [])),
  );
  const input = Buffer.from([...removals, ...additions].join(''), 'latin1');
  return onIndex(tree, folder, async (run, file) =>
    (await run(['update-index', '--no-split-index', '-z', '--index-info'], input))
      ? readFileSync(file)
      : undefined,
  );
}

export const differingKeys = <T>(a: ReadonlyMap<string, T>, b: ReadonlyMap<string, T>): string[] =>
  [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key) !== b.get(key)).sort();
