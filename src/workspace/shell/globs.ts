import { readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';

// Unicode's noncharacters stand for what a word's text cannot hold.
/** A part of a value that is known only when the command runs. */
export const UNKNOWN = '\uFDD0';
/** An unquoted `*`, and an unquoted `?` or `[…]`. */
export const STAR = '\uFDD1';
export const ONE = '\uFDD2';

const MATCHES_MAX = 2000;

export const isKnown = (value: string): boolean => !value.includes(UNKNOWN);
export const temporaryFolders = (): string[] => [tmpdir(), '/tmp', '/var/tmp'];
const isPattern = (text: string) => text.includes(STAR) || text.includes(ONE);
const escaped = (text: string) => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');

export const sourceOfGlob = (glob: string): string =>
  glob.replace(/\[!?\w[\w-]*\]|[^]/g, (piece) => {
    if (piece.length > 1) return piece.replace('[!', '[^');
    return piece === '*' ? '[^]*' : piece === '?' ? '[^]' : escaped(piece);
  });

/** Whether a name is among these globs, which have spaces between them. */
export const among = (name: string, globs: string | undefined): boolean =>
  globs !== undefined &&
  globs
    .split(/\s+/)
    .some((glob) => (/[*?[]/.test(glob) ? new RegExp(`^${sourceOfGlob(glob)}$`).test(name) : glob === name));

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** The paths that a pattern stands for. With too many to list, the part from its first wildcard is unknown. */
export function expandGlob(pattern: string, cwd: string): string[] {
  if (!isPattern(pattern)) return [pattern];
  const vague = [pattern.replace(/^(?=[\uFDD1\uFDD2])/, './').replace(/[\uFDD1\uFDD2]+/g, UNKNOWN)];
  if (!isKnown(pattern) || pattern.includes(STAR + STAR) || !(isKnown(cwd) || pattern.startsWith('/')))
    return vague;
  // All that a temporary folder holds is other programs' too, and not a list of scratch files.
  const all = resolve(cwd, pattern);
  if (temporaryFolders().some((folder) => `${all}/`.startsWith(`${folder}/${STAR}/`))) return vague;
  let found = [''];
  for (const [at, segment] of pattern.split('/').entries()) {
    const starts = found.map((path) => (at === 0 ? path : `${path}/`));
    const source = escaped(segment).replaceAll(STAR, '[^]*').replaceAll(ONE, '[^]');
    const fits = new RegExp(`^${segment.startsWith('.') ? '' : '(?!\\.)'}${source}$`);
    found = starts.flatMap((start) =>
      isPattern(segment)
        ? namesIn(resolve(cwd, start))
            .filter((name) => fits.test(name))
            .map((name) => start + name)
        : start + segment,
    );
    if (found.length > MATCHES_MAX) return vague;
  }
  return found.length > 0 ? found : [pattern.replaceAll(STAR, '*').replaceAll(ONE, '?')];
}
