import { distance } from 'fastest-levenshtein';

export type Path = readonly PropertyKey[];

/** Something wrong at one place in a config. */
export interface Problem {
  path: Path;
  message: string;
  /** A `warning` never stops a load. A `lenient` one stops it except in ctrl's files, since ctrl loads them. */
  level?: 'warning' | 'lenient';
  /** The message names the last key of the path, so the path is shown without it. */
  namesKey?: boolean;
}

export const pathText = (path: Path): string =>
  path.map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at ? '.' : ''}${String(key)}`)).join('');

/** Edits count against the length, or every short name would be near to every word. */
export function suggest(word: string, valid: readonly string[]): string {
  const farness = (name: string) =>
    distance(word.toLowerCase(), name.toLowerCase()) / Math.max(word.length, name.length);
  const [nearest] = valid.toSorted((left, right) => farness(left) - farness(right));
  return nearest === undefined ? '' : `; did you mean "${nearest}"?`;
}

export const valueAt = (data: unknown, path: Path): unknown =>
  path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], data);

/** A copy of `value` in which `change` has replaced everything that is not a list or a plain mapping. */
export function mapLeaves(
  value: unknown,
  change: (leaf: unknown, path: Path) => unknown,
  path: Path = [],
): unknown {
  if (Array.isArray(value)) return value.map((item, at) => mapLeaves(item, change, [...path, at]));
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype) {
    return change(value, path);
  }
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change, [...path, key])]),
  );
}
