import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { Decimal } from 'decimal.js';
import { RE2JS } from 're2js';
import { sha256 } from '../core/hash.js';
import { isObject } from '../core/json.js';
import { calculate, finite, round, toDouble } from './arithmetic.js';
import { compileGlob } from './glob.js';
import { fail, type Meter, PATTERN_CHARS_MAX } from './limits.js';
import { capture, matches } from './regex.js';
import { readSql, stepsToRead } from './sql/sql.js';
import { isList, itemsOf, lengthOf, member, order, textOf, truthy, typeName, weigh } from './values.js';

export interface Builtin {
  /** The fewest and the most arguments. */
  arity: [number, number];
  run(args: unknown[], meter: Meter): unknown;
  /** Given where the sole argument may be a generator. */
  consume?: (items: Iterable<unknown>, meter: Meter) => unknown;
}

function text(value: unknown, meter: Meter): string {
  if (typeof value !== 'string') return fail(`expected a string, not ${typeName(value)}`);
  meter.scan(value.length);
  return value;
}

const onText = (run: (value: string, meter: Meter) => unknown): Builtin => ({
  arity: [1, 1],
  run: ([value], meter) => run(text(value, meter), meter),
});

const onTwoTexts = (run: (value: string, other: string, meter: Meter) => unknown): Builtin => ({
  arity: [2, 2],
  run: ([value, other], meter) => run(text(value, meter), text(other, meter), meter),
});

const onItems = (consume: (items: Iterable<unknown>, meter: Meter) => unknown): Builtin => ({
  arity: [1, 1],
  run: ([items], meter) => consume(paid(itemsOf(items, meter), meter), meter),
  consume,
});

function* paid(items: unknown[], meter: Meter): Iterable<unknown> {
  for (const item of items) {
    meter.spend(1);
    yield item;
  }
}

const rounding = (mode: Decimal.Rounding, most = 1): Builtin => ({
  arity: [1, most],
  run([value, places = null], meter) {
    meter.spend(100);
    return round(value, mode, places === null ? 0 : toDouble(places));
  },
});

function extreme(sign: number): Builtin {
  const ofItems = onItems((items, meter) => {
    const all = [...items];
    if (all.length === 0) fail('min and max need at least one item');
    return all.reduce((best, item) => (order(item, best, meter) * sign > 0 ? item : best));
  });
  return {
    ...ofItems,
    arity: [1, Infinity],
    run: (args, meter) => ofItems.run(args.length === 1 ? args : [args], meter),
  };
}

const search = (wanted: boolean): Builtin =>
  onItems((items) => {
    for (const item of items) if (truthy(item) === wanted) return wanted;
    return !wanted;
  });

const affix = (method: 'startsWith' | 'endsWith'): Builtin => ({
  arity: [2, 2],
  run: ([value, ends], meter) =>
    (isList(ends) ? ends : [ends]).some((end) => text(value, meter)[method](text(end, meter))),
});

function logarithm(value: unknown): number {
  return toDouble(value) > 0 ? Math.log(toDouble(value)) : fail('log needs a number above zero');
}

function listOf(items: Iterable<unknown>, meter: Meter): unknown[] {
  return Array.from(items, (item) => {
    weigh(item, meter);
    return item;
  });
}

function split(value: string, separator: string, meter: Meter): string[] {
  if (separator === '') fail('the text to look for is empty');
  meter.scan(value.length * Math.max(1, separator.length / 128));
  for (let at = value.indexOf(separator); at >= 0; at = value.indexOf(separator, at + separator.length)) {
    meter.spend(1);
  }
  return value.split(separator);
}

function join(separator: string, parts: string[], meter: Meter): string {
  meter.build(parts.reduce((chars, part) => chars + part.length + separator.length, 0));
  return parts.join(separator);
}

function glob(value: string, pattern: string, meter: Meter): boolean {
  if (pattern.length > PATTERN_CHARS_MAX) fail('the glob is too large');
  meter.spend(pattern.length * 10);
  meter.scan(value.length * pattern.length);
  return compileGlob(pattern)(value);
}

function normpath(path: string, meter: Meter): string {
  meter.spend(path.length * Math.max(1, path.length / 4096));
  return posix.normalize(path).replace(/(?<=.)\/$/s, '');
}

function sql(source: string | null, dialect: string, { allowance }: Meter): unknown {
  const steps = stepsToRead(source, dialect);
  const read = () => readSql(source, dialect);
  return steps === 0 ? read() : allowance.once(`sql ${dialect} ${source}`, () => steps, read);
}

const gitBlobSha = (content: string): string =>
  createHash('sha1')
    .update(`blob ${Buffer.byteLength(content)}\0`)
    .update(content)
    .digest('hex');

const TEXT_FUNCTIONS: Record<string, Builtin> = {
  lower: onText((value) => value.toLowerCase()),
  upper: onText((value) => value.toUpperCase()),
  strip: onText((value) => value.trim()),
  startswith: affix('startsWith'),
  endswith: affix('endsWith'),
  split: onTwoTexts(split),
  replace: {
    arity: [3, 3],
    run: ([value, old, replacement], meter) =>
      join(text(replacement, meter), split(text(value, meter), text(old, meter), meter), meter),
  },
  join: {
    arity: [2, 2],
    run([separator, items], meter) {
      const parts = itemsOf(items, meter).map((item) => text(item, meter));
      return join(text(separator, meter), parts, meter);
    },
  },
};

export const FUNCTIONS = new Map<string, Builtin>(
  Object.entries({
    ...TEXT_FUNCTIONS,
    min: extreme(-1),
    max: extreme(1),
    abs: {
      arity: [1, 1],
      run: ([value], meter) => calculate(toDouble(value) < 0 ? '-' : '+', 0, value, meter),
    },
    round: rounding(Decimal.ROUND_HALF_EVEN, 2),
    floor: rounding(Decimal.ROUND_FLOOR),
    ceil: rounding(Decimal.ROUND_CEIL),
    sqrt: { arity: [1, 1], run: ([value]) => finite(Math.sqrt(toDouble(value))) },
    log: { arity: [1, 2], run: ([value, base = Math.E]) => finite(logarithm(value) / logarithm(base)) },
    any: search(true),
    all: search(false),
    sum: onItems((items, meter) => [...items].reduce((sum, item) => calculate('+', sum, item, meter), 0)),
    list: onItems(listOf),
    sorted: onItems((items, meter) =>
      listOf(items, meter).sort((left, right) => {
        meter.spend(1);
        return order(left, right, meter);
      }),
    ),
    len: { arity: [1, 1], run: ([value], meter) => lengthOf(value, meter) },
    str: { arity: [1, 1], run: ([value], meter) => textOf(value, meter) },
    glob: onTwoTexts(glob),
    matches: onTwoTexts(matches),
    capture: onTwoTexts(capture),
    re_escape: onText((value, meter) => {
      meter.spend(value.length);
      return RE2JS.quote(value);
    }),
    normpath: onText(normpath),
    sha256: onText(sha256),
    git_blob_sha: onText(gitBlobSha),
    sql: {
      arity: [2, 2],
      run: ([value, dialect], meter) =>
        sql(value === null ? null : text(value, meter), text(dialect, meter), meter),
    },
  } satisfies Record<string, Builtin>),
);

/** The receiver is the first argument. */
export const METHODS = new Map<string, Builtin>(
  Object.entries({
    ...TEXT_FUNCTIONS,
    get: {
      arity: [2, 3],
      run([value, key, fallback = null], meter) {
        if (value !== null && !isObject(value)) fail(`${typeName(value)} has no .get`);
        const present = value !== null && typeof key === 'string' && Object.hasOwn(value, key);
        return present ? member(value, key, meter) : fallback;
      },
    },
    values: {
      arity: [1, 1],
      run: ([value], meter) =>
        isObject(value) ? listOf(Object.values(value), meter) : fail(`${typeName(value)} has no .values`),
    },
  } satisfies Record<string, Builtin>),
);
