import type { PolicyConfig, ToolConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import type { Decision, UpstreamFacts } from '../core/judgement.js';
import type { Kind } from '../core/request.js';
import { fail, holds, readsOf, type Scope, surelyHolds } from '../expr/index.js';
import { argumentsOf } from './input-schema.js';
import { compileMatch, type Names } from './match.js';
import { createPolicies, DEFAULT_POLICY } from './policies.js';
import { createRiskEngine, withRisk } from './risk.js';
import { annotatedKind, mergeEntries, ToolCatalog, type ToolRules } from './tools.js';

/** What calls to one tool can get, before their arguments are known. A call with none comes first in each list. */
export interface PossibleDecisions {
  kinds: Kind[];
  decisions: Decision[];
  /** What chooses among the decisions: `args.force`, `context.label`, `risk`. */
  dependsOn: string[];
  /** Guards that may deny a call whatever the decision. */
  refusals: string[];
}

const UNKNOWABLE = /^(?:(?:args|context|history|on_disk)\.|risk)/;

/** Evaluates with only the names that are known. Reaching any other leaves both answers possible. */
class Possibilities {
  readonly dependsOn = new Set<string>();

  note(source: string): void {
    for (const name of readsOf(source))
      if (UNKNOWABLE.test(name)) this.dependsOn.add(name.replace(/^risk.*/, 'risk'));
  }

  of(source: string | undefined, scope: Scope, ifAbsent: boolean): boolean[] {
    if (source === undefined) return [ifAbsent];
    const outcome = holds(source, scope);
    if (outcome.ok) return [outcome.value];
    this.note(source);
    return [true, false];
  }

  reversible({ reversible, undo, snapshot }: ToolRules, scope: Scope): boolean[] {
    if (typeof reversible === 'boolean') return [reversible];
    if (reversible === undefined && snapshot) return this.of('context.snapshot', scope, true);
    return this.of(reversible ?? undo?.if, scope, undo !== undefined);
  }

  decisions([policy, ...later]: PolicyConfig[], scope: Scope): Decision[] {
    if (!policy) return ['deny'];
    const { match, effect, deny, require_approval_if: asks } = policy;
    return this.of(match.if, scope, true).flatMap((applies) =>
      applies
        ? this.of(deny, scope, false).flatMap((denied): Decision[] => {
            if (denied || effect !== 'allow') return [denied ? 'deny' : effect];
            return this.of(asks, scope, false).map((asked) => (asked ? 'pending' : 'allow'));
          })
        : this.decisions(later, scope),
    );
  }
}

/** An `args` in which the tool's own arguments cannot be read, and any other is None. */
function unknownArguments(names: string[] | undefined): Scope {
  const unknown = { enumerable: true, get: () => fail('not known yet') };
  return names
    ? { args: Object.defineProperties({}, Object.fromEntries(names.map((name) => [name, unknown]))) }
    : {};
}

/** The entries that a call with no arguments gets, then the other sets that arguments could bring about. */
function variantsOf(entries: ToolConfig[], scope: Scope) {
  const varies = ({ match }: ToolConfig) => !holds(match.if ?? 'True', scope).ok;
  const plain = entries.filter(({ match }) => surelyHolds(match.if ?? 'True', { ...scope, args: {} }));
  const others = entries
    .filter(varies)
    .filter(({ kind, reversible, undo, hide }) => (kind ?? reversible ?? undo ?? hide) !== undefined)
    .map((turned) => {
      const applies = (entry: ToolConfig) =>
        entry === turned ? !plain.includes(entry) : plain.includes(entry) && !varies(entry);
      return { if: turned.match.if, rules: mergeEntries(entries.filter(applies)) };
    });
  return [{ if: undefined, rules: mergeEntries(plain) }, ...others];
}

export function createDecisionFinder(config: Config) {
  const catalog = new ToolCatalog(config);
  const assess = createRiskEngine(config.risk, undefined, config.oidc?.agents !== undefined);
  const { mayUndo } = createPolicies(config.policies);

  /** Adds `risk`, unless the arguments have a say in it. */
  function withKnownRisk(call: Names, scope: Scope): Scope {
    const rules = config.risk.rules.filter(({ when }) => compileMatch(when)(call));
    const risk = rules.some(({ when }) => when.args) ? undefined : assess({ ...call, args: {} }, scope);
    return risk?.faults.length === 0 ? withRisk(scope, risk) : scope;
  }

  function possibleDecisions(call: Names, upstream: UpstreamFacts): PossibleDecisions {
    const entries = catalog.candidates(call, upstream);
    const policies = (config.policies ?? [DEFAULT_POLICY]).filter(({ match }) => compileMatch(match)(call));
    const takes = argumentsOf(upstream.definition);
    const scope = { ...call, ...unknownArguments(takes), definition: upstream.definition ?? null };
    const possible = new Possibilities();
    const kinds = new Set<Kind>();
    const decisions = new Set<Decision>();
    for (const variant of variantsOf(entries, scope)) {
      const { rules } = variant;
      const kind = rules.kind ?? annotatedKind(upstream);
      const known = { ...scope, kind };
      const isRefused = rules.hide === true || rules.refuse?.some((rule) => surelyHolds(rule.if, known));
      const undo = mayUndo(call, rules.undo) ? rules.undo : undefined;
      const found = isRefused
        ? (['deny'] as const)
        : possible
            .reversible({ ...rules, undo }, known)
            .flatMap((reversible) =>
              possible.decisions(policies, withKnownRisk(call, { ...known, reversible })),
            );
      if (found.some((decision) => !decisions.has(decision))) possible.note(variant.if ?? '');
      kinds.add(kind);
      for (const decision of found) decisions.add(decision);
    }
    const guards = entries.flatMap(({ refuse = [], paths }) => [
      ...refuse.map(({ reason }) => reason),
      ...(paths ? [`A path outside ${paths.allow.join(', ')}`] : []),
    ]);
    const isReal = (name: string) =>
      !takes || !name.startsWith('args.') || takes.includes(name.slice('args.'.length));
    return {
      kinds: [...kinds],
      decisions: [...decisions],
      dependsOn: decisions.size > 1 ? [...possible.dependsOn].filter(isReal) : [],
      refusals: [...new Set(guards)],
    };
  }

  return {
    possibleDecisions,
    packOf: (server: string, upstream: UpstreamFacts) => catalog.packOf(server, upstream)?.name,
  };
}
