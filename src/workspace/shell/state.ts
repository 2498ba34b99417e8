import { resolve } from 'node:path';
import type { HookRules, Reach } from '../../config/hook-schema.js';
import { UNKNOWN } from './globs.js';

export interface Arg {
  value: string;
  /** As policies and people see it: as it was written, where the value comes from the environment or is unknown. */
  shown: string;
}

export const literal = (value: string): Arg => ({ value, shown: value });

/**
 * What a command does to a path. `given`: it goes to a program that we do not know. `names`: to one that changes files.
 * `works`: a program runs there.
 */
export type Use =
  | 'reads'
  | 'searches'
  | 'given'
  | 'names'
  | 'works'
  | 'creates'
  | 'writes'
  | 'removes'
  | 'untracked'
  | 'changes';

export interface Touch {
  use: Use;
  /** Absolute, with its links and `..` still in it. It may hold UNKNOWN. */
  path: string;
  shown: string;
  by: string;
}

export interface Findings {
  commands: { program: string; args: string[] }[];
  effects: { reach: Reach; why: string }[];
  touches: Touch[];
  /** Judged later, since the parsers are slow to load. With a `file`, a write changes only that. */
  queries: { dialect: 'postgres' | 'mysql' | 'sqlite'; text: string; by: string; file?: Touch[] }[];
  pushes: { cwd: string; operands: string[]; everything: boolean }[];
  background: boolean;
}

/** One analysis, which all its subshells share. */
export interface Analysis {
  rules: HookRules;
  env: NodeJS.ProcessEnv;
  root: string;
  found: Findings;
  /** Files that the command itself has written by now, with their text. */
  written: Map<string, string>;
  /** Links that it has made by now, with where they lead. */
  links: Map<string, string>;
  /** What runs when the shell exits. */
  later: (() => unknown)[];
  stepsLeft: number;
  /** Analyses more shell text, and gives its output. */
  runText(text: string, shell: Shell, input?: string): string;
  runCommand(args: Arg[], shell: Shell, input?: string): string;
}

export interface Shell {
  analysis: Analysis;
  /** Every folder that it may be in. */
  cwds: string[];
  variables: Map<string, Arg>;
  functions: Map<string, (args: Arg[], caller: Shell, input?: string) => string>;
  positional?: Arg[];
  depth: number;
  /** Inside a script file. What cannot be told there counts as a program that we do not know. */
  inFile?: boolean;
  inContainer?: boolean;
  privileged?: boolean;
}

export const subshell = (shell: Shell, changes: Partial<Shell> = {}): Shell => ({
  ...shell,
  variables: new Map(shell.variables),
  functions: new Map(shell.functions),
  ...changes,
});

/** After a branch that may or may not have run. */
export function merge(shell: Shell, branch: Shell): void {
  shell.cwds = [...new Set([...shell.cwds, ...branch.cwds])];
  for (const [name, run] of branch.functions) shell.functions.set(name, run);
  for (const [name, arg] of branch.variables) {
    const same = (shell.variables.get(name) ?? arg).value === arg.value;
    shell.variables.set(name, same ? arg : { value: UNKNOWN, shown: `$${name}` });
  }
}

export function note(shell: Shell, reach: Reach, why: string): void {
  const raised = shell.privileged && reach === 'workspace';
  shell.analysis.found.effects.push(
    raised ? { reach: 'machine', why: `${why}, as another user` } : { reach, why },
  );
}

/** Something whose effect cannot be told from the text. */
export const cannotTell = (shell: Shell, why: string): void =>
  note(shell, shell.inFile ? 'workspace' : 'machine', why);

export const pathsOf = ({ cwds }: Shell, value: string): string[] =>
  value.startsWith('/') || value.startsWith(UNKNOWN) ? [value] : cwds.map((cwd) => `${cwd}/${value}`);

const DEVICE = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/\d+)$/;

export function touchesOf(shell: Shell, use: Use, { value, shown }: Arg, by: string): Touch[] {
  if (value === '' || value === '-' || DEVICE.test(value)) return [];
  return pathsOf(shell, value)
    .filter((path) => !shell.inFile || !path.startsWith(UNKNOWN))
    .map((path) => {
      const whole = resolve(path) + (use === 'removes' && !path.endsWith('/') ? '' : '/');
      const [link, target = ''] =
        [...shell.analysis.links].find(([each]) => whole.startsWith(`${each}/`)) ?? [];
      return link === undefined ? path : target + whole.slice(link.length);
    })
    .map((path) => ({ use, path, shown, by }));
}

export function touch(shell: Shell, use: Use, arg: Arg, by: string): void {
  const changes = !['reads', 'searches', 'given', 'names'].includes(use);
  if (changes && arg.value !== '-' && !DEVICE.test(arg.value)) {
    const inContainer = shell.inContainer && (use === 'writes' || use === 'removes');
    if (inContainer) note(shell, 'machine', `\`${by}\` changes ${arg.shown} in a container`);
    else note(shell, 'workspace', `\`${by}\` may change files`);
  }
  if (!shell.inContainer) shell.analysis.found.touches.push(...touchesOf(shell, use, arg, by));
}
