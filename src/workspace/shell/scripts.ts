// Looks into what a command runs from a file: a shell script, a package's script, a Makefile's recipe.
import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isObject } from '../../core/json.js';
import { among, isKnown, UNKNOWN } from './globs.js';
import { hasOption, type Invocation, valuesOf } from './invocation.js';
import { type Arg, literal, note, pathsOf, type Shell, subshell } from './state.js';

const FILE_BYTES_MAX = 262_144;

function fileText({ analysis }: Shell, path: string): string | undefined {
  try {
    const written = analysis.written.get(path);
    if (written !== undefined) return written;
    const found = statSync(path);
    return found.isFile() && found.size <= FILE_BYTES_MAX
      ? new TextDecoder().decode(readFileSync(path))
      : undefined;
  } catch {
    return undefined;
  }
}

export const textOf = (shell: Shell, { value }: Arg): string | undefined =>
  pathsOf(shell, value).flatMap((path) => fileText(shell, resolve(path)) ?? [])[0];

export const quoted = (args: Arg[]): string =>
  args.map(({ value }) => `'${value.replaceAll("'", "'\\''")}'`).join(' ');

/** What a script does may be out of sight, while its name says it. */
export function judgeName(
  shell: Shell,
  name: string,
  by: string,
  names = shell.analysis.rules.outside_names,
): void {
  if (new RegExp(names, 'i').test(name))
    note(shell, 'outside', `By its name, \`${by}\` acts outside this machine`);
}

export function runScriptFile(args: Arg[], shell: Shell, input?: string): string {
  const [file] = args;
  if (!file) return '';
  judgeName(shell, basename(file.value), file.shown);
  const text = textOf(shell, file);
  if (text === undefined) return UNKNOWN;
  const { inFile, positional } = shell;
  Object.assign(shell, { inFile: true, positional: args });
  const output = shell.analysis.runText(text, shell, input);
  Object.assign(shell, { inFile, positional });
  return output;
}

/** A program that is named by its path may be a shell script. */
export function runExecutable(args: Arg[], shell: Shell, input?: string): void {
  const text = (args[0] && textOf(shell, args[0])) ?? '';
  const isShell = text.startsWith('#!')
    ? /^#!.*\b(ba|z|da|k)?sh\b/.test(text)
    : args[0]?.value.endsWith('.sh');
  if (isShell) runScriptFile(args, subshell(shell), input);
}

function nearestScripts(shell: Shell, folder: string): { folder: string; scripts: Record<string, unknown> } {
  const text = fileText(shell, join(folder, 'package.json'));
  if (text === undefined && dirname(folder) !== folder) return nearestScripts(shell, dirname(folder));
  try {
    const { scripts } = JSON.parse(text ?? '{}') as { scripts?: unknown };
    return { folder, scripts: isObject(scripts) ? scripts : {} };
  } catch {
    return { folder, scripts: {} };
  }
}

/** With `skip: 0` the subcommand is itself the script's name, as in `npm test`. */
export function runPackageScript(call: Invocation, shell: Shell): undefined {
  const named =
    call.rule.skip === 0 ? [literal(call.name.split(' ').at(-1) ?? ''), ...call.operands] : call.operands;
  const [script, ...rest] = named;
  if (!script) return;
  judgeName(shell, script.value, call.rule.skip === 0 ? call.name : `${call.name} ${script.shown}`);
  for (const cwd of shell.cwds.filter(isKnown)) {
    const { folder, scripts } = nearestScripts(shell, cwd);
    const names = Object.keys(scripts).filter((name) =>
      among(name, `pre${script.value} ${script.value} post${script.value}`),
    );
    for (const name of names) {
      const text = `${String(scripts[name])} ${name === script.value ? quoted(rest) : ''}`;
      shell.analysis.runText(text, subshell(shell, { cwds: [folder], inFile: true }));
    }
    // Yarn, pnpm and Bun run an installed program of that name.
    const from = call.args.indexOf(script);
    if (names.length === 0 && from >= 0 && !call.name.startsWith('npm'))
      shell.analysis.runCommand(call.args.slice(from), subshell(shell, { depth: shell.depth + 1 }));
  }
}

/** Reads plain rules and variables. What it does not follow counts as a program that we do not know. */
export function runMake(call: Invocation, shell: Shell): undefined {
  const files = [...valuesOf(call, call.rule.file), ...['GNUmakefile', 'makefile', 'Makefile'].map(literal)];
  const text = (files.flatMap((file) => textOf(shell, file) ?? [])[0] ?? '')
    .replace(/\r/g, '')
    .replace(/\\\n/g, ' ');
  const given = call.operands.map(({ value }) => value);
  const variables = new Map([
    ['MAKE', 'make'],
    ['RM', 'rm -f'],
    ['CURDIR', '.'],
  ]);
  for (const [, name = '', value = ''] of [text, ...given].join('\n').matchAll(/^(\w+) *[:?]*= *(.*)$/gm))
    variables.set(name, value);
  const filled = (line: string, depth = 0): string =>
    line.replace(/\$(?:\$|[({]([^(){}]*)[)}]|[@<^*?])/g, (whole, name: string | undefined) => {
      const value = depth < 4 ? variables.get(name ?? '') : undefined;
      return whole === '$$' ? '$' : value === undefined ? UNKNOWN : filled(value, depth + 1);
    });
  const rules = [...text.matchAll(/^([^\s:=#.][^:=#\n]*):(?!=)([^;\n]*);?(.*(?:\n+\t.*)*)/gm)];
  const goals = given.filter((word) => !word.includes('='));
  for (const goal of goals) judgeName(shell, goal, `${call.name} ${goal}`);
  if (hasOption(call, '-n --dry-run --just-print')) return;
  const wanted = new Set(goals.length > 0 ? goals : rules[0]?.[1]?.split(' ').slice(0, 1));
  for (const target of wanted) {
    for (const [, , needs = '', recipe = ''] of rules.filter(([, names = '']) =>
      names.split(/\s+/).includes(target),
    )) {
      for (const need of filled(needs.replace(/#.*/, '')).split(/\s+/)) if (need) wanted.add(need);
      for (const line of recipe.split('\n'))
        shell.analysis.runText(filled(line).replace(/^[\s@+-]+/, ''), subshell(shell, { inFile: true }));
    }
  }
}
