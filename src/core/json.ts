import { Decimal } from 'decimal.js';
import { visit } from 'jsonc-parser';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);

// Node 20 has no JSON.rawJSON, so digits cross JSON.parse and JSON.stringify in strings nobody can guess.
const MARK = `exact-${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
const MARKED = new RegExp(`"${MARK}([-+.\\deE]+)"`, 'g');
const MAY_BE_INEXACT = /[[:,]\s*-?(?:\d{16}|[\d.]+[eE][+-]?\d\d)/;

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

function wouldRound(digits: string): boolean {
  const value = Number(digits);
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
  return /^-?\d+$/.test(digits) || !new Decimal(digits).equals(value) || !Number.isFinite(value);
}

/** `JSON.parse`, except that a number beyond 2^53 becomes an `ExactNumber`. */
export function parseJson(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  if (!MAY_BE_INEXACT.test(text)) return plain;
  let marked = '';
  let copied = 0;
  visit(text, {
    onLiteralValue(value, offset, length) {
      if (typeof value !== 'number') return;
      const digits = text.slice(offset, offset + length);
      if (!wouldRound(digits)) return;
      marked += `${text.slice(copied, offset)}"${MARK}${digits}"`;
      copied = offset + length;
    },
  });
  if (copied === 0) return plain;
  return JSON.parse(marked + text.slice(copied), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value,
  );
}

/** Undefined for text that is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Puts the digits back into text that a library made with `JSON.stringify`. */
export const restoreExactNumbers = (text: string): string =>
  text.includes(MARK) ? text.replace(MARKED, '$1') : text;

export const stringifyJson = (value: unknown, indent?: number): string =>
  restoreExactNumbers(JSON.stringify(value, null, indent));
