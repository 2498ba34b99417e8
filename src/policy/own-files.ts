import { join } from 'node:path';
import { isUrl } from '../config/paths.js';
import type { Config } from '../config/schema.js';
import type { Disk } from '../core/disk.js';
import { foldersAbove, isWithin } from './places.js';

/** A file or folder that the gateway rests on. Whoever reads or changes it can get past the gate. */
export interface OwnFile {
  path: string;
  kind: 'state folder' | 'config' | 'env file' | 'ledger' | 'key' | 'checkpoint folder';
}

const SQLITE_SUFFIXES = ['', '-wal', '-shm', '-journal'];

export function ownFiles(config: Config): OwnFile[] {
  const { state, files, env_file, ledger, signing_key, secrets_key, checkpoints, temporal } = config;
  const as = (kind: OwnFile['kind'], ...paths: (string | undefined)[]) =>
    paths.flatMap((path) => (path === undefined || isUrl(path) ? [] : { path, kind }));
  return [
    ...as('state folder', state),
    ...as('env file', env_file),
    ...as('config', ...files.filter((file) => file !== env_file)),
    ...as('ledger', ...SQLITE_SUFFIXES.map((suffix) => ledger && ledger + suffix)),
    ...as('key', signing_key, secrets_key, typeof temporal.tls === 'object' ? temporal.tls.key : undefined),
    ...as('checkpoint folder', checkpoints?.to),
  ];
}

const folded = (path: string) => path.normalize('NFC').toLowerCase();

/**
 * Looks at the disk as it is now, and gives a function that finds which of these files a place is or lies in.
 * Files are told by their identity, so hard links, mounts and letter case change nothing.
 */
export function ownFileFinder(files: OwnFile[], disk: Disk) {
  const idOf = (path: string) => disk.stat(path)?.id;
  const known = files.map((file) => {
    const real = disk.realPath(file.path);
    return { file, real, id: idOf(real) };
  });

  return (place: string, orHolds: boolean): OwnFile | undefined => {
    const itself = disk.stat(place);
    const ids = [itself?.id, ...foldersAbove(place).map(idOf)];
    const isAmong = (paths: string[]) => itself !== undefined && paths.map(idOf).includes(itself.id);
    return known.find(({ file, real, id }) => {
      // A file that is not there yet cannot say whether its name would be folded.
      if (id === undefined ? isWithin(folded(place), folded(real)) : ids.includes(id)) return true;
      if (itself?.hasOtherNames) return isAmong(disk.namesIn(real).map((name) => join(real, name)));
      return orHolds && isAmong([real, file.path].flatMap(foldersAbove));
    })?.file;
  };
}
