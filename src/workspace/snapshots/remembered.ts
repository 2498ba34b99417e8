import { lstatSync } from 'node:fs';
import type { Entry } from './entry.js';
import { onDisk } from './paths.js';

/** What the last snapshot found in a folder. */
export interface Remembered {
  /** Its stored entries. Empty for a folder that was too large, which `mtime` then tells again. */
  id: string;
  ignored: boolean;
  mtime: number;
  /** Absent unless all that is directly in it was held, and had times that can be trusted. */
  outline?: Outline;
}

/** Enough to tell that a folder is unchanged without listing it. Names are joined by slashes. */
interface Outline {
  ctime: number;
  ino: number;
  files: string;
  folders: string;
  checksum: number;
  bytes: number;
}

export interface Size {
  entries: number;
  bytes: number;
}

/** Any change to a file moves its ctime. The remainders keep the sum exact enough to show it. */
const weigh = (at: number, ctime: number, mtime: number, size: number): number =>
  (at + 1) * ((ctime % 999_983) + (mtime % 1009) + (size % 1013));

export const namesIn = (joined = ''): string[] => (joined ? joined.split('/') : []);

export function outlineOf({ ctime, ino }: Entry, inside: Entry[]): Outline | undefined {
  if (ctime === 0 || inside.some((each) => each.why || each.ctime === 0)) return undefined;
  const [files, folders] = [
    inside.filter(({ kind }) => kind !== 'folder'),
    inside.filter(({ kind }) => kind === 'folder'),
  ];
  return {
    ctime,
    ino,
    files: files.map(({ name }) => name).join('/'),
    folders: folders.map(({ name }) => name).join('/'),
    checksum: files.reduce((sum, each, at) => sum + weigh(at, each.ctime, each.mtime, each.size), 0),
    bytes: files.reduce((sum, { size }) => sum + size, 0),
  };
}

function fits(path: string, outline: Outline, files: string[]): boolean {
  try {
    const own = lstatSync(onDisk(path));
    if (own.ctimeMs !== outline.ctime || own.ino !== outline.ino) return false;
    let checksum = 0;
    const isPlain = typeof onDisk(path + outline.files) === 'string';
    for (let at = 0; at < files.length; at++) {
      const file = `${path}/${files[at]}`;
      const { ctimeMs, mtimeMs, size } = lstatSync(isPlain ? file : onDisk(file));
      checksum += weigh(at, ctimeMs, mtimeMs, size);
    }
    return checksum === outline.checksum;
  } catch {
    return false;
  }
}

/** Gives a function that says how much a folder holds, if nothing below it has changed. This is most of a warm snapshot. */
export function unchangedFinder(
  remembered: ReadonlyMap<string, Remembered>,
  pause: () => Promise<void> | undefined,
) {
  const found = new Map<string, Size | undefined>();
  return async function unchanged(path: string): Promise<Size | undefined> {
    const outline = remembered.get(path)?.outline;
    if (!outline || found.has(path)) return found.get(path);
    found.set(path, undefined);
    await pause();
    const files = namesIn(outline.files);
    if (!fits(path, outline, files)) return undefined;
    const size = { entries: files.length, bytes: outline.bytes };
    for (const name of namesIn(outline.folders)) {
      const below = await unchanged(`${path}/${name}`);
      if (!below) return undefined;
      size.entries += below.entries + 1;
      size.bytes += below.bytes;
    }
    found.set(path, size);
    return size;
  };
}
