// Requests as the lines of an export.
import { stringifyJson } from './json.js';
import type { ExportFormat, RequestView } from './views.js';

const PLAIN_COLUMNS = [
  'id',
  'created_at',
  'ended_at',
  'agent',
  'user',
  'session',
  'env',
  'server',
  'tool',
  'status',
  'executed',
  'decision',
  'policy_id',
  'summary',
  'reason',
  'hash',
] as const;

/** A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe makes it text. */
const LIKE_FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

const cell = (value: string | null): string =>
  value === null ? '' : `"${LIKE_FORMULA.test(value) ? "'" : ''}${value.replaceAll('"', '""')}"`;

const votersOf = ({ approvals }: RequestView, choice: 'approve' | 'reject'): string =>
  approvals.flatMap(({ by, vote }) => (vote === choice ? [by] : [])).join(', ');

function csvLine(request: RequestView): string {
  const args = request.args && stringifyJson(request.args);
  const plain = PLAIN_COLUMNS.map((column) => request[column]);
  return `${[...plain, votersOf(request, 'approve'), votersOf(request, 'reject'), args].map(cell).join(',')}\r\n`;
}

export const EXPORTS: Record<
  ExportFormat,
  { type: string; head: string; line: (request: RequestView) => string }
> = {
  jsonl: { type: 'application/x-ndjson', head: '', line: (request) => `${stringifyJson(request)}\n` },
  csv: {
    type: 'text/csv; charset=utf-8',
    head: `${[...PLAIN_COLUMNS, 'approved_by', 'rejected_by', 'args'].join(',')}\r\n`,
    line: csvLine,
  },
};
