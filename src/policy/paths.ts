import { basename, dirname, isAbsolute, join, parse, resolve, sep } from 'node:path';
import { isObject, type JsonObject } from '../core/json.js';
import type { JudgeInput } from '../core/judgement.js';
import type { Denial } from './denial.js';

const PATH_CHARS_MAX = 4096;

type RealPath = NonNullable<JudgeInput['realPath']>;

/** `files.path` reaches into objects, and through lists at any step. */
function valuesAt(value: unknown, keys: string[]): unknown[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, keys));
  const [key, ...rest] = keys;
  if (key === undefined || !isObject(value)) return [value];
  const whole = keys.join('.');
  const dotted = rest.length > 0 && Object.hasOwn(value, whole) ? valuesAt(value[whole], []) : [];
  return [...dotted, ...(Object.hasOwn(value, key) ? valuesAt(value[key], rest) : [])];
}

/** Forms that each server reads in its own way, so that nobody can say where they lead. */
function unclearForm(path: string): string | undefined {
  if (path.length > PATH_CHARS_MAX) return `is longer than ${PATH_CHARS_MAX} characters`;
  if (!isAbsolute(path)) return 'is not an absolute path';
  if (path.includes('\0')) return 'holds a NUL character';
  if (/[\s'"]$/.test(path)) return 'ends in a space or a quote, which some servers strip';
  if (sep === '/' && /\\\.\.|\.\.\\/.test(path)) return 'has .. beside a backslash';
  return undefined;
}

/** Where the kernel goes: to it, `link/..` is the parent of the link's target. */
async function walk(path: string, realPath: RealPath): Promise<string> {
  let place = parse(path).root;
  for (const segment of path.slice(place.length).split(sep)) {
    place = segment === '..' ? dirname(await realPath(place)) : join(place, segment);
  }
  return place;
}

/** A server may tidy a path or pass it on as it is, and may act on a link or on its target. */
async function placesMeant(path: string, realPath: RealPath): Promise<string[]> {
  const places = [];
  for (const reading of new Set([resolve(path), await walk(path, realPath)])) {
    places.push(await realPath(reading), join(await realPath(dirname(reading)), basename(reading)));
  }
  return places;
}

const isWithin = (place: string, root: string): boolean =>
  place === root || place.startsWith(root.endsWith(sep) ? root : root + sep);

async function problemWith(path: unknown, allow: string[], realPath: RealPath): Promise<string | undefined> {
  if (typeof path !== 'string') return 'is not a path';
  const unclear = unclearForm(path);
  if (unclear) return unclear;
  try {
    const roots = (await Promise.all(allow.map((root) => placesMeant(resolve(root), realPath)))).flat();
    const places = await placesMeant(path, realPath);
    const inside = places.every((place) => roots.some((root) => isWithin(place, root)));
    return inside ? undefined : 'leads outside the allowed folders';
  } catch {
    return 'could not be resolved';
  }
}

export async function checkPaths(
  rule: { args: string[]; allow: string[] },
  args: JsonObject,
  realPath: RealPath = (path) => Promise.resolve(path),
): Promise<Denial | undefined> {
  for (const name of rule.args) {
    for (const path of new Set(valuesAt(args, name.split('.')))) {
      const problem = await problemWith(path, rule.allow, realPath);
      if (problem === undefined) continue;
      return {
        reason: `The argument \`${name}\` ${problem}`,
        detail: `Give an absolute path inside ${rule.allow.join(' or ') || 'an allowed folder'}.`,
      };
    }
  }
  return undefined;
}
