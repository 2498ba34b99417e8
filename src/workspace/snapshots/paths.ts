import { lstatSync, type Stats } from 'node:fs';
import { dirname, relative } from 'node:path';

// A file's name need not be UTF-8. In this folder a "raw" path is a string with one character for each byte.

const NOT_ASCII = /[\u0080-\uffff]/;

export const toRaw = (path: string): string => Buffer.from(path).toString('latin1');
export const fromRaw = (raw: string): string => Buffer.from(raw, 'latin1').toString();

/** What `node:fs` takes for a raw path. */
export const onDisk = (raw: string): string | Buffer =>
  NOT_ASCII.test(raw) ? Buffer.from(raw, 'latin1') : raw;

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === '/' ? folder : `${folder}/`);

export const shownPath = (raw: string, rawRoot: string): string => fromRaw(relative(rawRoot, raw)) || '.';

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export const isMissing = (error: unknown): boolean => ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '');

export function statOf(raw: string): Stats | undefined {
  try {
    return lstatSync(onDisk(raw));
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** The folders that lead to a path, from the top down. */
export const foldersAbove = (path: string): string[] =>
  dirname(path) === path ? [] : [...foldersAbove(dirname(path)), dirname(path)];
