import type { JsonObject } from '../core/json.js';
import type { CallTemplate, Lookup, Plan, PlanScope, ReadTool, ServerCall } from '../core/judgement.js';
import { ok } from '../core/result.js';
import { Allowance, evaluate, type Outcome, render, type Scope, surelyHolds, truthy } from '../expr/index.js';
import { conditionHolds } from './match.js';
import { resultScope } from './scope.js';

export function fillCall(template: CallTemplate, server: string, scope: Scope): Outcome<ServerCall> {
  const args = render(template.args, scope);
  if (!args.ok) return args;
  return ok({ server: template.server ?? server, tool: template.tool, args: args.value as JsonObject });
}

/** A lookup's value, from a result at hand. `problem` quotes nothing of it. */
export function lookupValue(lookup: Lookup, scope: PlanScope): Outcome {
  if (!scope.result.isError) return evaluate(lookup.value, resultScope(scope));
  return lookup.optional ? ok(null) : { ok: false, problem: `${lookup.call.tool} answered with an error` };
}

export async function readLookup(
  lookup: Lookup,
  scope: Omit<PlanScope, 'result'>,
  read: ReadTool,
  allowance = new Allowance(),
): Promise<Outcome> {
  const failed = (how: string): Outcome => ({ ok: false, problem: `${lookup.call.tool} ${how}` });
  try {
    const reply = await read(lookup.call);
    if (reply.kind === 'result')
      return allowance.covers(() => lookupValue(lookup, { ...scope, result: reply.result }));
    if (reply.kind === 'rpc_error') return failed(`answered with the JSON-RPC error ${reply.error.code}`);
    return failed(`gave no answer (${reply.cause})`);
  } catch {
    return failed('could not be called');
  }
}

export const isUnmarkedError = ({ errorIf }: Plan, scope: PlanScope): boolean =>
  errorIf !== undefined && surelyHolds(errorIf, resultScope(scope));

export const hadNoEffect = (plan: Plan, scope: PlanScope): boolean =>
  surelyHolds(plan.noEffectIf ?? '', resultScope(scope));

/** None is unclear: a field that has gone missing from the probe's answer is no evidence of absence. */
export function probeFinding(plan: Plan, scope: PlanScope): 'happened' | 'absent' | 'unclear' {
  if (!plan.confirm || scope.result.isError) return 'unclear';
  const outcome = evaluate(plan.confirm.happened, resultScope(scope));
  if (!outcome.ok || outcome.value === null) return 'unclear';
  return truthy(outcome.value) ? 'happened' : 'absent';
}

/** The calls that undo a success and that make it final, or nothing where the undo does not apply. */
export function reversalOf(
  { undo }: Plan,
  scope: PlanScope,
): { undo: ServerCall; afterwards?: ServerCall } | undefined {
  if (!undo) return undefined;
  const names = resultScope(scope);
  const applies = conditionHolds(undo.if, names);
  const call = fillCall(undo.call, scope.call.server, names);
  if (!applies.ok || !applies.value || !call.ok) return undefined;
  const afterwards = undo.afterwards && fillCall(undo.afterwards, scope.call.server, names);
  return { undo: call.value, ...(afterwards?.ok && { afterwards: afterwards.value }) };
}
