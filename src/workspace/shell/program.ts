// Applies the pack's rule for one program: its reach, the files that it touches, and what it prints.
import { statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { among, isKnown, UNKNOWN } from './globs.js';
import { chosen, hasOption, type Invocation, invocationOf, valuesOf } from './invocation.js';
import { RUNNERS } from './runners.js';
import { judgeName, runExecutable, textOf } from './scripts.js';
import { type Arg, cannotTell, literal, note, pathsOf, type Shell, subshell, touch } from './state.js';

const HERE = literal('.');
const REACHES = {
  read: 'only reads',
  workspace: 'may change files',
  machine: 'changes this machine beyond the workspace',
  outside: 'acts outside this machine, or on data that no snapshot holds',
};

const isFolder = (shell: Shell, { value }: Arg) =>
  value.endsWith('/') ||
  pathsOf(shell, value).some((path) => {
    try {
      return statSync(path).isDirectory();
    } catch {
      return false;
    }
  });

function touchFiles(call: Invocation, shell: Shell): void {
  const { rule, name, operands } = call;
  for (const arg of chosen(call, rule.creates)) {
    touch(shell, 'creates', arg, name);
    const { written } = shell.analysis;
    for (const path of pathsOf(shell, arg.value))
      if (!written.has(resolve(path))) written.set(resolve(path), UNKNOWN);
  }
  for (const arg of [...chosen(call, rule.writes), ...valuesOf(call, rule.writes_to)]) {
    const into = rule.writes === undefined && isFolder(shell, arg);
    touch(shell, into ? 'creates' : 'writes', arg, name);
  }
  for (const arg of operands.filter(({ value }) => among(value.replace(/=[^]*/, '='), rule.writes_to)))
    touch(
      shell,
      'writes',
      {
        value: arg.value.replace(/^\w+=(~(?=\/))?/, (_, home) =>
          home ? (shell.analysis.env.HOME ?? UNKNOWN) : '',
        ),
        shown: arg.shown,
      },
      name,
    );
  const [folder] = rule.copies ? valuesOf(call, '-t --target-directory') : [];
  const target = rule.copies ? (folder ?? (operands.length > 1 ? operands.at(-1) : HERE)) : undefined;
  const sources = operands.filter((arg) => arg !== target);
  for (const arg of chosen(call, rule.removes)) if (arg !== target) touch(shell, 'removes', arg, name);
  for (const source of target ? sources : []) {
    if (!target) break;
    const inside = isFolder(shell, target) && !hasOption(call, '-T --no-target-directory --delete*');
    const value = inside ? `${target.value}/${basename(source.value)}` : target.value;
    touch(shell, 'writes', { value, shown: target.shown }, name);
  }
  if (rule.discards) touch(shell, rule.discards, HERE, name);
  if (rule.searches)
    for (const arg of operands.length > 1 || rule.copies ? sources : [...operands, HERE])
      touch(shell, 'searches', arg, name);
}

function outputOf(call: Invocation, shell: Shell, input: string | undefined): string {
  const values = call.operands.map(({ value }) => value);
  const [first = UNKNOWN] = values;
  switch (call.rule.prints) {
    case 'arguments':
      return `${(first.includes('%s') ? values.slice(1) : values).join(' ').replaceAll('\\n', '\n')}\n`;
    case 'input':
      if (call.name !== 'cat' || values.length === 0) return input ?? UNKNOWN;
      return call.operands.map((arg) => textOf(shell, arg) ?? UNKNOWN).join('');
    case 'paths': {
      const isPlace = (arg: Arg) =>
        /^(\/|\.\.)/.test(arg.value) || !isKnown(arg.value) || isFolder(shell, arg);
      const places = call.operands.filter(isPlace);
      const listed = (places.length > 0 ? places : [HERE]).map(({ value }) => `${value}/${UNKNOWN}\n`);
      return input ?? listed.join('');
    }
    case 'name':
      return call.name === 'basename' && isKnown(first) ? basename(first, values[1]) : 'name';
    case 'folder':
      return call.name === 'dirname'
        ? dirname(first.replace(new RegExp(`^${UNKNOWN}$`), `${UNKNOWN}/x`))
        : (pathsOf(shell, first)[0] ?? UNKNOWN);
    case 'cwd':
      return shell.cwds.length === 1 ? shell.cwds.join('') : '.';
    case 'root':
      return shell.cwds.every((cwd) => `${cwd}/`.startsWith(`${shell.analysis.root}/`))
        ? shell.analysis.root
        : UNKNOWN;
    case 'temporary':
      return `${tmpdir()}/made-by-mktemp`;
    case 'nothing':
      return '';
    case undefined:
      return UNKNOWN;
  }
}

function inItsFolder(call: Invocation, shell: Shell, programChdir: string | undefined): Shell {
  const variables = (programChdir ?? '')
    .split(' ')
    .flatMap((name) => (name.startsWith('$') && shell.variables.get(name.slice(1))) || []);
  const folders = [...variables, ...valuesOf(call, `chdir ${call.rule.chdir ?? ''}`)];
  return folders.reduce(
    (from, { value }) =>
      subshell(from, { cwds: pathsOf(from, value).map((path) => (isKnown(path) ? resolve(path) : path)) }),
    shell,
  );
}

/** Notes all that one program does, and gives its output. */
export function runProgram([first, ...args]: Arg[], from: Shell, input?: string, listed = true): string {
  if (!first) return '';
  const { rules, found } = from.analysis;
  const program = basename(first.value);
  if (!isKnown(program)) {
    cannotTell(from, `The program ${first.shown} is not known until the command runs`);
    return UNKNOWN;
  }
  const call = invocationOf(rules.programs, program.toLowerCase(), args);
  const { rule, name } = call;
  const shell = inItsFolder(call, from, call.programChdir);
  const isWrapper = ['command', 'xargs'].includes(rule.runs ?? '') && call.operands.length > (rule.skip ?? 0);
  if (listed && !isWrapper)
    found.commands.push({ program: basename(first.shown), args: args.map(({ shown }) => shown) });

  const asksForHelp =
    call.known && (hasOption(call, '--help') || (args.length === 1 && hasOption(call, '--version')));
  const reach = asksForHelp ? 'read' : (rule.reach ?? 'workspace');
  note(shell, reach, `\`${name}\` ${REACHES[reach]}`);
  if (rule.prints !== 'arguments') {
    const mayChange = reach === 'workspace' && !rule.only_named;
    // An interpreter's first operand is its script, which it only reads.
    const script = rule.runs === 'code' || rule.runs === 'shell' ? call.operands[0] : undefined;
    for (const arg of [...call.operands, ...call.options.flatMap(({ value }) => value ?? [])])
      touch(shell, mayChange && arg !== script ? 'names' : 'reads', arg, name);
    if (mayChange) touch(shell, 'works', { value: '.', shown: 'its folder' }, name);
  }
  touchFiles(call, shell);

  if (!call.known) {
    for (const { value } of [
      literal(program),
      ...call.operands.slice(0, 2).filter(({ value }) => /^[\w:-]+$/.test(value)),
    ])
      judgeName(shell, value, [program, value === program ? [] : value].flat().join(' '));
    if (first.value.includes('/')) runExecutable([first, ...args], shell, input);
  } else if (/^[^/].*\//.test(first.value) && reach === 'read')
    note(shell, 'workspace', `${first.shown} is a program of the project`);
  const output = rule.runs && !asksForHelp ? RUNNERS[rule.runs](call, shell, input) : undefined;
  return output ?? outputOf(call, shell, input);
}
