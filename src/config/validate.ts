import { z } from 'zod';
import { ExactNumber, isObject, numberFrom } from '../core/json.js';
import { type Path, type Problem, suggest, valueAt } from './problem.js';
import type { YamlFile } from './yaml-file.js';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

/** The keys that `schema` allows in the mapping at `path`. */
function keysAt(schema: unknown, data: unknown, path: Path): string[] {
  const [key, ...rest] = path;
  const inside = (inner: unknown) => keysAt(inner, valueAt(data, path.slice(0, 1)), rest);
  if (schema instanceof z.ZodObject) {
    return key === undefined ? Object.keys(schema.shape) : inside(schema.shape[String(key)]);
  }
  if (schema instanceof z.ZodArray) return inside(schema.element);
  if (schema instanceof z.ZodRecord) return inside(schema.valueType);
  if (schema instanceof z.ZodUnion) {
    const fits = (option: unknown) =>
      !(option instanceof z.ZodObject && schema instanceof z.ZodDiscriminatedUnion) ||
      z.safeParse(
        option.shape[schema.def.discriminator] as z.ZodType,
        valueAt(data, [schema.def.discriminator]),
      ).success;
    return schema.options.filter(fits).flatMap((option) => keysAt(option, data, path));
  }
  return schema instanceof z.ZodType && 'innerType' in schema.def
    ? keysAt(schema.def.innerType, data, path)
    : [];
}

/** Of a union's branches, the one that got past the value's type says the most; else they all speak. */
function flatten(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union' || issue.errors.length === 0) return [issue];
  const branches = issue.errors.map((issues) =>
    issues.flatMap((inner) => flatten({ ...inner, path: [...issue.path, ...inner.path] })),
  );
  const wentIn = (inner: Issue) =>
    inner.path.length > issue.path.length || inner.code === 'unrecognized_keys';
  return branches.find((issues) => issues.some(wentIn)) ?? branches.flat();
}

/** What the value at fault was surely meant as: `PORT: 8080` as text, or a variable's `8080` as a number. */
function reread(issue: Issue, value: unknown, source: YamlFile): unknown {
  if (issue.code !== 'invalid_type') return undefined;
  if (typeof value === 'string') {
    if (issue.expected === 'boolean' && /^(true|false)$/i.test(value)) return value.toLowerCase() === 'true';
    return issue.expected === 'number' && /^-?\d+(\.\d+)?$/.test(value)
      ? numberFrom(value.replace(/^0+(?=\d)/, ''))
      : undefined;
  }
  if (issue.expected === 'number' && value instanceof ExactNumber) return Number(value);
  const isScalar = typeof value === 'number' || typeof value === 'boolean' || value instanceof ExactNumber;
  if (!isScalar || issue.expected !== 'string' || source.dialect === 'ctrl') return undefined;
  return source.spellingOf(issue.path) ?? String(value);
}

/** Never quotes the value: it may be a secret. */
function expectation(issue: Issue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `expected ${issue.values.map(String).join(' or ')}`;
    case 'too_small':
      return issue.origin === 'number' ? `expected at least ${issue.minimum}` : 'must not be empty';
    case 'too_big':
      return `expected at most ${issue.maximum}${issue.origin === 'string' ? ' characters' : ''}`;
    default:
      return issue.message;
  }
}

function unknownKey(key: string, valid: string[], path: Path): Problem {
  // In `{ token:abc }` the whole of `token:abc` is the key.
  const [word = '', glued] = key.split(/[:=]/);
  const advice = glued === undefined ? suggest(word, valid) : '; a key ends with a colon and a space';
  return {
    path: [...path, key],
    message: `unknown key "${word}"${advice}`,
    namesKey: true,
    level: 'lenient',
  };
}

function describe(issues: Issue[], data: unknown): Problem[] {
  const problems = new Map<string, Problem>();
  for (const issue of issues) {
    const { path } = issue;
    const value = valueAt(data, path);
    const earlier = problems.get(JSON.stringify(path));
    let message = expectation(issue);
    if (value === undefined) message = 'is required';
    else if (value === null) message = 'has no value; give it one, or remove the key';
    else if (earlier) message = `${earlier.message}, or ${message.replace(/^expected /, '')}`;
    problems.set(JSON.stringify(path), { path, message });
  }
  return [...problems.values()];
}

/** Parses `data`, which it may change. Unknown keys are reported and dropped, so `value` can come with problems. */
export function validate<T>(
  schema: z.ZodType<T>,
  data: unknown,
  source: YamlFile,
): { value?: T; problems: Problem[] } {
  const problems: Problem[] = [];
  const alreadyReread = new Set<string>();
  for (;;) {
    const parsed = schema.safeParse(data);
    if (parsed.success) return { value: parsed.data, problems };
    const issues = parsed.error.issues.flatMap(flatten);
    let changed = false;
    for (const issue of issues) {
      const value = valueAt(data, issue.path);
      if (issue.code === 'unrecognized_keys' && isObject(value)) {
        const valid = keysAt(schema, data, issue.path);
        problems.push(...issue.keys.map((key) => unknownKey(key, valid, issue.path)));
        for (const key of issue.keys) Reflect.deleteProperty(value, key);
        changed = true;
      }
      const meant = reread(issue, value, source);
      const key = issue.path.at(-1);
      if (meant === undefined || key === undefined || alreadyReread.has(JSON.stringify(issue.path))) continue;
      alreadyReread.add(JSON.stringify(issue.path));
      Reflect.set(valueAt(data, issue.path.slice(0, -1)) as object, key, meant);
      changed = true;
    }
    if (!changed) return { problems: [...problems, ...describe(issues, data)] };
  }
}
