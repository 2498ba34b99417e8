import type { Config } from '../config/schema.js';
import type { Disk } from '../core/disk.js';
import type { JsonObject } from '../core/json.js';
import type { JudgeInput, Judgement, Rulebook } from '../core/judgement.js';
import type { Call } from '../core/request.js';
import { Allowance, loadSqlParsers, mentionsSql, type Scope } from '../expr/index.js';
import type { Denial, Trace } from './denial.js';
import { grantsList } from './grants.js';
import { checkAccess, checkRefusals, checkSchema, isReversible, screen } from './guards.js';
import { gatherContext } from './lookups.js';
import { makePlan, observedPlan, undoOf } from './make-plan.js';
import { present, whyAsked, whyIrreversible } from './present.js';
import { approvalRule, createPolicies, DEFAULT_POLICY, type Ruling } from './policies.js';
import { type Assessment, createRiskEngine, withRisk } from './risk.js';
import { callScope, historyScope } from './scope.js';
import { ToolCatalog, type ToolFacts, type ToolRules } from './tools.js';
import { findWatches } from './watches.js';
import { coverageOf } from './snapshot.js';

interface RulebookOptions {
  /** Absent: symlinks are not followed. */
  disk?: Disk;
  /** For `policy explain`. */
  trace?: Trace;
  /** In place of scoring. */
  risk?: Assessment;
  /** In place of lookups. */
  context?: JsonObject;
}

function scopeOf(
  { profile, onDisk }: ToolFacts,
  { call, request, history }: Pick<JudgeInput, 'call' | 'request' | 'history'>,
  context: JsonObject,
): Scope {
  return {
    request,
    ...callScope(call),
    kind: profile.kind,
    history: historyScope(history),
    on_disk: onDisk,
    context,
  };
}

/** An undo or a purge needs no approval; anything else that was not fully checked needs one. */
function settle(ruling: Ruling, faults: string[], reversal = false): Pick<Judgement, 'decision' | 'reason'> {
  if (reversal) return { decision: 'allow', reason: null };
  const [fault] = faults;
  if (ruling.decision === 'allow' && fault !== undefined) return { decision: 'pending', reason: fault };
  return { decision: ruling.decision, reason: ruling.reason };
}

const unjudged = (problem: string): string => `This call could not be judged: ${problem}`;

const bounded = <T>(work: () => T): T => new Allowance().covers(work);

export function createRulebook(config: Config, options: RulebookOptions = {}): Rulebook {
  const { trace } = options;
  const catalog = new ToolCatalog(config, options.disk);
  const assess = createRiskEngine(config.risk, trace, config.oidc?.agents !== undefined);
  const { decide, mayUndo } = createPolicies(config.policies);

  const configUsesSql = mentionsSql([config.tools, config.policies, config.risk, config.budgets]);

  const load: Rulebook['load'] = async (call, upstream, grants = []) => {
    if (configUsesSql || catalog.packOf(call.server, upstream)?.usesSql || mentionsSql(grants))
      await loadSqlParsers();
  };

  /** All that follows from a call and its context, up to the policy's ruling. */
  function weigh(rules: ToolRules, call: Call, known: Scope, reversal = false) {
    const undo = reversal ? undefined : undoOf(rules, known);
    const isCovered = !!rules.snapshot && !reversal && (known.context as JsonObject).snapshot === true;
    const reversible = isReversible(rules, isCovered || mayUndo(call, undo), known);
    trace?.('reversible', reversible ? 'yes' : 'no');
    const risk = options.risk ?? assess(call, { reversible, ...known });
    const scope = withRisk({ reversible, ...known }, risk);
    const refusal = checkRefusals(rules, scope, trace);
    const ruling: Ruling = refusal ? { decision: 'deny', ...refusal, matched: 'none' } : decide(call, scope);
    if (!refusal) trace?.('policy', `${ruling.policy?.id ?? 'no match'} gives ${ruling.decision}`);
    return { undo, reversible, risk, scope, ruling };
  }

  const deniedEarly = ({ reason, detail }: Denial): Judgement => ({
    decision: 'deny',
    policyId: null,
    matched: 'none',
    reason,
    detail,
    risk: { mode: 'safe', score: config.risk.modes.safe?.score ?? 0, reasons: [] },
    reversible: false,
    rule: approvalRule(config.approvals),
    context: {},
  });

  async function judge(input: JudgeInput): Promise<Judgement> {
    const { call, upstream, reversal } = input;
    await load(call, upstream, input.grants);
    const allowance = new Allowance();
    const paid = <T>(work: () => T) => allowance.covers(work);
    const tool = paid(() => catalog.describe(call, upstream));
    const { rules } = tool;
    const context: JsonObject = { ...upstream.given };
    const known = scopeOf(tool, input, context);
    // Whoever read the gateway's tokens under `observe` would keep them afterwards.
    const closed = input.observed ? catalog.files.checkClosed(tool.fileRules, call) : undefined;
    if (closed) return deniedEarly(closed);
    const screened = paid(() => screen(tool, catalog.files, input, known, trace));
    if (!screened.ok && !input.observed) return deniedEarly(screened);
    const lookups = await gatherContext(rules, input, {
      scope: known,
      context,
      allowance,
      trace,
      given: options.context,
    });
    const findings = { rules, context, lookups: lookups.ok ? lookups.value : [] };
    const withPlanIfObserved = (judgement: Judgement, scope = known): Judgement =>
      input.observed
        ? {
            ...judgement,
            context,
            plan: paid(() => observedPlan({ ...findings, scope }, input, config.budgets)),
          }
        : judgement;
    if (!screened.ok) return withPlanIfObserved(deniedEarly(screened));
    if (!lookups.ok) return withPlanIfObserved(deniedEarly(lookups));

    const coverage = await paid(() => coverageOf(tool, input, known));
    if (coverage) context.snapshot = options.context?.snapshot ?? coverage.problem === undefined;
    const { undo, reversible, risk, scope, ruling } = paid(() => weigh(rules, call, known, reversal));
    const judged = {
      policyId: ruling.policy?.id ?? null,
      matched: ruling.matched,
      risk: { mode: risk.mode, score: risk.score, reasons: risk.reasons },
      reversible,
      rule: approvalRule(config.approvals, ruling.policy?.approvals),
    };
    // The agent reads this too. Were the lookups shown, a forbidden write would be a way to read its target.
    const denied = (reason: string | null): Judgement => ({
      decision: 'deny',
      ...judged,
      ...paid(() => present(rules, call.args, { context: upstream.given ?? {}, ...callScope(call) })),
      reason,
      context: {},
    });
    if (ruling.decision === 'deny') return withPlanIfObserved(denied(ruling.reason), scope);
    const plan = paid(() => makePlan({ scope, undo, ...findings }, input, config.budgets));
    if (!plan.ok) return withPlanIfObserved(denied(plan.reason), scope);
    // Some rules count a failure as a no, or ask a person. None of them may pass for checked.
    if (allowance.problem) return withPlanIfObserved(denied(unjudged(allowance.problem)), scope);
    const faults = [...risk.faults, ...screened.value];
    const settled = settle(ruling, faults, reversal);
    const passed = {
      context,
      ...judged,
      ...paid(() => present(rules, call.args, scope)),
      ...settled,
      unchecked: ruling.unchecked ?? faults.length > 0,
      detail:
        settled.decision === 'pending'
          ? (paid(() => whyAsked(rules, call.args, scope, coverage?.problem)) ??
            (ruling.policy === DEFAULT_POLICY && ruling.decision === 'pending'
              ? whyIrreversible(rules, call.tool)
              : undefined))
          : undefined,
      onDisk: settled.decision === 'pending' && tool.fileRules.length > 0 ? { ...tool.onDisk } : undefined,
      snapshot: coverage?.id,
      plan: plan.value,
    };
    return withPlanIfObserved(passed, scope);
  }

  const forbids: Rulebook['forbids'] = (input, context) => {
    const tool = catalog.describe(input.call, input.upstream);
    const known = scopeOf(tool, { ...input, history: {} }, context ?? {});
    const denial = checkAccess(tool, input, known);
    if (denial || !context) return denial?.reason;
    const { ruling } = weigh(tool.rules, input.call, known);
    return ruling.decision === 'deny' ? (ruling.reason ?? 'Policy denies this call') : undefined;
  };

  return {
    load,
    judge,
    profile: (call, upstream) => bounded(() => catalog.describe(call, upstream).profile),
    misfits: (call, upstream) =>
      bounded(() => checkSchema(catalog.describe(call, upstream), { call, upstream }).kind === 'misfit'),
    forbids(input, context) {
      const allowance = new Allowance();
      const reason = allowance.covers(() => forbids(input, context));
      return reason ?? (allowance.problem && unjudged(allowance.problem));
    },
    lists: (call, upstream, grants) => !catalog.alwaysHides(call, upstream) && grantsList(grants, call),
    watches: (call, upstream) => bounded(() => findWatches(catalog, call, upstream)),
  };
}
