// The ways in which a program runs another. The pack says which program has which.
import type { ProgramRule } from '../../config/hook-schema.js';
import { git } from '../git.js';
import { runCode } from './code.js';
import { isKnown, UNKNOWN } from './globs.js';
import { hasOption, type Invocation, valuesOf } from './invocation.js';
import { quoted, runMake, runPackageScript, runScriptFile, textOf } from './scripts.js';
import { type Arg, cannotTell, literal, note, type Shell, subshell, touch, touchesOf } from './state.js';

/** Gives the output, where that is another program's. */
type Runner = (call: Invocation, shell: Shell, input?: string) => string | undefined;

const child = (shell: Shell, changes: Partial<Shell> = {}) =>
  subshell(shell, { depth: shell.depth + 1, ...changes });

function runShellText(text: string, by: string, shell: Shell, input?: string): string {
  if (text.trim() !== UNKNOWN) return shell.analysis.runText(text, shell, input);
  cannotTell(shell, `What \`${by}\` runs is not known until the command runs`);
  return UNKNOWN;
}

function runWrapped(call: Invocation, shell: Shell, input?: string): string {
  const inner = child(shell, { privileged: shell.privileged ?? call.rule.privileged });
  const [text] = valuesOf(call, call.rule.text);
  if (text)
    return runShellText(
      `${text.value} ${quoted(call.operands.slice(call.rule.skip))}`,
      call.name,
      inner,
      input,
    );
  const args = call.operands.slice(call.rule.skip);
  for (let first = args[0]; first && /^(\w+=|--$)/.test(first.value); first = args[0]) {
    const [name = '', ...value] = first.value.split('=');
    inner.variables.set(name, { value: value.join('='), shown: `$${name}` });
    args.shift();
  }
  // `npx vercel@latest` runs vercel.
  const [program, ...rest] = args;
  const bare = program && /^[^./]/.test(program.value) && program.value.replace(/(?<=.)@[^/]*$/, '');
  return shell.analysis.runCommand(
    bare && bare !== program.value ? [literal(bare), ...rest] : args,
    inner,
    input,
  );
}

/** Puts each path in the place of `mark`, or else at the end. */
function withPaths(args: Arg[], paths: string[], mark: string | undefined): Arg[][] {
  if (mark === undefined) return [[...args, ...paths.map((value) => ({ value, shown: 'its input' }))]];
  return paths.map((path) =>
    args.map(({ value, shown }) => ({ value: value.replaceAll(mark, path), shown })),
  );
}

const runXargs: Runner = (call, shell, input = UNKNOWN) => {
  const mark =
    valuesOf(call, '-I -J --replace')[0]?.value ??
    (call.args.some(({ value }) => value.includes('{}')) ? '{}' : undefined);
  const paths = hasOption(call, '-a --arg-file')
    ? [UNKNOWN]
    : [...new Set(input.split(/\s+/).filter(Boolean))];
  const commands = withPaths(call.operands, paths.length > 0 ? paths : [UNKNOWN], mark);
  return commands.map((args) => shell.analysis.runCommand(args, child(shell))).join('');
};

const runFind: Runner = ({ args: given, name }, shell) => {
  const args = given.filter(({ value }) => !/^-[HLPE]$/.test(value));
  const testsFrom = args.findIndex(({ value }) => /^[-(!]/.test(value));
  const named = testsFrom < 0 ? args : args.slice(0, testsFrom);
  const starts = named.length > 0 ? named : [literal('.')];
  const followsLinks = given.some(({ value }) => value === '-L' || value === '-follow');
  const found = starts.map(({ value, shown }) => ({
    value: followsLinks ? UNKNOWN : `${value}/${UNKNOWN}`,
    shown,
  }));
  for (const [at, { value }] of args.entries()) {
    const rest = args.slice(at + 1);
    if (value === '-delete') for (const arg of found) touch(shell, 'removes', arg, `${name} -delete`);
    if (/^-f(print[0f]?|ls)$/.test(value) && rest[0]) touch(shell, 'writes', rest[0], name);
    if (!/^-(exec|ok)(dir)?$/.test(value)) continue;
    const end = rest.findIndex((arg) => arg.value === ';' || arg.value === '+');
    for (const command of withPaths(
      end < 0 ? rest : rest.slice(0, end),
      found.map((arg) => arg.value),
      '{}',
    ))
      shell.analysis.runCommand(command, child(shell));
  }
  return found.map(({ value }) => `${value}\n`).join('');
};

const runShell: Runner = (call, shell, input) => {
  const [first, ...rest] = call.operands;
  const inner = child(shell);
  if (hasOption(call, '-n')) return '';
  if (hasOption(call, '-c'))
    return runShellText(first?.value ?? '', call.name, { ...inner, positional: rest }, input);
  if (!first || first.value === '-' || hasOption(call, '-s'))
    return runShellText(input ?? '', call.name, inner);
  return runFile(call, inner, input);
};

function runFile({ operands, name }: Invocation, shell: Shell, input?: string): string {
  const [file] = operands;
  if (/^\/dev\/(fd\/|stdin)/.test(file?.value ?? '') || file?.value === UNKNOWN)
    return runShellText(UNKNOWN, name, shell);
  note(shell, 'workspace', `\`${name}\` runs a script`);
  return runScriptFile(operands, shell, input);
}

const runGitAlias: Runner = ({ operands: [alias, ...rest] }, shell) => {
  const [cwd] = shell.cwds;
  const text =
    alias && cwd && isKnown(cwd + alias.value) && git(cwd, ['config', '--get', `alias.${alias.value}`]);
  if (!text) return undefined;
  return shell.analysis.runText(
    `${text.startsWith('!') ? text.slice(1) : `git ${text}`} ${quoted(rest)}`,
    child(shell),
  );
};

const runGitPush: Runner = (call, shell) => {
  const operands = call.operands.map(({ value }) => value);
  const everything = hasOption(call, '--all --branches --mirror --tags');
  for (const cwd of shell.cwds.filter(isKnown))
    shell.analysis.found.pushes.push({ cwd, operands, everything });
  return undefined;
};

const runSql =
  (dialect: 'postgres' | 'mysql' | 'sqlite'): Runner =>
  (call, shell, input) => {
    const [database, ...statements] = dialect === 'sqlite' ? call.operands : [];
    const texts = [
      ...[...valuesOf(call, call.rule.text), ...statements].map(({ value }) => value),
      ...valuesOf(call, call.rule.file).map(
        (file) => (file.value === '-' ? input : textOf(shell, file)) ?? UNKNOWN,
      ),
    ];
    const isLocal = dialect === 'sqlite' && !shell.inContainer;
    const file = isLocal ? touchesOf(shell, 'writes', database ?? literal(''), call.name) : undefined;
    for (const text of texts.length > 0 ? texts : [input ?? UNKNOWN])
      shell.analysis.found.queries.push({ dialect, text, by: call.name, file });
    return undefined;
  };

export const RUNNERS: Record<NonNullable<ProgramRule['runs']>, Runner> = {
  command: runWrapped,
  container: (call, shell, input) => runWrapped(call, subshell(shell, { inContainer: true }), input),
  xargs: runXargs,
  find: runFind,
  shell: runShell,
  source: runFile,
  text: ({ operands, name, rule }, shell, input) => {
    const texts = operands.slice(rule.skip).map(({ value }) => value);
    return runShellText(texts.join(name === 'eval' || name === 'watch' ? ' ' : '\n'), name, shell, input);
  },
  later: ({ operands: [text], name }, shell) => {
    const { inFile } = shell;
    shell.analysis.later.push(() => runShellText(text?.value ?? '', name, child(shell, { inFile })));
    return '';
  },
  code: runCode,
  package_script: runPackageScript,
  make: runMake,
  git_alias: runGitAlias,
  git_push: runGitPush,
  postgres: runSql('postgres'),
  mysql: runSql('mysql'),
  sqlite: runSql('sqlite'),
};
