import { ExactNumber } from './json.js';
import { type Refusal, refuse } from './result.js';
import { shorten } from './text.js';

export const HALF_A_PAIR = /\p{Surrogate}/u;
const NUMBER_CHARS_MAX = 1000;

/** Past this, comparing a number or writing it out would cost time and memory without bound. */
export const isOfSaneSize = ({ digits }: ExactNumber): boolean =>
  digits.length <= NUMBER_CHARS_MAX && !/[eE][-+]?0*[1-9]\d{4}/.test(digits);

/** Every value and key with its depth, without recursion: the nesting is not yet known to be safe. */
function* partsOf(root: unknown): Generator<[part: unknown, depth: number]> {
  for (let level = [root], depth = 1; level.length > 0; depth++) {
    const below: unknown[] = [];
    for (const part of level) {
      yield [part, depth];
      if (typeof part !== 'object' || part === null || part instanceof ExactNumber) continue;
      if (!Array.isArray(part)) for (const key of Object.keys(part)) below.push(key);
      for (const child of Object.values(part)) below.push(child);
    }
    level = below;
  }
}

const isContainer = (part: unknown) =>
  typeof part === 'object' && part !== null && !(part instanceof ExactNumber);

export function isDeeperThan(value: unknown, depthMax: number): boolean {
  for (const [part, depth] of partsOf(value)) if (depth > depthMax && isContainer(part)) return true;
  return false;
}

/** Refuses arguments that could not be hashed exactly as they would be sent. */
export function checkArguments(args: unknown, depthMax: number): Refusal | undefined {
  for (const [part, depth] of partsOf(args)) {
    if (depth > depthMax && isContainer(part)) {
      return refuse(
        'too_deep',
        `The arguments nest deeper than ${depthMax} levels, which is limits.depth. Nothing was sent.`,
      );
    }
    if (part instanceof ExactNumber && !isOfSaneSize(part)) {
      const digits = shorten(part.digits, 80);
      return refuse(
        'unsafe_number',
        `The number ${digits} has more than ${NUMBER_CHARS_MAX} characters, or more than 4 digits in its exponent. Nothing was sent. Pass it as a string.`,
      );
    }
    if (typeof part === 'string' && HALF_A_PAIR.test(part)) {
      return refuse(
        'invalid_request',
        'A string in the arguments has half of a surrogate pair, so it is not valid Unicode. Nothing was sent.',
      );
    }
  }
  return undefined;
}
