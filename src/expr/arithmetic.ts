import { Decimal } from 'decimal.js';
import { ExactNumber, numberFrom } from '../core/json.js';
import { fail, INTEGER_DIGITS_MAX, type Meter, REPEAT_LENGTH_MAX } from './limits.js';
import { isList, isNumeric, type Numeric, typeName, weigh } from './values.js';

export const OPERATORS = ['+', '-', '*', '/', '%', '**'] as const;
export type Operator = (typeof OPERATORS)[number];

const TOO_LARGE = 'a number is too large';

export function finite(value: number): number {
  if (Number.isNaN(value)) fail('a result is not a real number');
  // Adding zero turns -0 into 0.
  return Number.isFinite(value) ? value + 0 : fail(TOO_LARGE);
}

export function toDouble(value: unknown): number {
  return isNumeric(value) ? finite(Number(value)) : fail(`expected a number, not ${typeName(value)}`);
}

export function fromInteger(value: bigint): number | ExactNumber {
  if (Number.isSafeInteger(Number(value))) return Number(value);
  const digits = String(value);
  return digits.length <= INTEGER_DIGITS_MAX ? new ExactNumber(digits) : fail(TOO_LARGE);
}

function toInteger(value: Numeric): bigint | undefined {
  if (typeof value !== 'object') return Number.isSafeInteger(Number(value)) ? BigInt(value) : undefined;
  if (value.digits.length > INTEGER_DIGITS_MAX) fail(TOO_LARGE);
  return /^-?\d+$/.test(value.digits) ? BigInt(value.digits) : undefined;
}

function onIntegers(operator: Operator, left: bigint, right: bigint): bigint | undefined {
  if (operator === '+') return left + right;
  if (operator === '-') return left - right;
  if (operator === '*') return left * right;
  if (operator === '%') return ((left % right) + right) % right;
  if (operator === '/' || right < 0n) return undefined;
  if (Math.log10(Math.abs(Number(left))) * Number(right) > INTEGER_DIGITS_MAX) fail(TOO_LARGE);
  return left ** right;
}

const Wide = Decimal.clone({ precision: 2 * INTEGER_DIGITS_MAX, modulo: Decimal.ROUND_FLOOR });
const DECIMAL_METHODS = { '+': 'plus', '-': 'minus', '*': 'times', '%': 'mod' } as const;

function toDecimal(value: Numeric): Decimal {
  const decimal = new Wide(typeof value === 'object' ? value.digits : Number(value));
  return Math.abs(decimal.e) <= INTEGER_DIGITS_MAX && decimal.sd() <= INTEGER_DIGITS_MAX
    ? decimal
    : fail(TOO_LARGE);
}

const fromDecimal = (value: Decimal): Numeric =>
  value.isInteger() ? fromInteger(BigInt(value.toFixed())) : numberFrom(value.toString());

/** A number that a double would round is not rounded by a sum or a product either. */
function onDecimals(operator: Operator, left: Numeric, right: Numeric): Numeric | undefined {
  if (operator === '/' || operator === '**' || (typeof left !== 'object' && typeof right !== 'object'))
    return undefined;
  return fromDecimal(toDecimal(left)[DECIMAL_METHODS[operator]](toDecimal(right)));
}

function onDoubles(operator: Operator, left: number, right: number): number {
  if (operator === '+') return left + right;
  if (operator === '-') return left - right;
  if (operator === '*') return left * right;
  if (operator === '/') return left / right;
  if (operator === '**') return left ** right;
  const rest = left % right;
  return rest !== 0 && rest < 0 !== right < 0 ? rest + right : rest;
}

function onNumbers(operator: Operator, left: Numeric, right: Numeric, meter: Meter): Numeric {
  if ((operator === '/' || operator === '%') && Number(right) === 0) fail('division by zero');
  const [wholeLeft, wholeRight] = [toInteger(left), toInteger(right)];
  const whole =
    wholeLeft === undefined || wholeRight === undefined
      ? undefined
      : onIntegers(operator, wholeLeft, wholeRight);
  const result =
    whole === undefined
      ? (onDecimals(operator, left, right) ?? finite(onDoubles(operator, toDouble(left), toDouble(right))))
      : fromInteger(whole);
  meter.spend([left, right, result].some((each) => typeof each === 'object') ? 200 : 4);
  return result;
}

function repeat(sequence: string | unknown[], count: Numeric, meter: Meter): unknown {
  if (toInteger(count) === undefined) fail('only a whole number repeats a string or a list');
  const times = sequence.length === 0 ? 0 : Math.max(0, Number(count));
  if (sequence.length * times > REPEAT_LENGTH_MAX) fail(`a repetition is longer than ${REPEAT_LENGTH_MAX}`);
  const repeated =
    typeof sequence === 'string' ? sequence.repeat(times) : new Array<unknown[]>(times).fill(sequence).flat();
  weigh(repeated, meter);
  return repeated;
}

const isSequence = (value: unknown): value is string | unknown[] =>
  typeof value === 'string' || isList(value);

export function calculate(operator: Operator, left: unknown, right: unknown, meter: Meter): unknown {
  if (isNumeric(left) && isNumeric(right)) return onNumbers(operator, left, right, meter);
  if (operator === '+' && typeof left === 'string' && typeof right === 'string') {
    meter.build(left.length + right.length);
    return left + right;
  }
  if (operator === '+' && isList(left) && isList(right)) {
    weigh([left, right], meter);
    return left.concat(right);
  }
  if (operator === '*' && isSequence(left) && isNumeric(right)) return repeat(left, right, meter);
  if (operator === '*' && isNumeric(left) && isSequence(right)) return repeat(right, left, meter);
  return fail(`${operator} does not work on ${typeName(left)} and ${typeName(right)}`);
}

/** A double is rounded by its true value, so that `round(2.675, 2)` is 2.67, as in Python. */
export function round(value: unknown, mode: Decimal.Rounding, places: number): Numeric {
  if (!Number.isInteger(places)) fail('round takes a whole number of places');
  const unit = `1e${-Math.max(-INTEGER_DIGITS_MAX, Math.min(INTEGER_DIGITS_MAX, places))}`;
  if (value instanceof ExactNumber) return fromDecimal(toDecimal(value).toNearest(unit, mode));
  return finite(new Decimal(toDouble(value).toPrecision(100)).toNearest(unit, mode).toNumber());
}
