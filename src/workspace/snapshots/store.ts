import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import type { Entry } from './entry.js';
import { isMissing } from './paths.js';

const CHUNK_BYTES = 4 * 2 ** 20;
const SHELVES = ['objects', 'snapshots', 'steps', 'scans', 'locks', 'tmp'] as const;
const OWN_NAME =
  /^([0-9a-f]{62,64}|((shared|alone)\.\d+\.)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.(pack|idx|rev))?)$/;
type Shelf = (typeof SHELVES)[number];

export const idOf = (bytes: Buffer | string): string => createHash('sha256').update(bytes).digest('hex');

/** Reads an open file to its end, hands on each piece, and gives the id of the whole. */
export async function readPieces(file: number, each?: (piece: Buffer) => void): Promise<string> {
  const hash = createHash('sha256');
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, fs.fstatSync(file).size + 1));
  for (let length; (length = fs.readSync(file, buffer)) > 0;) {
    hash.update(buffer.subarray(0, length));
    each?.(buffer.subarray(0, length));
    if (length === CHUNK_BYTES) await new Promise(setImmediate);
  }
  return hash.digest('hex');
}

/** Objects named by their SHA-256, and small JSON records. Each appears whole or not at all. */
export class Store {
  readonly #folders = new Map<string, Map<string, Entry>>();

  constructor(readonly folder: string) {}

  prepare(): void {
    for (const shelf of SHELVES) fs.mkdirSync(this.path(shelf), { recursive: true, mode: 0o700 });
    // The folder may have been there before, and snapshots hold secrets.
    if (fs.statSync(this.folder).mode & 0o077) fs.chmodSync(this.folder, 0o700);
  }

  path = (shelf: Shelf, name = ''): string => join(this.folder, shelf, name);
  objectPath = (id: string): string => this.path('objects', `${id.slice(0, 2)}/${id.slice(2)}`);
  temporaryPath = (): string => this.path('tmp', randomUUID());

  /** Only names that the store gives, so that pruning spares whatever else its folder has. */
  names(shelf: Shelf, below = ''): string[] {
    const folder = this.path(shelf, below);
    const own = shelf === 'objects' && !below ? /^[0-9a-f]{2}$/ : OWN_NAME;
    return fs.existsSync(folder) ? fs.readdirSync(folder).filter((name) => own.test(name)) : [];
  }

  put(bytes: Buffer): string {
    const id = idOf(bytes);
    // A power cut can leave an object short.
    if (fs.statSync(this.objectPath(id), { throwIfNoEntry: false })?.size !== bytes.length)
      this.#writeWhole(this.objectPath(id), bytes);
    return id;
  }

  async putFile(file: number, size: number): Promise<string> {
    if (size <= CHUNK_BYTES) return this.put(fs.readFileSync(file));
    const temporary = this.temporaryPath();
    const copy = fs.openSync(temporary, 'wx', 0o600);
    try {
      const id = await readPieces(file, (piece) => fs.writeFileSync(copy, piece));
      this.#move(temporary, this.objectPath(id));
      return id;
    } finally {
      fs.closeSync(copy);
      fs.rmSync(temporary, { force: true });
    }
  }

  get(id: string): Buffer {
    const bytes = fs.readFileSync(this.objectPath(id));
    if (idOf(bytes) !== id) throw new Error(`${this.objectPath(id)} is damaged`);
    return bytes;
  }

  async verify(id: string): Promise<void> {
    const file = fs.openSync(this.objectPath(id), 'r');
    const found = await readPieces(file).finally(() => fs.closeSync(file));
    if (found !== id) throw new Error(`${this.objectPath(id)} is damaged`);
  }

  putEntries = (entries: Entry[]): string => this.put(Buffer.from(JSON.stringify(entries)));
  readEntries = (id: string): Entry[] => JSON.parse(this.get(id).toString()) as Entry[];

  /** What is in a folder, by name. Anything else has nothing in it. */
  inside(entry: Entry | undefined): ReadonlyMap<string, Entry> {
    if (entry?.kind !== 'folder' || !entry.id) return new Map();
    const known =
      this.#folders.get(entry.id) ?? new Map(this.readEntries(entry.id).map((it) => [it.name, it]));
    this.#folders.set(entry.id, known);
    return known;
  }

  /** Each name in either folder, with what it is in both. */
  pairs(a: Entry | undefined, b: Entry | undefined): [string, Entry | undefined, Entry | undefined][] {
    const [left, right] = [this.inside(a), this.inside(b)];
    return [...new Set([...left.keys(), ...right.keys()])]
      .sort()
      .map((name) => [name, left.get(name), right.get(name)]);
  }

  /** Undefined for a record that is gone, or that a power cut left short. */
  read<T>(shelf: Shelf, name: string): T | undefined {
    try {
      return JSON.parse(fs.readFileSync(this.path(shelf, name), 'utf8')) as T;
    } catch (error) {
      if (isMissing(error) || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  write(shelf: Shelf, name: string, record: unknown): void {
    this.#writeWhole(this.path(shelf, name), JSON.stringify(record));
  }

  remove(shelf: Shelf, name: string): void {
    fs.rmSync(this.path(shelf, name), { force: true, recursive: true });
  }

  #writeWhole(path: string, bytes: Buffer | string): void {
    const temporary = this.temporaryPath();
    fs.writeFileSync(temporary, bytes, { mode: 0o600 });
    this.#move(temporary, path);
  }

  #move(from: string, to: string): void {
    if (!fs.existsSync(dirname(to))) fs.mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
    fs.renameSync(from, to);
  }
}
