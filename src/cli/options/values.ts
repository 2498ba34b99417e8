import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../core/duration.js';
import { isObject, type JsonObject, parseJson } from '../../core/json.js';
import { parseBound, TIME_FORMS } from '../../core/period.js';
import { messageOf } from '../../core/result.js';

export function jsonObject(text: string): JsonObject {
  let value: unknown;
  try {
    value = parseJson(text);
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON: ${messageOf(error)}.`);
  }
  if (!isObject(value)) throw new InvalidArgumentError(`Expected a JSON object, such as '{"name": 1}'.`);
  return value;
}

export function milliseconds(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Expected a duration such as 30s, 10m or 24h.');
  return ms;
}

/** The start of a period, in epoch milliseconds. */
export function startTime(text: string): number {
  const ms = parseBound(text, 'since', Date.now());
  if (ms === undefined) throw new InvalidArgumentError(`Expected ${TIME_FORMS}.`);
  return ms;
}

export function positiveCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number, 1 or more.');
  return Number(text);
}

export const repeatable =
  <T>(read: (text: string) => T) =>
  (text: string, earlier: T[] = []): T[] => [...earlier, read(text)];
