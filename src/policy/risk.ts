import type { RiskConfig } from '../config/rules-schema.js';
import { type JsonObject, tryParseJson } from '../core/json.js';
import type { Call, Risk } from '../core/request.js';
import { ok } from '../core/result.js';
import { evaluate, holds, isNumeric, type Outcome, readsOf, type Scope } from '../expr/index.js';
import { type Trace, unevaluable } from './denial.js';
import { compileMatch, conditionHolds } from './match.js';

type Rule = RiskConfig['rules'][number];

export interface Assessment extends Risk {
  /** The names of the rules that matched. */
  rules: string[];
  /** What could not be evaluated. Any of these turns an `allow` into `pending`. */
  faults: string[];
}

const PREDICATES = new Map(
  Object.entries({
    eq: 'arg == operand',
    ne: 'arg != operand',
    in: 'arg in operand',
    gt: 'arg > operand',
    gte: 'arg >= operand',
    lt: 'arg < operand',
    lte: 'arg <= operand',
    contains: 'operand in arg',
  }),
);
const THRESHOLDS = new Set(['gt', 'gte', 'lt', 'lte']);
const ESCALATED = new Map([
  ['safe', 'review'],
  ['review', 'danger'],
]);
const SCORE_MAX = 100;

const clamp = (score: number): number => Math.max(0, Math.min(SCORE_MAX, score));

function predicateHolds(operator: string, arg: unknown, operand: unknown): Outcome<boolean> {
  const source = PREDICATES.get(operator);
  if (source === undefined) return ok(true); // As in ctrl; loading warns of it.
  const isThreshold = THRESHOLDS.has(operator);
  if (!isThreshold && operator !== 'contains') return holds(source, { arg, operand });
  if (arg === null) return ok(false);
  if (isThreshold ? !isNumeric(arg) : typeof arg !== 'string') {
    return { ok: false, problem: `is not a ${isThreshold ? 'number' : 'string'}` };
  }
  const bound = isThreshold && typeof operand === 'string' && operand.trim() !== '' ? Number(operand) : NaN;
  if (Number.isNaN(bound)) return holds(source, { arg, operand });
  return holds(source, { arg, operand: tryParseJson(String(operand)) ?? bound });
}

/** A test that cannot be made counts only when no other test rules the rule out. */
function ruleApplies({ when }: Rule, args: JsonObject, scope: Scope): Outcome<boolean> {
  let failed: Outcome<boolean> | undefined;
  for (const [name, predicates] of Object.entries(when.args ?? {})) {
    for (const [operator, operand] of Object.entries(predicates)) {
      const outcome = predicateHolds(operator, Object.hasOwn(args, name) ? args[name] : null, operand);
      if (!outcome.ok) failed ??= { ok: false, problem: `\`${name}\` (${operator}) ${outcome.problem}` };
      else if (!outcome.value) return outcome;
    }
  }
  const condition = conditionHolds(when.if, scope);
  return condition.ok && condition.value ? (failed ?? condition) : condition;
}

/** The arguments that expressions use as bare names. */
function namedArguments(args: JsonObject, used: Set<string>): JsonObject {
  const named = [...used].filter(
    (name) => Object.hasOwn(args, name) && (typeof args[name] === 'string' || isNumeric(args[name])),
  );
  return Object.fromEntries(named.map((name) => [name, args[name]]));
}

/** One call's way through ctrl's algorithm. */
class Scoring {
  readonly result: Assessment = { mode: 'safe', score: 0, reasons: [], rules: [], faults: [] };
  /** Where a failed variable is reported when it is read. */
  private faults = this.result.faults;

  constructor(
    private readonly config: RiskConfig,
    private readonly names: JsonObject,
  ) {
    this.result.score = this.scoreOf('safe');
  }

  /** A variable that fails is 0, as in ctrl, and is a fault only for a call that reads it. */
  defineVariable(name: string, source: string): void {
    const own: string[] = [];
    this.faults = own;
    const outcome = evaluate(source, this.names);
    this.faults = this.result.faults;
    if (!outcome.ok) own.push(unevaluable(`The risk variable ${name}`, outcome.problem));
    this.define(name, () => {
      this.faults.push(...own.slice(0, 1));
      return outcome.ok ? outcome.value : 0;
    });
  }

  define(name: string, get: () => unknown): void {
    Object.defineProperty(this.names, name, { get, configurable: true });
  }

  apply(rule: Rule, args: JsonObject): boolean {
    const { result } = this;
    const applies = ruleApplies(rule, args, this.names);
    if (!applies.ok) this.faults.push(unevaluable(`The risk rule ${rule.name}`, applies.problem));
    if (!applies.ok || !applies.value) return false;
    result.rules.push(rule.name);
    if (rule.reason) result.reasons.push(rule.reason);
    if (rule.score_expr) this.rescore(rule.score_expr, `The score of the risk rule ${rule.name}`);
    if (rule.set_mode) result.mode = rule.set_mode;
    if (rule.escalate) result.mode = ESCALATED.get(result.mode) ?? result.mode;
    this.floor();
    return true;
  }

  setModeByScore(): void {
    const entries = Object.entries(this.config.set_mode_by_score);
    for (const [mode, source] of entries) {
      const outcome = holds(source, this.names);
      if (!outcome.ok) this.bump(unevaluable(`The condition for the risk mode ${mode}`, outcome.problem));
      if (!outcome.ok || !outcome.value) continue;
      this.result.mode = mode;
      break;
    }
    if (entries.length > 0) this.floor();
    this.result.score = clamp(this.result.score);
  }

  private rescore(source: string, what: string): void {
    const outcome = evaluate(source, this.names);
    if (!outcome.ok) return this.bump(unevaluable(what, outcome.problem));
    const rounded = evaluate('round(value)', { value: outcome.value });
    if (rounded.ok) this.result.score = clamp(Number(rounded.value));
    else this.faults.push(`${what} is not a number`);
  }

  private bump(fault: string): void {
    this.faults.push(fault);
    if (this.result.mode !== 'danger') this.result.mode = 'review';
  }

  private floor(): void {
    this.result.score = Math.max(this.result.score, this.scoreOf(this.result.mode));
  }

  private scoreOf(mode: string): number {
    const { modes } = this.config;
    return (Object.hasOwn(modes, mode) ? modes[mode] : modes.safe)?.score ?? 0;
  }
}

export const riskExpressions = (config: RiskConfig): string[] => [
  ...Object.values(config.vars),
  ...config.rules.flatMap((rule) => [rule.when.if ?? [], rule.score_expr ?? []].flat()),
  ...Object.values(config.set_mode_by_score),
];

/** Where nobody signs in, `user` stays the name of an argument, as it is in ctrl's rules. */
export function createRiskEngine(config: RiskConfig, trace?: Trace, hasUsers = false) {
  const rules = config.rules.map((rule) => ({ rule, fits: compileMatch(rule.when) }));
  const used = new Set(riskExpressions(config).flatMap((source) => [...readsOf(source)]));
  return (call: Call, { user, ...scope }: Scope): Assessment => {
    // The scope comes last, so that an argument never hides a built-in name.
    const scoring = new Scoring(config, {
      ...namedArguments(call.args, used),
      ...scope,
      ...(hasUsers && { user }),
    });
    const { result } = scoring;
    for (const [name, source] of Object.entries(config.vars)) scoring.defineVariable(name, source);
    // A getter keeps all that it can reach alive until the next full collection.
    if (used.has('score')) scoring.define('score', () => result.score);
    if (used.has('mode')) scoring.define('mode', () => result.mode);
    for (const { rule, fits } of rules) {
      if (fits(call) && scoring.apply(rule, call.args)) {
        trace?.('risk', `rule ${rule.name} gives ${result.mode}, ${result.score}`);
      }
    }
    scoring.setModeByScore();
    result.faults = [...new Set(result.faults)];
    result.reasons.push(...result.faults);
    trace?.('risk', [`${result.mode}, ${result.score}`, ...result.faults].join('; '));
    return result;
  };
}

/** The scope of what is evaluated once risk is known. `risk_mode` and `risk_score` are ctrl's names. */
export const withRisk = (scope: Scope, { mode, score, reasons, rules }: Assessment): Scope => ({
  risk: { mode, score, reasons, rules },
  risk_mode: mode,
  risk_score: score,
  ...scope,
});
