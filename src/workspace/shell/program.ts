// Applies the pack's rule for one program: its reach, the files that it touches, and what it prints.
import { tmpdir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { among, isKnown, UNKNOWN } from './globs.js';
import { hasOption, type Invocation, invocationOf, valuesOf } from './invocation.js';
import { HERE, isFolder, touchFiles } from './files.js';
import { RUNNERS } from './runners.js';
import { judgeName, runExecutable, textOf } from './scripts.js';
import { type Arg, cannotTell, note, pathsOf, type Shell, subshell, touch } from './state.js';

const REACHES = {
  read: 'only reads',
  workspace: 'may change files',
  machine: 'changes this machine beyond the workspace',
  outside: 'acts outside this machine, or on data that no snapshot holds',
};

function outputOf(call: Invocation, shell: Shell, input: string | undefined): string {
  const values = call.operands.map(({ value }) => value);
  const [first = UNKNOWN] = values;
  switch (call.rule.prints) {
    case 'arguments':
      return `${(first.includes('%s') ? values.slice(1) : values).join(' ').replaceAll('\\n', '\n')}\n`;
    case 'input':
      if (call.name !== 'cat' || values.length === 0) return input ?? UNKNOWN;
      return call.operands.map((arg) => textOf(shell, arg) ?? UNKNOWN).join('');
    case 'edited_input':
      // A list of files below a folder stays one, whatever is cut from each line.
      return input?.split('\n').every((line) => line === '' || line.endsWith(`/${UNKNOWN}`))
        ? input
        : UNKNOWN;
    case 'paths': {
      const isPlace = (arg: Arg) =>
        /^(\/|\.\.)/.test(arg.value) || !isKnown(arg.value) || isFolder(shell, arg);
      const places = call.operands.filter(isPlace);
      const listed = (places.length > 0 ? places : [HERE]).map(({ value }) => `${value}/${UNKNOWN}\n`);
      return input ?? listed.join('');
    }
    case 'name':
      return ['basename', 'which', 'command'].includes(call.name) && isKnown(first)
        ? basename(first, values[1])
        : 'name';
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

/** Its words may say what it does, and it may be a script or a wrapper. */
function judgeUnknown(
  program: Arg,
  { name, args, operands }: Invocation,
  shell: Shell,
  input?: string,
): void {
  const { subcommand, argument, wraps } = shell.analysis.rules.unknown;
  judgeName(shell, name, name);
  for (const { value, shown } of operands.slice(0, 3).filter(({ value }) => /^[\w:-]+$/.test(value))) {
    judgeName(shell, value, `${name} ${shown}`);
    judgeName(shell, value, `${name} ${shown}`, subcommand);
  }
  const [verb, script] = operands;
  if (script && among(verb?.value ?? '', 'run script exec'))
    judgeName(shell, basename(script.value), script.shown);
  const remote = args.find(({ value }) => new RegExp(argument).test(value));
  if (remote) note(shell, 'outside', `\`${name}\` is given ${remote.shown}, which is outside this machine`);
  const wrapped = args.slice(0, -1).findIndex(({ value }) => among(value, wraps));
  if (wrapped >= 0)
    shell.analysis.runCommand(
      args.slice(wrapped),
      subshell(shell, { depth: shell.depth + 1, inFile: true }),
      input,
    );
  if (program.value.includes('/')) runExecutable([program, ...args], shell, input);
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
      touch(
        shell,
        mayChange && arg !== script ? (call.known && !rule.runs ? 'names' : 'given') : 'reads',
        arg,
        name,
      );
    if (mayChange) touch(shell, 'works', { value: '.', shown: 'its folder' }, name);
  }
  touchFiles(call, shell);

  if (!call.known) judgeUnknown(first, call, shell, input);
  else if (/^[^/].*\//.test(first.value) && reach === 'read')
    note(shell, 'workspace', `${first.shown} is a program of the project`);
  const output = rule.runs && !asksForHelp ? RUNNERS[rule.runs](call, shell, input) : undefined;
  return output ?? outputOf(call, shell, input);
}
