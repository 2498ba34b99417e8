import { agentsOf } from '../config/agents.js';
import { suggest } from '../config/problem.js';
import type { PolicyConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import type { Match } from '../core/judgement.js';
import { compileGlob, evaluate, isLiteralGlob, truthy } from '../expr/index.js';
import { lintExpressions } from './lint-expressions.js';
import { MATCH_FIELDS, patternsOf } from './match.js';

/** True only where it is certain that `wide` takes every name that `narrow` does. */
function globCovers(wide: string, narrow: string): boolean {
  if (wide === '*' || wide === narrow) return true;
  const onlyStarsFaceWildcards = !/[?[]/.test(wide) && !narrow.includes('[');
  return (isLiteralGlob(narrow) || onlyStarsFaceWildcards) && compileGlob(wide)(narrow);
}

function covers(wide: Match, narrow: Match): boolean {
  if (wide.if !== undefined && wide.if !== narrow.if) return false;
  if (wide.user !== undefined && narrow.user === undefined) return false;
  return MATCH_FIELDS.every((field) =>
    patternsOf(narrow[field]).every((glob) => patternsOf(wide[field]).some((each) => globCovers(each, glob))),
  );
}

/** Undefined for a condition that depends on the call. */
function constantOf(condition: string | undefined): boolean | undefined {
  const outcome = condition === undefined ? undefined : evaluate(condition, {});
  return outcome?.ok ? truthy(outcome.value) : undefined;
}

function* deadParts(policy: PolicyConfig): Generator<string> {
  const alwaysDenies = policy.effect === 'deny' || constantOf(policy.deny) === true;
  if (constantOf(policy.match.if) === false) yield 'its match.if never holds';
  if (MATCH_FIELDS.some((field) => patternsOf(policy.match[field]).length === 0)) {
    yield 'an empty list in its match fits nothing';
  }
  if (policy.effect === 'deny' && policy.deny) yield 'its deny makes no difference: the effect is deny';
  if (alwaysDenies && policy.require_approval_if)
    yield 'its require_approval_if never runs: a denial is final';
  if (policy.effect === 'pending' && policy.require_approval_if) {
    yield 'its require_approval_if makes no difference: the effect is pending';
  }
}

function* unknownParties({ match }: PolicyConfig, config: Config): Generator<string> {
  const known = { server: config.servers, agent: config.oidc?.agents ? [] : agentsOf(config) };
  for (const field of ['server', 'agent'] as const) {
    const names = known[field].map(({ name }) => name);
    for (const glob of names.length > 0 ? patternsOf(match[field]) : []) {
      if (!names.some(compileGlob(glob))) yield `no ${field} is named ${glob}${suggest(glob, names)}`;
    }
  }
}

function* lintPolicies(policies: PolicyConfig[], config: Config): Generator<string> {
  if (!policies.some(({ match }) => covers(match, {}))) {
    yield 'no catch-all policy: a call that matches none is denied';
  }
  for (const [index, policy] of policies.entries()) {
    const earlier = policies.slice(0, index).find(({ match }) => covers(match, policy.match));
    if (earlier)
      yield `policy ${policy.id} is shadowed by ${earlier.id}, which comes first and takes all its calls`;
    for (const note of [...deadParts(policy), ...unknownParties(policy, config)]) {
      yield `policy ${policy.id}: ${note}`;
    }
  }
}

/** What loads, yet cannot do what its author meant. */
export const lint = (config: Config): string[] => [
  ...new Set([...(config.policies ? lintPolicies(config.policies, config) : []), ...lintExpressions(config)]),
];
