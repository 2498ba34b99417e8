import { RE2JS } from 're2js';
import { cached } from './cache.js';
import { fail, type Meter, PATTERN_CHARS_MAX, REGEX_INSTRUCTIONS_MAX } from './limits.js';
import { estimatedSize, stepsToCompile } from './regex-cost.js';

const TOO_LARGE = 'the regular expression is too large';
/** The estimate may be too high, so it refuses only what is far past the limit. */
const ESTIMATE_MAX = 3 * REGEX_INSTRUCTIONS_MAX;

function compile(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch {
    return fail('the regular expression is not valid RE2, which has no lookaround or backreferences');
  }
}

const compiled = cached(256, (pattern) => {
  const regex = compile(pattern);
  return regex.programSize() > REGEX_INSTRUCTIONS_MAX ? fail(TOO_LARGE) : regex;
});

export function compileRegex(pattern: string, { allowance }: Meter): RE2JS {
  if (pattern.length > PATTERN_CHARS_MAX) fail(TOO_LARGE);
  return allowance.once(
    `regex ${pattern}`,
    () => (estimatedSize(pattern) > ESTIMATE_MAX ? fail(TOO_LARGE) : stepsToCompile(pattern)),
    () => compiled(pattern),
  );
}

function paidFor(text: string, pattern: string, meter: Meter): RE2JS {
  const regex = compileRegex(pattern, meter);
  meter.spend(regex.programSize() * 10);
  meter.scan(text.length * regex.programSize());
  return regex;
}

export const matches = (text: string, pattern: string, meter: Meter): boolean =>
  paidFor(text, pattern, meter).test(text);

/** The first group of the first match, or all of that match if the pattern has no group. */
export function capture(text: string, pattern: string, meter: Meter): string | null {
  const regex = paidFor(text, pattern, meter);
  const matcher = regex.matcher(text);
  return matcher.find() ? matcher.group(Math.min(1, regex.groupCount())) : null;
}
