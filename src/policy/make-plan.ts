import { isDeepStrictEqual } from 'node:util';
import { extended, type JsonObject } from '../core/json.js';
import type { Budget, JudgeInput, Lookup, Plan, ServerCall } from '../core/judgement.js';
import { ok } from '../core/result.js';
import { readsOf, renderTexts, type Scope, surelyHolds } from '../expr/index.js';
import { chargesOf } from './charges.js';
import { type Checked, deny, unevaluable } from './denial.js';
import { argumentsOf } from './input-schema.js';
import { fillCall } from './plan.js';
import { createRedactor, redactedScope } from './redact.js';
import type { ToolRules } from './tools.js';

interface Findings {
  rules: ToolRules;
  scope: Scope;
  context: JsonObject;
  lookups: Lookup[];
  undo?: Plan['undo'];
}

/** An `if` that needs the result stays in the plan; any other is settled now, and a failing one is a no. */
export function undoOf({ undo }: ToolRules, scope: Scope): Plan['undo'] {
  if (!undo) return undefined;
  const isLater = undo.if !== undefined && readsOf(undo.if).has('result');
  if (undo.if !== undefined && !isLater && !surelyHolds(undo.if, scope)) return undefined;
  return {
    call: undo.call,
    if: isLater ? undo.if : undefined,
    withinMs: undo.within,
    afterwards: undo.afterwards,
  };
}

function preconditions({ rules, context }: Findings, { upstream }: JudgeInput, args: JsonObject): JsonObject {
  const added = Object.entries(rules.context ?? {}).flatMap(([name, { send_as }]): [string, unknown][] => {
    if (send_as === undefined || !argumentsOf(upstream.definition)?.includes(send_as)) return [];
    const isGiven = Object.hasOwn(args, send_as) && args[send_as] !== null;
    return isGiven || context[name] === null ? [] : [[send_as, context[name]]];
  });
  return Object.fromEntries(added);
}

function outboundOf(findings: Findings, input: JudgeInput): Checked<Pick<Plan, 'outbound' | 'resendable'>> {
  const { instead, idempotency_arg: keyName } = findings.rules;
  const { server, tool, args } = input.call;
  const asked: ServerCall = { server, tool, args };
  if (input.upstream.given) {
    return instead && !input.reversal
      ? deny('This tool has an `instead`, which cannot apply to a call that the caller runs itself')
      : ok({ outbound: asked, resendable: false });
  }
  const call = instead && !input.reversal ? fillCall(instead, server, findings.scope) : ok(asked);
  if (!call.ok) return deny(unevaluable("The tool's `instead`", call.problem));
  // What is known of this tool's arguments says nothing of another's, which may well ignore a key.
  if (call.value.server !== server || call.value.tool !== tool) {
    return ok({ outbound: call.value, resendable: false });
  }
  const added = {
    ...preconditions(findings, input, call.value.args),
    ...(keyName !== undefined && { [keyName]: input.request.id }),
  };
  return ok({ outbound: { server, tool, args: extended(call.value.args, added) }, resendable: !!keyName });
}

function confirmOf({ rules: { confirm }, scope }: Findings, server: string): Checked<Plan['confirm']> {
  if (!confirm) return ok(undefined);
  const call = fillCall(confirm.call, server, scope);
  if (!call.ok) return deny(unevaluable("The tool's `confirm` call", call.problem));
  return ok({ call: call.value, happened: confirm.happened, settleMs: confirm.settle });
}

function chargesFor(
  { rules, scope }: Findings,
  input: JudgeInput,
  budgets: Budget[],
): Checked<Plan['charges']> {
  let masked: Scope | undefined;
  const shown = () => (masked ??= redactedScope(scope, createRedactor(input.call.args, rules.redact ?? [])));
  return input.reversal ? ok([]) : chargesOf(budgets, input.grants, input.call, scope, shown);
}

export function makePlan(findings: Findings, input: JudgeInput, budgets: Budget[]): Checked<Plan> {
  const { rules, scope, lookups, undo } = findings;
  const sending = outboundOf(findings, input);
  if (!sending.ok) return sending;
  const key = renderTexts(rules.effect_key ?? [], scope);
  if (!key.ok) return deny(unevaluable("The tool's effect key", key.problem));
  const confirm = confirmOf(findings, input.call.server);
  if (!confirm.ok) return confirm;
  const charges = chargesFor(findings, input, budgets);
  if (!charges.ok) return charges;
  return ok({
    lookups,
    ...sending.value,
    effectKey: key.value.length > 0 ? key.value.join(',') : undefined,
    errorIf: rules.error_if,
    noEffectIf: rules.no_effect_if,
    confirm: confirm.value,
    undo,
    charges: charges.value,
  });
}

/**
 * Under `observe` the call goes out as it came. Its plan still holds all that enforcing will ask of the ledger
 * later, as far as that can be evaluated: the effect key, the charges and the pins.
 */
export function observedPlan(findings: Findings, input: JudgeInput, budgets: Budget[]): Plan {
  const { rules, scope, lookups } = findings;
  const { server, tool, args } = input.call;
  const outbound = { server, tool, args };
  const enforced = outboundOf(findings, input);
  // A probe or a proof that is written for the rewritten call says nothing of this one.
  const same = enforced.ok && isDeepStrictEqual(enforced.value.outbound, outbound);
  const key = renderTexts(rules.effect_key ?? [], scope);
  const confirm = confirmOf(findings, server);
  const all = chargesFor(findings, input, budgets);
  // A grant's failing budget must not keep the call off the config's.
  const charges = all.ok ? all : chargesFor(findings, { ...input, grants: [] }, budgets);
  return {
    outbound,
    resendable: false,
    lookups,
    effectKey: key.ok && key.value.length > 0 ? key.value.join(',') : undefined,
    errorIf: same ? rules.error_if : undefined,
    noEffectIf: same ? rules.no_effect_if : undefined,
    confirm: same && confirm.ok ? confirm.value : undefined,
    charges: charges.ok ? charges.value : [],
  };
}
