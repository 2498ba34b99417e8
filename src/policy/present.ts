import type { JsonObject } from '../core/json.js';
import type { Judgement } from '../core/judgement.js';
import { evaluate, evaluateText, renderTexts, type Scope } from '../expr/index.js';
import { createRedactor, redactedScope } from './redact.js';
import type { ToolRules } from './tools.js';

/** A side of a diff that is None, such as a file that does not exist yet, is empty. */
function sideOf(source: string, scope: Scope): string | undefined {
  const side = evaluate(source, scope);
  const text = side.ok ? evaluateText('side', { side: side.value ?? '' }) : side;
  return text.ok ? text.value : undefined;
}

/** What an approver reads besides the arguments. It decides nothing, so what fails is left out. */
export function present(
  rules: ToolRules,
  args: JsonObject,
  scope: Scope,
): Pick<Judgement, 'summary' | 'diff'> {
  if (rules.summary === undefined && !rules.diff) return {};
  const shown = redactedScope(scope, createRedactor(args, rules.redact ?? []));
  const summary = renderTexts(rules.summary ?? [], shown);
  const before = rules.diff && sideOf(rules.diff.before, shown);
  const after = rules.diff && sideOf(rules.diff.after, shown);
  return {
    ...(summary.ok && summary.value.length > 0 && { summary: summary.value.join(', ') }),
    ...(before !== undefined && after !== undefined && { diff: { before, after } }),
  };
}

export function whyAsked(
  rules: ToolRules,
  args: JsonObject,
  scope: Scope,
  uncovered?: string,
): string | undefined {
  if (rules.why_ask === undefined) return uncovered;
  const said = renderTexts(rules.why_ask, redactedScope(scope, createRedactor(args, rules.redact ?? [])));
  return [...(said.ok ? said.value : []), uncovered ?? ''].join(' ').trim() || undefined;
}

/** For a tool with no `why_ask`, under the default policy. */
export function whyIrreversible({ reversible, undo }: ToolRules, tool: string): string {
  if (reversible === false) return `A pack or a tools entry says that ${tool} cannot be taken back.`;
  if (reversible !== undefined || undo)
    return `${tool} can be taken back in some cases, and this call is not one of them.`;
  return `Nothing marks ${tool} as read-only, and no pack or tools entry gives it an undo.`;
}
