import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../core/duration.js';
import { isObject, type JsonObject, parseJson } from '../../core/json.js';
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

export const repeatable =
  <T>(read: (text: string) => T) =>
  (text: string, earlier: T[] = []): T[] => [...earlier, read(text)];
