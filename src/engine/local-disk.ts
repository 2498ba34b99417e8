import { readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Disk } from '../core/disk.js';

const LINKS_MAX = 40;

function ifThere<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

const namesIn = (folder: string) => ifThere(() => readdirSync(folder)) ?? [];
const linkAt = (path: string) => ifThere(() => readlinkSync(path));

function nameOnDisk(folder: string, name: string): string {
  // Plain names have one spelling, unless they hold a K, which the Kelvin sign also spells.
  if (/^[\w .-]*$/.test(name) && !name.includes('K')) return name;
  const names = namesIn(folder);
  const composed = name.normalize('NFC');
  return names.includes(name) ? name : (names.find((each) => each.normalize('NFC') === composed) ?? name);
}

function realPath(path: string, anySpelling = false): string {
  let links = 0;
  function follow(place: string): string {
    try {
      return realpathSync.native(place);
    } catch (error) {
      const isMissing = ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
      if (!isMissing || dirname(place) === place || links > LINKS_MAX) throw error;
      const folder = follow(dirname(place));
      const here = join(folder, anySpelling ? nameOnDisk(folder, basename(place)) : basename(place));
      const link = linkAt(here);
      if (link === undefined) return here;
      links++;
      return follow(resolve(folder, link));
    }
  }
  return follow(path);
}

export const localDisk: Disk = {
  realPath,
  stat(path) {
    const stats = ifThere(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
    return stats && { id: `${stats.dev}:${stats.ino}`, hasOtherNames: stats.isFile() && stats.nlink > 1 };
  },
  isLink: (path) => linkAt(path) !== undefined,
  namesIn,
};
