import { countChanges, type DiskChanges, type UndoPlan } from './disk-changes.js';
import type { ServerCall } from './judgement.js';
import type { RequestRecord } from './record.js';

/** The tool of a request that restores a snapshot. No server has it. */
export const RESTORE_TOOL = 'countersign_undo';

export const restoreCall = (server: string, requests: string[]): ServerCall => ({
  server,
  tool: RESTORE_TOOL,
  args: { requests },
});

export const isRestore = ({ origin, tool }: RequestRecord): boolean =>
  origin.type === 'undo' && tool === RESTORE_TOOL;

const LINES_MAX = 200;

export function gitChangeText({ repository, what, change }: DiskChanges['git'][number]): string {
  if (what === 'repository') return `the repository ${repository === '.' ? 'itself' : repository} ${change}`;
  const name = what.replace(/^refs\/heads\//, 'branch ').replace(/^refs\/tags\//, 'tag ');
  return `${name} ${change}${repository === '.' ? '' : ` in ${repository}`}`;
}

/** What an undo does, a line for each file. Warnings are left to the caller, who may show them first. */
export function planLines({ changes, left }: UndoPlan, linesMax = LINES_MAX): string[] {
  const lines = [
    ...changes.added.map((path) => `  restore  ${path}`),
    ...changes.changed.map((path) => `  revert   ${path}`),
    ...changes.removed.map((path) => `  remove   ${path}`),
    ...changes.git.map((change) => `  git      ${gitChangeText(change)}`),
  ];
  const cut = (all: string[]) =>
    all.length > linesMax ? [...all.slice(0, linesMax), `  and ${all.length - linesMax} more`] : all;
  return [
    ...(countChanges(changes) > 0 ? cut(lines) : ['  nothing to put back']),
    ...(left.length > 0 ? ['Left alone:', ...cut(left.map(({ path, why }) => `  ${path}: ${why}`))] : []),
  ];
}
