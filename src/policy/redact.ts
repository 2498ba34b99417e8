import { ExactNumber, isObject, type JsonObject } from '../core/json.js';
import type { Judgement } from '../core/judgement.js';
import type { Scope } from '../expr/index.js';
import { secretFinder, type Span, SUBSTRING_CHARS_MIN } from './find-secrets.js';
import { findTokens } from './find-tokens.js';

export const MASK = '[redacted]';
/** Such a key names a field, and masking it would hide what an argument is for. */
const FIELD_NAME = /^[a-z_]{1,20}$/i;

/** How an argument of `mask_tokens` stands among the names that `redact` gives. */
export const tokensIn = (name: string): string => `tokens in ${name}`;

export type Redactor = <T>(value: T) => T;

const isScalar = (value: unknown): value is string | number | ExactNumber =>
  typeof value === 'string' || typeof value === 'number' || value instanceof ExactNumber;

function collect(
  value: unknown,
  isSecret: (key: string) => boolean,
  found: Set<string>,
  inside = false,
): void {
  if (Array.isArray(value) || isObject(value)) {
    for (const [key, item] of Object.entries(value)) collect(item, isSecret, found, inside || isSecret(key));
  } else if (inside && isScalar(value) && String(value).trim() !== '') {
    found.add(String(value));
  }
}

function maskSpans(text: string, spans: Span[]): string {
  let masked = '';
  let done = 0;
  for (const [start, end] of spans.sort(([left], [right]) => left - right)) {
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

export function secretNames(names: string[]): (key: string) => boolean {
  const keys = new Set(names.map((name) => name.toLowerCase()));
  return (key) => keys.has(key.toLowerCase());
}

/** Masks the named keys at any depth, in any letter case, and the values they had in `args` wherever those recur. */
export function createRedactor(args: JsonObject, names: string[]): Redactor {
  if (names.length === 0) return (value) => value;
  const isSecret = secretNames(names);
  const secrets = new Set<string>();
  collect(args, isSecret, secrets);
  for (const [name, value] of Object.entries(args)) {
    if (typeof value === 'string' && names.includes(tokensIn(name)))
      for (const token of findTokens(value)) secrets.add(token);
  }
  const find = secretFinder(secrets);
  const maskText = (text: string) => (secrets.size === 0 ? text : maskSpans(text, find(text)));

  /** Numbered, so that two masked keys stay two. */
  function maskKey(key: string, at: number): string {
    const masked = FIELD_NAME.test(key) ? key : maskText(key);
    return masked === key ? key : `${masked} #${at + 1}`;
  }

  function mask(value: unknown): unknown {
    if (typeof value === 'string') return maskText(value);
    if (isScalar(value)) {
      return String(value).length >= SUBSTRING_CHARS_MIN && secrets.has(String(value)) ? MASK : value;
    }
    if (Array.isArray(value)) return value.map(mask);
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item], at) => [maskKey(key, at), isSecret(key) ? MASK : mask(item)]),
    );
  }
  return <T>(value: T) => mask(value) as T;
}

/** For expressions whose value is shown. Masking comes first, since they may cut or change a value. */
export const redactedScope = (scope: Scope, redact: Redactor): Scope => ({
  ...scope,
  args: redact(scope.args),
  ...('context' in scope && { context: redact(scope.context) }),
});

/** A redacted value takes the place of an earlier one, which is as secret. Names the context that holds that one. */
export function hideReplaced(
  { diff, context }: Pick<Judgement, 'diff' | 'context'>,
  mask: Redactor,
): { diff: Judgement['diff']; names: string[] } {
  if (!diff?.before || mask(diff.after) !== MASK) return { diff, names: [] };
  const before = mask(diff.before);
  const names = Object.keys(context).filter((name) => mask(context[name]) === before);
  return { diff: { before: MASK, after: MASK }, names };
}
