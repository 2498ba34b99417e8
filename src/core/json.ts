// JSON that changes no number. One that a double would round becomes an `ExactNumber`. One that is only written
// in its own way, such as 1.0 or 1e3, is a plain number, and its spelling is remembered beside its holder.
import { Decimal } from 'decimal.js';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);

// Node 20 has no JSON.rawJSON, so digits cross JSON.parse and JSON.stringify in strings nobody can guess.
const MARK = `exact-${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
const MARKED = new RegExp(`"${MARK}([-+.\\deE]+)"`, 'g');
const MAY_CHANGE = /(?:^|[[:,])\s*(?:-0|-?\d{1,15}[.eE]|-?\d{16})/;

/** A JSON number that a double would round, kept digit for digit. */
export class ExactNumber {
  constructor(readonly digits: string) {}

  toJSON(): string {
    return MARK + this.digits;
  }

  toString(): string {
    return this.digits;
  }
}

const spellings = new WeakMap<object, Map<string, string>>();

/** Whether the number's value is that of its RFC 8785 form, which is the nearest double's shortest spelling. */
export function hasCanonicalValue(digits: string): boolean {
  // A double holds any 15 digits, which spares most numbers the slow comparison.
  if (/^-?[\d.]{1,15}$/.test(digits)) return true;
  const value = Number(digits);
  if (value === 0) return !/^[^eE]*[1-9]/.test(digits);
  return Number.isFinite(value) && new Decimal(digits).equals(value);
}

/** Integers beyond 2^53 are always exact, since arithmetic on their doubles would not be. */
export function numberFrom(digits: string): number | ExactNumber {
  const isLargeInteger = /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits));
  return !isLargeInteger && hasCanonicalValue(digits) ? Number(digits) : new ExactNumber(digits);
}

/** Just past the closing quote of the string whose content begins at `start`, in valid JSON. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start); ; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end + 1;
  }
}

/** Valid JSON, with a marked string in place of each number that would be written back differently. */
function markNumbers(text: string): string {
  const tokens = /"|-?\d[-+.\deE]*/g;
  let marked = '';
  let copied = 0;
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    const [token] = found;
    if (token === '"') tokens.lastIndex = endOfString(text, tokens.lastIndex);
    else if (String(Number(token)) !== token || Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER) {
      marked += `${text.slice(copied, found.index)}"${MARK}${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return copied === 0 ? text : marked + text.slice(copied);
}

function revive(this: object, key: string, value: unknown): unknown {
  if (typeof value !== 'string' || !value.startsWith(MARK)) return value;
  const digits = value.slice(MARK.length);
  const number = numberFrom(digits);
  if (typeof number === 'number')
    spellings.set(this, (spellings.get(this) ?? new Map<string, string>()).set(key, digits));
  return number;
}

export function parseJson(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  const marked = MAY_CHANGE.test(text) ? markNumbers(text) : text;
  return marked === text ? plain : JSON.parse(marked, revive);
}

/** Undefined for text that is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** A copy of an object, with more members, whose numbers are still written as they came. */
export function extended<T extends JsonObject>(original: T, more: Partial<T>): T {
  const copy = { ...original, ...more };
  const known = spellings.get(original);
  if (known) spellings.set(copy, known);
  return copy;
}

/** Puts the digits back into text that a library made with `JSON.stringify`. */
export const restoreExactNumbers = (text: string): string =>
  text.includes(MARK) ? text.replace(MARKED, '$1') : text;

function asSpelled(this: object, key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return MARK + String(value);
  const digits = typeof value === 'number' ? spellings.get(this)?.get(key) : undefined;
  // The member may have been given another value since.
  return digits !== undefined && Object.is(Number(digits), value) ? MARK + digits : value;
}

export const stringifyJson = (value: unknown, indent?: number): string =>
  restoreExactNumbers(JSON.stringify(value, asSpelled, indent));
