import { ExactNumber, isObject, type JsonObject } from '../core/json.js';

const MASK = '[redacted]';
/** A shorter value, such as a card's three-digit code, is masked only where it stands as a word. */
const SUBSTRING_CHARS_MIN = 4;
/** Past this many values, the shorter ones are masked only where they are a whole string. */
const SEARCHED_VALUES_MAX = 256;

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
    // Results often hold JSON as text, where the value appears escaped.
    found.add(String(value)).add(JSON.stringify(String(value)).slice(1, -1));
  }
}

function maskIn(text: string, secret: string): string {
  if (secret.length >= SUBSTRING_CHARS_MIN) return text.replaceAll(secret, MASK);
  return text.replaceAll(secret, (whole, at: number) =>
    /[\w-]/.test(text.charAt(at - 1) + text.charAt(at + whole.length)) ? whole : MASK,
  );
}

/** Masks the named keys at any depth, in any letter case, and the values they had in `args` wherever those recur. */
export function createRedactor(args: JsonObject, names: string[]): <T>(value: T) => T {
  if (names.length === 0) return (value) => value;
  const keys = new Set(names.map((name) => name.toLowerCase()));
  const isSecret = (key: string) => keys.has(key.toLowerCase());
  const secrets = new Set<string>();
  collect(args, isSecret, secrets);
  const searched = [...secrets].sort((a, b) => b.length - a.length).slice(0, SEARCHED_VALUES_MAX);
  const maskText = (text: string) => (secrets.has(text) ? MASK : searched.reduce(maskIn, text));

  function mask(value: unknown): unknown {
    if (typeof value === 'string') return maskText(value);
    if (isScalar(value)) {
      return String(value).length >= SUBSTRING_CHARS_MIN && secrets.has(String(value)) ? MASK : value;
    }
    if (Array.isArray(value)) return value.map(mask);
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, isSecret(key) ? MASK : mask(item)]),
    );
  }
  return <T>(value: T) => mask(value) as T;
}
