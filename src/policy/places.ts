import { basename, dirname, join, parse, resolve, sep } from 'node:path';
import type { Disk } from '../core/disk.js';

export const isWithin = (place: string, root: string): boolean =>
  place === root || place.startsWith(root.endsWith(sep) ? root : root + sep);

export const foldersAbove = (path: string): string[] =>
  dirname(path) === path ? [] : [dirname(path), ...foldersAbove(dirname(path))];

/** Where the kernel goes: to it, `link/..` is the parent of the link's target. */
function walk(path: string, real: (path: string) => string): string {
  let place = parse(path).root;
  for (const segment of path.slice(place.length).split(sep)) {
    place = segment === '..' ? dirname(real(place)) : join(place, segment);
  }
  return place;
}

/**
 * Every place that an absolute path may lead to. A server may tidy it or pass it on as it is, may act on a link or
 * on its target, and may take the two Unicode spellings of a name for one. Throws where the disk cannot be read.
 */
export function placesMeant(path: string, disk: Disk): string[] {
  const places = [false, true].flatMap((anySpelling) => {
    const real = (place: string) => disk.realPath(place, anySpelling);
    const readings = new Set([resolve(path), walk(path, real)]);
    return [...readings].flatMap((each) => [real(each), join(real(dirname(each)), basename(each))]);
  });
  return [...new Set(places)];
}

/** Takes a path that cannot be followed as it is written. A server that runs as we do cannot follow it either. */
export const forgiving = (disk: Disk): Disk => ({
  ...disk,
  realPath(path, anySpelling) {
    try {
      return disk.realPath(path, anySpelling);
    } catch {
      return path;
    }
  },
});
