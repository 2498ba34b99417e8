import { basename, dirname } from 'node:path';
import { type Entry, isGitFolder, type Place } from './entry.js';
import { isWithin } from './paths.js';
import type { Store } from './store.js';
import type { SnapshotRecord } from './take.js';

/** A snapshot to look things up in by raw path, with changes that exist only in memory. */
export class Tree {
  /** By folder, then by name. Undefined removes. */
  readonly #edits = new Map<string, Map<string, Entry | undefined>>();
  readonly #places: Map<string, Entry | undefined>;

  constructor(
    readonly store: Store,
    readonly places: Place[],
  ) {
    this.#places = new Map(places.map(({ path, entry }) => [path, entry]));
  }

  covers = (path: string): boolean => this.places.some((place) => isWithin(path, place.path));

  /** As the snapshot has it. Whatever lies in something that is not held is not held either. */
  original(path: string): Entry | undefined {
    if (this.#places.has(path) || path === '/') return this.#places.get(path);
    const folder = this.original(dirname(path));
    return folder?.kind === 'unheld' ? folder : this.store.inside(folder).get(basename(path));
  }

  get(path: string): Entry | undefined {
    const edited = this.#edits.get(dirname(path));
    return edited?.has(basename(path)) ? edited.get(basename(path)) : this.original(path);
  }

  /** A folder is set without what is in it. */
  set(path: string, entry: Entry | undefined): void {
    const edited = this.#edits.get(dirname(path)) ?? new Map<string, Entry | undefined>();
    this.#edits.set(
      dirname(path),
      edited.set(basename(path), entry?.kind === 'folder' ? { ...entry, id: '' } : entry),
    );
  }

  names(path: string): string[] {
    const all = new Set([
      ...this.store.inside(this.original(path)).keys(),
      ...(this.#edits.get(path)?.keys() ?? []),
    ]);
    return [...all].filter((name) => this.get(`${path}/${name}`)).sort();
  }

  /** Everything below a folder, each folder before what is in it. */
  below(path: string): [string, Entry][] {
    return this.names(path).flatMap((name): [string, Entry][] => {
      const at = `${path}/${name}`;
      return [[at, this.get(at) as Entry], ...this.below(at)];
    });
  }

  /** A file's bytes, one character for each. Empty if there is no file. */
  text(path: string): string {
    const entry = this.get(path);
    return entry?.kind === 'file' ? this.store.get(entry.id).toString('latin1') : '';
  }

  isGitFolder = (path: string): boolean =>
    this.get(path)?.kind === 'folder' && isGitFolder((name) => this.get(`${path}/${name}`) !== undefined);

  /** Each folder comes before what is in it. */
  editedPaths = (): string[] =>
    [...this.#edits]
      .flatMap(([folder, names]) => [...names.keys()].map((name) => `${folder}/${name}`))
      .sort();

  copy(): Tree {
    const copy = new Tree(this.store, this.places);
    for (const [folder, names] of this.#edits) copy.#edits.set(folder, new Map(names));
    return copy;
  }

  /** The places with the edits written into the store, so that they compare like those of any snapshot. */
  edited(): Place[] {
    const folders = [...this.#edits.keys()];
    const written = (path: string, touched: string[]): Entry | undefined => {
      const entry = this.get(path);
      const below = touched.filter((folder) => isWithin(folder, path));
      if (entry?.kind !== 'folder' || (entry.id && below.length === 0))
        return entry && { ...entry, name: basename(path) };
      const inside = this.names(path).flatMap((name) => written(`${path}/${name}`, below) ?? []);
      return { ...entry, name: basename(path), id: this.store.putEntries(inside) };
    };
    return this.places.map(({ path }) => ({ path, entry: written(path, folders) }));
  }
}

export function treeOf(store: Store, snapshot: string): Tree {
  const record = store.read<SnapshotRecord>('snapshots', snapshot);
  if (!record) throw new Error('its snapshot has been pruned');
  return new Tree(store, record.places);
}
