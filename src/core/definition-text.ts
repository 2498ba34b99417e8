import { isObject, stringifyJson } from './json.js';
import type { ToolChangeView, ToolsView } from './views.js';

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isObject(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
}

/** One side of a diff. The order of keys is no change. */
export const definitionText = (definition: unknown): string =>
  definition === null ? '' : `${stringifyJson(sorted(definition), 2)}\n`;

/** What holds until the change is accepted. */
export function consequenceOf(mode: ToolsView['definitions'], { change, loosens }: ToolChangeView): string {
  if (change === 'renamed') return 'Its pack is chosen by the old name until this is accepted.';
  if (change === 'removed') return 'If it returns unchanged before this is accepted, it needs no acceptance.';
  const claim = loosens ? 'It newly calls itself read-only or idempotent. ' : '';
  if (mode === 'pinned') return `${claim}It is hidden and denied until this is accepted.`;
  return loosens ? `${claim}That is not believed until this is accepted.` : 'Agents see this already.';
}
