import { parseDuration } from './duration.js';

const DAY_MS = 86_400_000;
const TIME = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/;

export const TIME_FORMS = 'a date (2026-03-01), a time with its zone (2026-03-01T09:00Z) or an age (7d)';

/** One end of a period, in epoch milliseconds. A date is a day in UTC, and both ends include the whole of it. */
export function parseBound(text: string, end: 'since' | 'until', now: number): number | undefined {
  const age = parseDuration(text);
  if (age !== undefined) return now - age;
  const [whole = '', date = '', time] = TIME.exec(text.trim().toUpperCase()) ?? [];
  const ms = Date.parse(whole);
  // The parser reads 30 February as a day in March.
  if (Number.isNaN(ms) || !new Date(date).toISOString().startsWith(date)) return undefined;
  return end === 'until' && time === undefined ? ms + DAY_MS - 1 : ms;
}
