import type { Budget, GrantRule, GrantTerms } from '../core/judgement.js';
import { checkExpression, type Scope } from '../expr/index.js';
import type { Denial } from './denial.js';
import { compileMatch, conditionHolds, type Names } from './match.js';

const rulesFor = (grant: GrantTerms, call: Names): GrantRule[] =>
  grant.allow.filter((rule) => compileMatch(rule)(call));

export const grantsList = (grants: GrantTerms[], call: Names): boolean =>
  grants.every((grant) => rulesFor(grant, call).length > 0);

/** Every link must allow the call, which is why a grant can only narrow. */
export function checkGrants(grants: GrantTerms[], call: Names, scope: Scope): Denial | undefined {
  for (const grant of grants) {
    const outcomes = rulesFor(grant, call).map((rule) => conditionHolds(rule.if, scope));
    if (outcomes.some((outcome) => outcome.ok && outcome.value)) continue;
    const failed = outcomes.find((outcome) => !outcome.ok);
    const unmet = failed ? `could not be evaluated: ${failed.problem}` : 'does not hold';
    return {
      reason: `The grant ${grant.name} does not allow this call`,
      detail: outcomes.length === 0 ? 'It does not cover this tool.' : `Its condition ${unmet}.`,
    };
  }
  return undefined;
}

/** Names the first expression in a new grant that does not parse. */
export function checkGrantTerms(allow: GrantRule[], budgets: Budget[]): string | undefined {
  const sources = [
    ...allow.map((rule, index) => [`allow[${index}].if`, rule.if]),
    ...budgets.flatMap((budget, index) => [
      [`budgets[${index}].match.if`, budget.match.if],
      [`budgets[${index}].sum`, budget.sum],
      [`budgets[${index}].each`, budget.each],
    ]),
  ];
  for (const [place, source] of sources) {
    const problem = checkExpression(source ?? '');
    if (problem) return `${place} does not parse at character ${problem.offset + 1}: ${problem.message}.`;
  }
  return undefined;
}
