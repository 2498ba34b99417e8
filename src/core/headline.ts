import { scalarsIn } from './search-text.js';
import type { RequestView } from './views.js';

const VALUES_SHOWN = 6;
const VALUE_CHARS_MAX = 60;

const cut = (text: string) => (text.length > VALUE_CHARS_MAX ? `${text.slice(0, VALUE_CHARS_MAX)}…` : text);

/** The first of the arguments. */
export function gistOf({ args }: RequestView): string {
  const values = scalarsIn(args).filter(({ value }) => value !== '');
  const shown = values.slice(0, VALUES_SHOWN).map(({ name, value }) => `${cut(name)}: ${cut(value)}`);
  return [...shown, ...(values.length > shown.length ? ['…'] : [])].join(', ');
}

export const hasOwnSummary = ({ summary, tool, server }: RequestView): boolean =>
  summary !== `${tool} on ${server}`;

/** Without a `summary` in config, every call of a tool has the same one, so the arguments stand in for it. */
export const headlineOf = (request: RequestView): string =>
  hasOwnSummary(request) ? request.summary : gistOf(request) || request.summary;

/** For where the tool is not named beside it. */
export const subjectOf = (request: RequestView): string =>
  headlineOf(request) === request.summary ? request.summary : `${request.summary} (${gistOf(request)})`;
