export const SOURCE_CHARS_MAX = 10_000;
export const NESTING_MAX = 100;
export const INTEGER_DIGITS_MAX = 400;
export const REPEAT_LENGTH_MAX = 100_000;
export const PATTERN_CHARS_MAX = 2000;
export const REGEX_INSTRUCTIONS_MAX = 10_000;
const STEPS_MAX = 2_000_000;
const CHARS_PER_STEP = 32;
const BUILT_CHARS_MAX = 16_777_216;

/** Its message reaches receipts, so it may name types and parts of the source, and never a value. */
export class ExpressionError extends Error {
  constructor(
    message: string,
    readonly offset = 0,
  ) {
    super(message);
  }
}

export function fail(message: string, offset?: number): never {
  throw new ExpressionError(message, offset);
}

/** Counts the work of one evaluation. Work is paid for before it is done. */
export class Meter {
  steps = 0;

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > STEPS_MAX) fail(`it takes more than ${STEPS_MAX} steps`);
  }

  scan(chars: number): void {
    this.spend(1 + chars / CHARS_PER_STEP);
  }

  build(chars: number): void {
    if (chars > BUILT_CHARS_MAX) fail(`it builds text of more than ${BUILT_CHARS_MAX} characters`);
    this.scan(chars);
  }
}
