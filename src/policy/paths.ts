import { isAbsolute, resolve, sep } from 'node:path';
import type { Disk } from '../core/disk.js';
import { isObject, type JsonObject } from '../core/json.js';
import type { Denial } from './denial.js';
import { isWithin, placesMeant } from './places.js';

export const PATH_CHARS_MAX = 4096;

/** `files.path` reaches into objects, and through lists at any step. */
export function valuesAt(value: unknown, keys: string[]): unknown[] {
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

function problemWith(path: unknown, allow: string[], disk: Disk): string | undefined {
  if (typeof path !== 'string') return 'is not a path';
  const unclear = unclearForm(path);
  if (unclear) return unclear;
  try {
    const roots = allow.flatMap((root) => placesMeant(resolve(root), disk));
    const places = placesMeant(path, disk);
    const inside = places.every((place) => roots.some((root) => isWithin(place, root)));
    return inside ? undefined : 'leads outside the allowed folders';
  } catch {
    return 'could not be resolved';
  }
}

export function checkPaths(
  rule: { args: string[]; allow: string[] },
  args: JsonObject,
  disk: Disk,
): Denial | undefined {
  for (const name of rule.args) {
    for (const path of new Set(valuesAt(args, name.split('.')))) {
      const problem = problemWith(path, rule.allow, disk);
      if (problem === undefined) continue;
      return {
        reason: `The argument \`${name}\` ${problem}`,
        detail: `Give an absolute path inside ${rule.allow.join(' or ') || 'an allowed folder'}.`,
      };
    }
  }
  return undefined;
}
