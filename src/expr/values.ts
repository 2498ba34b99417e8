import { Decimal } from 'decimal.js';
import { canonicalJson } from '../core/hash.js';
import { ExactNumber, isObject } from '../core/json.js';
import { fail, type Meter } from './limits.js';

export type Numeric = number | boolean | ExactNumber;

const SURROGATE = /[\uD800-\uDFFF]/;

export const isList = (value: unknown): value is unknown[] => Array.isArray(value);

export const isNumeric = (value: unknown): value is Numeric =>
  typeof value === 'number' || typeof value === 'boolean' || value instanceof ExactNumber;

export function typeName(value: unknown): string {
  if (value === null || value === undefined) return 'None';
  if (isList(value)) return 'a list';
  if (isObject(value)) return 'an object';
  return value instanceof ExactNumber ? 'a number' : `a ${typeof value}`;
}

/** Listing an object's keys takes as long as it is large, and a test of truth is one step. */
const largeObjects = new WeakSet();
const LARGE_OBJECT_KEYS = 32;

export function truthy(value: unknown): boolean {
  if (isList(value)) return value.length > 0;
  if (!isObject(value)) return Boolean(value);
  if (largeObjects.has(value)) return true;
  const keys = Object.keys(value).length;
  if (keys >= LARGE_OBJECT_KEYS) largeObjects.add(value);
  return keys > 0;
}

function orderNumbers(left: Numeric, right: Numeric, meter: Meter): number {
  if (typeof left !== 'object' && typeof right !== 'object') return Number(left) - Number(right);
  const digits = (value: Numeric) => String(typeof value === 'boolean' ? Number(value) : value);
  meter.spend(digits(left).length + digits(right).length);
  return new Decimal(digits(left)).comparedTo(digits(right));
}

export function equal(left: unknown, right: unknown, meter: Meter): boolean {
  meter.scan(typeof left === 'string' && typeof right === 'string' ? Math.min(left.length, right.length) : 0);
  if (isNumeric(left) && isNumeric(right)) return orderNumbers(left, right, meter) === 0;
  if (isList(left) && isList(right)) {
    return left.length === right.length && left.every((item, index) => equal(item, right[index], meter));
  }
  if (isObject(left) && isObject(right)) {
    const keys = itemsOf(left, meter) as string[];
    return (
      keys.length === itemsOf(right, meter).length &&
      keys.every((key) => Object.hasOwn(right, key) && equal(left[key], right[key], meter))
    );
  }
  return (left ?? null) === (right ?? null);
}

/** Negative, zero or positive. */
export function order(left: unknown, right: unknown, meter: Meter): number {
  if (isNumeric(left) && isNumeric(right)) return orderNumbers(left, right, meter);
  if (typeof left === 'string' && typeof right === 'string') {
    meter.scan(left.length + right.length);
    // UTF-8 sorts by code point, as Python does; JavaScript's own order is by UTF-16 unit.
    return Buffer.compare(Buffer.from(left), Buffer.from(right));
  }
  if (isList(left) && isList(right)) {
    const at = left.findIndex((item, index) => index >= right.length || !equal(item, right[index], meter));
    return at < 0 || at >= right.length ? left.length - right.length : order(left[at], right[at], meter);
  }
  return fail(`${typeName(left)} cannot be ordered against ${typeName(right)}`);
}

export function contains(container: unknown, item: unknown, meter: Meter): boolean {
  if (isList(container)) return container.some((each) => equal(each, item, meter));
  if (isObject(container) && !isList(item) && !isObject(item)) {
    return typeof item === 'string' && Object.hasOwn(container, item);
  }
  if (typeof container !== 'string' || typeof item !== 'string') {
    return fail(`${typeName(item)} cannot be looked for in ${typeName(container)}`);
  }
  // A long needle that almost matches everywhere makes the search quadratic.
  meter.scan(container.length * Math.max(1, item.length / 128));
  return container.includes(item);
}

/** What a `for` goes through: a list's items, an object's keys, or a string's characters. */
export function itemsOf(value: unknown, meter: Meter): unknown[] {
  if (isList(value)) return value;
  if (typeof value === 'string') {
    meter.spend(value.length);
    return Array.from(value);
  }
  if (!isObject(value)) return fail(`${typeName(value)} has no items`);
  const keys = Object.keys(value);
  meter.spend(keys.length);
  return keys;
}

export function lengthOf(value: unknown, meter: Meter): number {
  if (typeof value !== 'string') return itemsOf(value, meter).length;
  meter.scan(value.length);
  if (!SURROGATE.test(value)) return value.length;
  let length = 0;
  for (let at = 0; at < value.length; length++) at += (value.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
  return length;
}

/** Own properties only, so that no prototype is in reach. What is missing is None, and so is all below it. */
export function member(value: unknown, key: unknown, meter: Meter): unknown {
  if (value === null) return null;
  if (isObject(value))
    return typeof key === 'string' && Object.hasOwn(value, key) ? (value[key] ?? null) : null;
  if (typeof key === 'number' && Number.isInteger(key)) return itemsOf(value, meter).at(key) ?? null;
  return fail(`${typeName(value)} has no fields`);
}

/** Pays for a value's whole size, so that lists of shared parts cannot stand for something huge. */
export function weigh(value: unknown, meter: Meter): void {
  meter.scan(
    typeof value === 'string' ? value.length : value instanceof ExactNumber ? value.digits.length : 0,
  );
  if (isList(value)) for (const item of value) weigh(item, meter);
  else if (isObject(value)) weigh(Object.entries(value), meter);
}

/** Python's `str`, except that lists and objects are canonical JSON, so key order makes no difference. */
export function textOf(value: unknown, meter: Meter): string {
  if (typeof value === 'string') return value;
  if (value === null) return 'None';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  weigh(value, meter);
  const text = canonicalJson(value);
  meter.build(text.length);
  return text;
}
