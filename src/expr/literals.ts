import { Decimal } from 'decimal.js';
import { ExactNumber, hasCanonicalValue } from '../core/json.js';
import { fromInteger } from './arithmetic.js';
import { fail, INTEGER_DIGITS_MAX } from './limits.js';

const STRING = /^([a-z]*)('''|"""|'|")(.*)\2$/is;
const ESCAPE = /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-7]{1,3}|.)/gs;
const ESCAPED = new Map(
  Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\n': '' }),
);

export function readString(source: string, offset: number): string {
  const [, prefix = '', , body] = STRING.exec(source) ?? [];
  if (body === undefined) return fail('the string is not closed', offset);
  if (/b/i.test(prefix)) fail('bytes are not supported', offset);
  if (/r/i.test(prefix)) return body;
  return body.replace(ESCAPE, (whole, code: string) => {
    if (/^[xuUN]$/.test(code)) fail(`the escape \\${code} is incomplete or not supported`, offset);
    if (!/^[xuU0-7]/.test(code)) return ESCAPED.get(code) ?? (`\\'"`.includes(code) ? code : whole);
    const point = /^\d/.test(code) ? parseInt(code, 8) : parseInt(code.slice(1), 16);
    return point <= 0x10ffff ? String.fromCodePoint(point) : fail('the escape is not a character', offset);
  });
}

export function readNumber(source: string, offset: number): unknown {
  const digits = source.replaceAll('_', '');
  if (/__|_$|^0[\d_]*[1-9][\d_]*$|j$/i.test(source)) fail(`${source} is not a valid number`, offset);
  if (digits.length < INTEGER_DIGITS_MAX / 2 && /^(0[box].+|\d+)$/i.test(digits)) {
    return fromInteger(BigInt(digits));
  }
  if (!Number.isFinite(Number(digits))) fail('the number is too large', offset);
  // Python also takes `.5` and `5.`, which JSON does not.
  return hasCanonicalValue(digits) ? Number(digits) : new ExactNumber(new Decimal(digits).toString());
}
