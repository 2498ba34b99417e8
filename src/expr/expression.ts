import { cached } from './cache.js';
import { compile, type Program, type Scope } from './compile.js';
import { ExpressionError, Meter, SOURCE_CHARS_MAX } from './limits.js';
import { compileRegex } from './regex.js';
import { textOf, truthy } from './values.js';

/** `problem` never quotes a value. */
export type Outcome<T = unknown> = { ok: true; value: T } | { ok: false; problem: string };

export interface SourceProblem {
  message: string;
  /** From the start of the source, in UTF-16 units. */
  offset: number;
}

// Anything else is the engine running out of stack or memory, and its message could hold data.
const asExpressionError = (error: unknown): ExpressionError =>
  error instanceof ExpressionError ? error : new ExpressionError('it is too deep or too large');

const compiled = cached(10_000, (source): Program | ExpressionError => {
  try {
    return compile(source);
  } catch (error) {
    return asExpressionError(error);
  }
});

// One character past the limit is enough to be refused, and keeps the cache's keys small.
const programOf = (source: string) => compiled(source.slice(0, SOURCE_CHARS_MAX + 1));

/** Runs `work` with a fresh allowance of steps, and turns what it throws into a value. */
export function attempt<T>(work: (meter: Meter) => T): Outcome<T> {
  try {
    return { ok: true, value: work(new Meter()) };
  } catch (error) {
    return { ok: false, problem: asExpressionError(error).message };
  }
}

/** For use inside `attempt`. */
export function run(source: string, scope: Scope, meter: Meter): unknown {
  const program = programOf(source);
  if (program instanceof ExpressionError) throw program;
  return program.run({ scope, meter, locals: [] });
}

export const evaluate = (source: string, scope: Scope): Outcome =>
  attempt((meter) => run(source, scope, meter));

export const evaluateText = (source: string, scope: Scope): Outcome<string> =>
  attempt((meter) => textOf(run(source, scope, meter), meter));

/** Evaluates a condition, by Python's rules of truth. */
export const holds = (source: string, scope: Scope): Outcome<boolean> =>
  attempt((meter) => truthy(run(source, scope, meter)));

/** For where a condition that cannot be evaluated counts as a no. */
export function surelyHolds(source: string, scope: Scope): boolean {
  const outcome = holds(source, scope);
  return outcome.ok && outcome.value;
}

export function checkExpression(source: string): SourceProblem | undefined {
  const program = programOf(source);
  if (program instanceof ExpressionError) return { message: program.message, offset: program.offset };
  for (const { pattern, offset } of program.patterns) {
    const regex = attempt((meter) => compileRegex(pattern, meter));
    if (!regex.ok) return { message: regex.problem, offset };
  }
  return undefined;
}

/** The names that an expression reads, and their first fields: `args`, `args.amount`. Empty if it does not parse. */
export function readsOf(source: string): ReadonlySet<string> {
  const program = programOf(source);
  return program instanceof ExpressionError ? new Set() : program.reads;
}
