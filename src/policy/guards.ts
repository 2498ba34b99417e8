import type { JudgeInput } from '../core/judgement.js';
import { ok } from '../core/result.js';
import { holds, type Scope, surelyHolds } from '../expr/index.js';
import { miscasedArgument } from './argument-case.js';
import { type Checked, type Denial, deny, type Trace, unevaluable } from './denial.js';
import type { Files } from './files.js';
import { checkGrants } from './grants.js';
import { checkInputSchema } from './input-schema.js';
import { checkPaths } from './paths.js';
import type { ToolFacts, ToolRules } from './tools.js';

export function checkAccess(
  { rules, problem }: ToolFacts,
  { call, grants, reversal }: Pick<JudgeInput, 'call' | 'grants' | 'reversal'>,
  scope: Scope,
): Denial | undefined {
  if (problem !== undefined) return { reason: problem };
  if (rules.hide && !reversal) return { reason: 'This tool is not available' };
  return checkGrants(grants, call, scope);
}

export const checkSchema = (
  { rules, profile }: ToolFacts,
  { call, upstream }: Pick<JudgeInput, 'call' | 'upstream'>,
) =>
  checkInputSchema(
    profile.kind === 'read' || rules.check_schema === false ? undefined : upstream.definition,
    call.args,
    profile.redact,
  );

/** The guards that need no lookup. A pass lists what could not be checked, which a person must then judge. */
export function screen(
  tool: ToolFacts,
  files: Files,
  input: JudgeInput,
  scope: Scope,
  trace?: Trace,
): Checked<string[]> {
  const { rules } = tool;
  const { call } = input;
  const schema = checkSchema(tool, input);
  if (schema.kind === 'misfit')
    return deny("The arguments do not fit the tool's input schema", schema.detail);
  const meant = miscasedArgument(input.upstream.definition?.inputSchema, call.args);
  if (meant !== undefined)
    return deny("An argument's name is in the wrong letter case", `Write it as ${JSON.stringify(meant)}.`);
  const denial =
    checkAccess(tool, input, scope) ??
    files.checkClosed(tool.fileRules, call) ??
    (rules.paths && checkPaths(rules.paths, call.args, files.diskOf(call.server)));
  if (denial) return deny(denial.reason, denial.detail);
  if (rules.paths) trace?.('paths', `inside ${rules.paths.allow.join(', ')}`);
  return ok(schema.kind === 'unusable' ? ["The tool's input schema is not valid JSON Schema"] : []);
}

export function checkRefusals({ refuse = [] }: ToolRules, scope: Scope, trace?: Trace): Denial | undefined {
  for (const rule of refuse) {
    const refused = holds(rule.if, scope);
    if (!refused.ok) return { reason: unevaluable(`The check "${rule.reason}"`, refused.problem) };
    if (refused.value) return { reason: rule.reason };
    trace?.('refuse', `does not hold: ${rule.if}`);
  }
  return undefined;
}

/** A `reversible` that cannot be evaluated is a no. */
export function isReversible({ reversible }: ToolRules, undoApplies: boolean, scope: Scope): boolean {
  return typeof reversible === 'string' ? surelyHolds(reversible, scope) : (reversible ?? undoApplies);
}
