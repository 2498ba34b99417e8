import { formatDuration } from '../../core/duration.js';
import { stringifyJson } from '../../core/json.js';
import { visible, visibleLine } from '../../core/text.js';

const escaped = (character: string): string =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** The same value to a parser, with nothing in it that a terminal would hide or obey. */
const plainJson = (value: unknown): string =>
  stringifyJson(value, 2).replace(/[^\n -~]/gu, (each) => (visible(each) === each ? each : escaped(each)));

export const printJson = (data: unknown): void => console.log(plainJson(data));

/** Prints the data under `--json`, else the lines. No line can hide text or start another. */
export function print(options: { json?: boolean }, data: unknown, lines: string[]): void {
  if (options.json) printJson(data);
  else console.log(lines.map(visibleLine).join('\n'));
}

/** Rows as lines, in columns. The last cell of a row is not padded, so free text goes there. */
export function columns(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(visibleLine));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)));
  return cells.map((row) =>
    row.map((cell, at) => (at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell)).join('  '),
  );
}

export function fromNow(time: string): string {
  const ms = Math.round((Date.parse(time) - Date.now()) / 1000) * 1000;
  if (ms === 0) return 'now';
  return ms > 0 ? `in ${formatDuration(ms)}` : `${formatDuration(-ms)} ago`;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
