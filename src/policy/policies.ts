import type { PolicyConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import type { ApprovalRule, CallTemplate, Decision } from '../core/judgement.js';
import { holds, type Scope } from '../expr/index.js';
import { unevaluable } from './denial.js';
import { compileMatch, conditionHolds, describeMatch, type Names } from './match.js';

export const DEFAULT_POLICY: PolicyConfig = {
  id: 'default',
  match: {},
  effect: 'allow',
  require_approval_if: "kind != 'read' and not reversible",
};

export interface Ruling {
  decision: Decision;
  reason: string | null;
  policy?: PolicyConfig;
  matched: string;
  unchecked?: boolean;
}

function applyPolicy(policy: PolicyConfig, scope: Scope): Pick<Ruling, 'decision' | 'reason' | 'unchecked'> {
  const { id, effect, reason } = policy;
  const denied = holds(policy.deny ?? '', scope);
  if (!denied.ok) {
    return { decision: 'deny', reason: unevaluable(`The \`deny\` of the policy ${id}`, denied.problem) };
  }
  if (denied.value || effect === 'deny') {
    return { decision: 'deny', reason: reason || `The policy ${id} denies this call` };
  }
  const asks = holds(policy.require_approval_if ?? '', scope);
  if (!asks.ok) {
    const what = `The \`require_approval_if\` of the policy ${id}`;
    return { decision: 'pending', reason: unevaluable(what, asks.problem), unchecked: true };
  }
  if (!asks.value && effect === 'allow') return { decision: 'allow', reason: reason || null };
  const usual =
    policy === DEFAULT_POLICY
      ? 'This call is not a read, and cannot be undone'
      : `The policy ${id} asks for approval`;
  return { decision: 'pending', reason: reason || usual };
}

/** The first policy that matches decides alone. One whose `if` fails denies: skipping it could allow more. */
export function createPolicies(policies: PolicyConfig[] = [DEFAULT_POLICY]) {
  const compiled = policies.map((policy) => ({
    policy,
    fits: compileMatch(policy.match),
    matched: describeMatch(policy.match),
  }));
  function decide(call: Names, scope: Scope): Ruling {
    for (const { policy, fits, matched } of compiled) {
      if (!fits(call)) continue;
      const applies = conditionHolds(policy.match.if, scope);
      if (!applies.ok) {
        const reason = unevaluable(`The \`if\` of the policy ${policy.id}`, applies.problem);
        return { decision: 'deny', reason, policy, matched };
      }
      if (applies.value) return { policy, matched, ...applyPolicy(policy, scope) };
    }
    return { decision: 'deny', reason: 'No policy matches this call', matched: 'none' };
  }
  /** Whether some policy could let this call's undo through, whatever its arguments turn out to be. */
  function mayUndo(call: Names, undo: { call: CallTemplate } | undefined): boolean {
    if (!undo) return false;
    const undoing = { ...call, server: undo.call.server ?? call.server, tool: undo.call.tool };
    const decisive = compiled.find(
      ({ policy, fits }) => fits(undoing) && (policy.effect !== 'deny' || policy.match.if === undefined),
    );
    return decisive !== undefined && decisive.policy.effect !== 'deny';
  }
  return { decide, mayUndo };
}

export function approvalRule(base: Config['approvals'], own: PolicyConfig['approvals'] = {}): ApprovalRule {
  const escalate = own.escalate ?? base.escalate;
  return {
    roles: own.roles ?? base.roles ?? [],
    quorum: own.quorum ?? base.quorum ?? 1,
    notOwner: own.not_owner ?? base.not_owner ?? false,
    ...(escalate && { escalate: { afterMs: escalate.after, roles: escalate.roles } }),
    channels: own.channels ?? base.channels,
    expiresMs: own.expires ?? base.expires,
    holdMs: own.hold ?? base.hold,
    rememberMs: own.remember ?? base.remember,
    standingMs: own.standing ?? base.standing,
    slackChannel: own.slack_channel ?? base.slack_channel,
  };
}
