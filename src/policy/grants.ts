import type { Budget, GrantRule, GrantTerms } from '../core/judgement.js';
import { Allowance, checkExpression, type Scope } from '../expr/index.js';
import type { Denial } from './denial.js';
import { compileMatch, conditionHolds, MATCH_FIELDS, type Names, patternsOf } from './match.js';

const GRANT_STEPS_MAX = 1_000_000;
const PATTERNS_MAX = 1000;
const WILDCARDS_MAX = 500;

/** An agent writes its own grants, so they have steps of their own, and cannot use up those of the operator's rules. */
export const grantAllowance = (whose: string) => new Allowance(whose, GRANT_STEPS_MAX);

// A listing asks once for each tool.
const matchers = new WeakMap<GrantRule, (call: Names) => boolean>();

function fits(rule: GrantRule, call: Names): boolean {
  const matcher = matchers.get(rule) ?? compileMatch(rule);
  matchers.set(rule, matcher);
  return matcher(call);
}

export const grantsList = (grants: GrantTerms[], call: Names): boolean =>
  grants.every(({ allow }) => allow.some((rule) => fits(rule, call)));

function whyNotAllowed({ allow }: GrantTerms, call: Names, scope: Scope): string | undefined {
  const rules = allow.filter((rule) => fits(rule, call));
  if (rules.length === 0) return 'It does not cover this tool.';
  let problem: string | undefined;
  for (const rule of rules) {
    const outcome = conditionHolds(rule.if, scope);
    if (outcome.ok && outcome.value) return undefined;
    if (!outcome.ok) problem ??= outcome.problem;
  }
  return `Its condition ${problem ? `could not be evaluated: ${problem}` : 'does not hold'}.`;
}

/** Every link must allow the call, which is why a grant can only narrow. */
export function checkGrants(grants: GrantTerms[], call: Names, scope: Scope): Denial | undefined {
  const allowance = grantAllowance("the conditions of this token's grants");
  for (const grant of grants) {
    const detail = allowance.covers(() => whyNotAllowed(grant, call, scope));
    const reason = `The grant ${grant.name} does not allow this call`;
    if (allowance.problem) return { reason: `${reason}: ${allowance.problem}` };
    if (detail) return { reason, detail };
  }
  return undefined;
}

/** Globs are tried for every call and every listed tool, and no step counts them. */
function tooManyGlobs(allow: GrantRule[], budgets: Budget[]): string | undefined {
  const matches: Budget['match'][] = [...allow, ...budgets.map(({ match }) => match)];
  const patterns = matches
    .flatMap((match) => MATCH_FIELDS.flatMap((field) => patternsOf(match[field])))
    .filter((pattern) => pattern !== '*');
  const wildcards = patterns.join('').match(/[*?[]/g)?.length ?? 0;
  return patterns.length > PATTERNS_MAX || wildcards > WILDCARDS_MAX
    ? `A grant may hold at most ${PATTERNS_MAX} names and globs, with ${WILDCARDS_MAX} wildcards among them.`
    : undefined;
}

/** Names the first thing in a new grant that does not parse, or is past a limit. */
export function checkGrantTerms(allow: GrantRule[], budgets: Budget[]): string | undefined {
  const sources = [
    ...allow.map((rule, index) => [`allow[${index}].if`, rule.if]),
    ...budgets.flatMap((budget, index) => [
      [`budgets[${index}].match.if`, budget.match.if],
      [`budgets[${index}].sum`, budget.sum],
      [`budgets[${index}].each`, budget.each],
    ]),
  ];
  const allowance = grantAllowance('its regular expressions');
  for (const [place, source] of sources) {
    const problem = allowance.covers(() => checkExpression(source ?? ''));
    if (allowance.problem) return `This grant is too costly: ${allowance.problem}.`;
    if (problem) return `${place} does not parse at character ${problem.offset + 1}: ${problem.message}.`;
  }
  return tooManyGlobs(allow, budgets);
}
