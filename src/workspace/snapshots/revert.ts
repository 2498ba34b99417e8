import { dirname } from 'node:path';
import { alike, type Entry, identical, UNHELD_TEXT } from './entry.js';
import { foldersAbove } from './paths.js';
import type { Tree } from './tree.js';

export const CHANGED_SINCE = 'It has changed again since.';
const LARGE_FILE_ENDING = '.before-undo';

/** What an earlier pass found cannot be put back, so that its last copy is not taken away. */
export interface Spared {
  ids: ReadonlySet<string>;
  stashes: boolean;
}

/** Works out, in memory, how `now` looks with the changes from `before` to `after` taken back. */
export class Revert {
  /** By raw path, why it stays as it is. An empty reason clears what a later step said about that path. */
  readonly left = new Map<string, string>();
  /** The contents that could not be put back. */
  readonly missed = new Set<string>();
  /** Files that no snapshot can hold, and that are renamed to make room. */
  readonly movedAside = new Map<string, string>();
  /** Folders that no snapshot holds any more, with what they had when one did. */
  readonly refilled = new Map<string, [string, Entry][]>();

  constructor(
    readonly before: Tree,
    readonly after: Tree,
    readonly now: Tree,
    readonly spared: Spared,
    private readonly repository: (revert: Revert, folder: string) => Promise<void>,
  ) {}

  leave(path: string, why: string): void {
    this.left.set(path, why);
    for (const entry of [this.before.get(path), ...this.before.below(path).map(([, each]) => each)])
      if (entry?.kind === 'file' && entry.size > 0) this.missed.add(entry.id);
  }

  /** Makes the folders that are missing above it. False if something else has taken the place of one. */
  put(path: string, entry: Entry): boolean {
    const folder = dirname(path);
    if (this.now.covers(folder) && this.now.get(folder)?.kind !== 'folder') {
      // A file that was named by itself is held even inside a folder that is not.
      const isNamed =
        this.now.places.some((place) => place.path === path) && this.now.get(folder)?.kind === 'unheld';
      const known = [folder, ...foldersAbove(folder).reverse()].flatMap((each) => [
        this.before.get(each),
        this.now.get(each),
      ]);
      const like = known.find((each) => each?.kind === 'folder') ?? { ...entry, kind: 'folder', mode: 0o755 };
      if (!isNamed && (this.now.get(folder) || !this.put(folder, like))) return false;
    }
    this.now.set(path, entry);
    return true;
  }

  async path(path: string): Promise<void> {
    const [before, after] = [this.before.get(path), this.after.get(path)];
    if (identical(before, after)) return;
    if (before?.kind === 'unheld') {
      if (!alike(this.now.get(path), before))
        this.leave(path, `No snapshot holds it: ${unheldText(before)}.`);
      return;
    }
    if (this.before.isGitFolder(path)) return this.repository(this, path);
    if (before?.kind !== 'folder' && this.after.isGitFolder(path) && this.now.get(path)?.kind === 'folder') {
      await this.repository(this, path);
      return this.now.get(path) ? undefined : this.#replace(path, before);
    }
    if (before?.kind === 'folder') {
      if (this.folder(path)) await this.inside(path);
      return;
    }
    if (after?.kind === 'folder' && this.now.get(path)?.kind === 'folder') {
      await this.inside(path);
      if (this.now.names(path).length === 0) return this.#replace(path, before);
      return before ? this.leave(path, 'A folder with newer files is in its place.') : undefined;
    }
    this.single(path);
  }

  async inside(path: string, wanted: (name: string) => boolean = () => true): Promise<void> {
    for (const [name] of this.now.store.pairs(this.before.get(path), this.after.get(path)))
      if (wanted(name)) await this.path(`${path}/${name}`);
  }

  /** Puts back a folder itself, and says whether what was in it can follow. */
  folder(path: string): boolean {
    const [before, after, now] = [this.before.get(path), this.after.get(path), this.now.get(path)];
    if (after?.why === 'large_folder' && now?.why === 'large_folder') {
      this.leave(
        path,
        'It has grown too large for a snapshot, so only files that are missing from it are put back.',
      );
      this.refilled.set(path, this.before.below(path));
      return false;
    }
    if (after?.kind === 'unheld' && now) {
      this.single(path);
      return this.movedAside.has(path);
    }
    if (now?.kind === 'folder') {
      if (after?.kind === 'folder' && !alike(before, after)) this.single(path);
      return true;
    }
    if (!now && after?.kind === 'folder') return true;
    if (now) this.single(path);
    else this.#replace(path, before);
    return this.now.get(path)?.kind === 'folder';
  }

  /** Puts back one entry, if it is still as the step left it. */
  single(path: string): void {
    const [before, after, now] = [this.before.get(path), this.after.get(path), this.now.get(path)];
    if (alike(now, before)) return void this.left.set(path, '');
    if (!alike(now, after)) return this.leave(path, CHANGED_SINCE);
    if (now?.kind === 'file' && now.id !== before?.id && this.spared.ids.has(now.id))
      return this.leave(path, 'It holds the contents of a file that could not be put back.');
    if (now?.kind === 'unheld') {
      const aside = path + LARGE_FILE_ENDING;
      if (!before || now.why !== 'large_file' || this.now.get(aside))
        return this.leave(path, `The undo could not be undone: ${unheldText(now)}.`);
      this.movedAside.set(path, aside);
    }
    this.#replace(path, before);
  }

  #replace(path: string, entry: Entry | undefined): void {
    if (!entry) this.now.set(path, undefined);
    else if (!this.put(path, entry)) this.leave(path, 'Something else has taken the place of its folder.');
  }
}

const unheldText = ({ why = 'unreadable' }: Entry): string => UNHELD_TEXT[why];
