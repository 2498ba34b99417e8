import { randomUUID } from 'node:crypto';
import { closeSync, constants, openSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { type Entry, type Limits, type Place, sameStamp, type WhyUnheld } from './entry.js';
import { codeOf, isMissing, onDisk, statOf, toRaw } from './paths.js';
import { type Found, PastLimit, pauser, Scan, unheld } from './scan.js';
import { idOf, type Store } from './store.js';
import { realPath } from './workspace.js';
import { namesIn, outlineOf, type Remembered } from './remembered.js';

/** As it is stored. Every path but `root` is raw. */
export interface SnapshotRecord {
  id: string;
  root: string;
  takenAt: number;
  /** What it was taken under, since `undo` runs without a config. */
  terms: Omit<Taking, 'store'>;
  places: Place[];
  unheld: { path: string; why: WhyUnheld }[];
}

/** What makes the next snapshot of a workspace quick. It names objects of `snapshot`, and lasts as long as that. */
export interface LastScan {
  snapshot: string;
  /** Changes when the answer to "is this folder ignored, and small?" may have. */
  rules: string;
  folders: [string, Remembered][];
}

export interface Taking {
  store: Store;
  limits: Limits;
  /** Files and folders that are never opened. */
  closed: string[];
}

/** Neither follows a link nor waits on a pipe that has taken a file's place. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Copies what a scan found into the store, except what the last snapshot already has. */
class Copy {
  readonly #pause = pauser();
  readonly folders = new Map<string, Remembered>();

  constructor(
    private readonly taking: Taking,
    private readonly remembered: ReadonlyMap<string, Remembered>,
    private readonly scan: Scan,
  ) {}

  async entry(path: string, found: Found, earlier?: Entry): Promise<Entry | undefined> {
    if (found.folder) return this.#folder(path, found, found.folder);
    if (found.why === 'large_folder') this.folders.set(path, { id: '', ignored: true, mtime: found.mtime });
    if (found.kind !== 'file') return found;
    if (earlier?.kind === 'file' && sameStamp(earlier, found)) return { ...found, id: earlier.id };
    await this.#pause();
    let file: number;
    try {
      file = openSync(onDisk(path), READ_FLAGS);
    } catch (error) {
      if (isMissing(error)) return undefined;
      if (!['EACCES', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
      this.scan.unheld.push({ path, why: 'unreadable' });
      return unheld(found, 'unreadable');
    }
    return { ...found, id: await this.taking.store.putFile(file, found.size).finally(() => closeSync(file)) };
  }

  async #folder(
    path: string,
    { folder: _, ...entry }: Found,
    folder: NonNullable<Found['folder']>,
  ): Promise<Entry> {
    const { store, limits } = this.taking;
    const last = this.remembered.get(path);
    if (!folder.inside) {
      this.#keep(path);
      return { ...entry, id: last?.id ?? '' };
    }
    const earlier = store.inside(last && { ...entry, id: last.id });
    const entries: Entry[] = [];
    for (const found of folder.inside) {
      const at = `${path}/${found.name}`;
      const held = await this.entry(at, found, earlier.get(found.name));
      if (held?.why === 'pushed_history') {
        const { unpushedObjects } = await import('./unpushed.js');
        entries.push({
          ...held,
          kind: 'folder',
          id: await unpushedObjects(store, at, held, limits.total_bytes / 4),
        });
      } else if (held) entries.push(held);
    }
    const id = store.putEntries(entries);
    this.folders.set(path, {
      id,
      ignored: folder.ignored,
      mtime: entry.mtime,
      outline: outlineOf(entry, entries),
    });
    return { ...entry, id };
  }

  #keep(path: string): void {
    const last = this.remembered.get(path);
    if (last) this.folders.set(path, last);
    for (const name of namesIn(last?.outline?.folders)) this.#keep(`${path}/${name}`);
  }
}

/** Takes a snapshot of these raw paths. The caller holds the store's lock. */
export async function takeSnapshot(taking: Taking, root: string, paths: string[]): Promise<SnapshotRecord> {
  const { store, limits } = taking;
  const rawRoot = toRaw(root);
  const isWhole = paths.includes(rawRoot);
  const last = isWhole ? store.read<LastScan>('scans', idOf(root)) : undefined;
  const rules = `${statOf(`${rawRoot}/.gitignore`)?.ctimeMs} ${limits.file_bytes} ${taking.closed.toSorted().join()}`;
  const isUsable = last && statOf(toRaw(store.path('snapshots', last.snapshot)));
  const remembered = new Map(isUsable ? last.folders : []);
  const closedPaths = [store.folder, ...taking.closed].map((path) => toRaw(realPath(path)));
  // With the bare names too, which are quicker to look up for each file.
  const closed = new Set([...closedPaths, ...closedPaths.map((path) => basename(path))]);

  const takenAt = Date.now();
  const scanWith = async (known: ReadonlyMap<string, Remembered>) => {
    const scan = new Scan(limits, known, closed);
    const found: (Found | undefined)[] = [];
    for (const path of paths)
      found.push(statOf(dirname(path))?.isDirectory() ? await scan.place(path) : undefined);
    return { scan, found };
  };
  const trusted = last?.rules === rules ? remembered : new Map<string, Remembered>();
  const { scan, found } = await scanWith(trusted).catch((error: unknown) => {
    // A folder that has grown may have become ignored since git was asked.
    if (error instanceof PastLimit && trusted.size > 0) return scanWith(new Map());
    throw error;
  });

  const copy = new Copy(taking, remembered, scan);
  const places: Place[] = [];
  for (const [at, path] of paths.entries())
    places.push({ path, entry: found[at] && (await copy.entry(path, found[at])) });
  const snapshot = {
    id: randomUUID(),
    root,
    takenAt,
    terms: { limits, closed: taking.closed },
    places,
    unheld: scan.unheld,
  };
  store.write('snapshots', snapshot.id, snapshot);
  if (isWhole)
    store.write('scans', idOf(root), {
      snapshot: snapshot.id,
      rules,
      folders: [...copy.folders],
    } satisfies LastScan);
  return snapshot;
}
