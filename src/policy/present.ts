import type { JsonObject } from '../core/json.js';
import type { Diff, Judgement } from '../core/judgement.js';
import { evaluate, evaluateText, renderTexts, type Scope } from '../expr/index.js';
import { createRedactor, MASK, redactedScope } from './redact.js';
import type { ToolRules } from './tools.js';

const GAP = '\n…\n';
/** Each edit reads the whole text. */
const EDIT_CHARS_MAX = 200_000_000;

/** A side of a diff that is None, such as a file that does not exist yet, is empty. */
function sideOf(source: string, scope: Scope): string | undefined {
  const side = evaluate(source, scope);
  const text = side.ok ? evaluateText('side', { side: side.value ?? '' }) : side;
  return text.ok ? text.value : undefined;
}

function passagesOf(source: string, scope: Scope): string[] | undefined {
  const side = evaluate(source, scope);
  const passages = side.ok ? [side.value ?? ''].flat() : undefined;
  return passages?.every((passage) => typeof passage === 'string') ? passages : undefined;
}

/** Each passage in turn is replaced where it first occurs. Undefined if one is not there. */
function edited(whole: string, before: string[], after: string[]): string | undefined {
  if (before.length * whole.length > EDIT_CHARS_MAX) return undefined;
  let text = whole;
  for (const [index, old] of before.entries()) {
    const replacement = after[index];
    if (replacement === undefined || replacement === MASK || !text.includes(old)) return undefined;
    text = text.replace(old, () => replacement);
  }
  return text;
}

function diffOf(sources: NonNullable<ToolRules['diff']>, scope: Scope): Diff | undefined {
  if (sources.within === undefined) {
    const [before, after] = [sideOf(sources.before, scope), sideOf(sources.after, scope)];
    return before === undefined || after === undefined ? undefined : { before, after };
  }
  const [before, after] = [passagesOf(sources.before, scope), passagesOf(sources.after, scope)];
  if (!before || !after) return undefined;
  const whole = sideOf(sources.within, scope);
  const result = whole ? edited(whole, before, after) : undefined;
  if (whole && result !== undefined) return { before: whole, after: result };
  return { before: before.join(GAP), after: after.join(GAP), excerpt: true };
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
  const diff = rules.diff && diffOf(rules.diff, shown);
  return {
    ...(summary.ok && summary.value.length > 0 && { summary: summary.value.join(', ') }),
    ...(diff && { diff }),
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
