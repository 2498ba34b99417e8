export const SOURCE_CHARS_MAX = 10_000;
export const NESTING_MAX = 100;
export const INTEGER_DIGITS_MAX = 400;
export const REPEAT_LENGTH_MAX = 100_000;
export const PATTERN_CHARS_MAX = 2000;
export const REGEX_INSTRUCTIONS_MAX = 10_000;
const STEPS_MAX = 2_000_000;
const RULES_STEPS_MAX = 10_000_000;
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

let inForce: Allowance | undefined;

/** The steps that a group of evaluations may take together. Once they are spent, every further one fails. */
export class Allowance {
  private steps = 0;
  private readonly made = new Map<string, unknown>();

  constructor(
    private readonly whose = 'the rules for this call',
    private readonly stepsMax = RULES_STEPS_MAX,
  ) {}

  /** Set once it is spent. */
  get problem(): string | undefined {
    return this.steps > this.stepsMax
      ? `${this.whose} take more than ${this.stepsMax} steps together`
      : undefined;
  }

  /** Charges to this allowance, and to no other, whatever `work` evaluates before it returns or first awaits. */
  covers<T>(work: () => T): T {
    const outer = inForce;
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    inForce = this;
    try {
      return work();
    } finally {
      inForce = outer;
    }
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.stepsMax) fail(this.problem ?? '');
  }

  /** Pays once for what is costly to make and is then kept. No cache enters the count, so every node counts alike. */
  once<T>(key: string, steps: () => number, make: () => T): T {
    if (!this.made.has(key)) {
      this.spend(steps());
      this.made.set(key, make());
    }
    return this.made.get(key) as T;
  }
}

/** For a search that is no part of an expression. Throws an `ExpressionError`. */
export const payForScan = (chars: number): void => inForce?.spend(1 + chars / CHARS_PER_STEP);

/** Counts the work of one evaluation. Work is paid for before it is done. */
export class Meter {
  steps = 0;
  readonly allowance = inForce ?? new Allowance();

  spend(steps: number): void {
    this.steps += steps;
    // What is refused here is never done, so the others do not pay for it.
    if (this.steps > STEPS_MAX) fail(`it takes more than ${STEPS_MAX} steps`);
    this.allowance.spend(steps);
  }

  scan(chars: number): void {
    this.spend(1 + chars / CHARS_PER_STEP);
  }

  build(chars: number): void {
    if (chars > BUILT_CHARS_MAX) fail(`it builds text of more than ${BUILT_CHARS_MAX} characters`);
    this.scan(chars);
  }
}
