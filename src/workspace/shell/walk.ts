// Follows a script's syntax: pipes, branches, loops, functions, redirections and the shell's own state.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Assignment, type Command, parse, type Redirection, type SyntaxNode, type Word } from 'unbash';
import { isKnown, UNKNOWN } from './globs.js';
import { runProgram } from './program.js';
import { type Arg, cannotTell, literal, merge, pathsOf, type Shell, subshell, touch, note } from './state.js';
import { arrayOf, Words } from './words.js';

const DEPTH_MAX = 16;
const ROUNDS_MAX = 200;
const DECLARING = ['export', 'local', 'declare', 'typeset', 'readonly'];

export class TooComplex extends Error {}

const words = (shell: Shell) =>
  new Words(shell, (script, at) => (script ? walk(script, subshell(at)) : UNKNOWN));
const argsOf = (shell: Shell, word: Word) => words(shell).args(word);

function assign(shell: Shell, { name, value, append, text }: Assignment): Arg {
  const arg =
    value.type === 'Word'
      ? words(shell).one(value)
      : arrayOf(
          value.elements.flatMap((element) => argsOf(shell, element)),
          text,
        );
  shell.variables.set(name, append ? { value: UNKNOWN, shown: text } : arg);
  return { value: `${name}=${arg.value}`, shown: text };
}

/** Runs `inner` with these redirections, and gives what is left of its output. */
function redirected(
  shell: Shell,
  redirects: readonly Redirection[],
  given: string | undefined,
  inner: (input?: string) => string,
): string {
  let input = given;
  const files: { path: string; appends: boolean }[] = [];
  for (const redirect of redirects) {
    if (redirect.type === 'HereDoc') {
      const { text, parts } = redirect.body;
      input = parts ? words(shell).one({ text: '', value: text, parts }).value : text;
    } else if (redirect.type === 'HereString')
      input = redirect.target && words(shell).one(redirect.target).value;
    else {
      const { operator, target, descriptor } = redirect;
      for (const arg of target ? argsOf(shell, target) : []) {
        if (operator.endsWith('&') && /^(\d+-?|-)$/.test(arg.value)) continue;
        if (/^\/dev\/(tcp|udp)\//.test(arg.value))
          note(shell, 'outside', `It opens a connection to ${arg.shown}`);
        const appends = operator.endsWith('>>');
        touch(shell, operator === '<' ? 'reads' : appends ? 'creates' : 'writes', arg, operator);
        if (operator === '<') input = runProgram([literal('cat'), arg], shell, undefined, false);
        else if (!descriptor)
          files.push(...pathsOf(shell, arg.value).map((path) => ({ path: resolve(path), appends })));
      }
    }
  }
  const output = inner(input);
  const { written } = shell.analysis;
  for (const { path, appends } of files)
    written.set(path, (appends ? (written.get(path) ?? '') : '') + output);
  return files.length > 0 ? '' : output;
}

function changeFolder(shell: Shell, args: Arg[]): void {
  const named =
    args.find(({ value }) => !/^-[LPe-]$/.test(value))?.value ?? shell.analysis.env.HOME ?? UNKNOWN;
  const targets =
    named === '-' ? (shell.variables.get('OLDPWD')?.value ?? UNKNOWN).split('\n') : pathsOf(shell, named);
  const next = targets.map((path) => (isKnown(path) ? resolve(path) : path));
  const isThere = (path: string) => {
    try {
      return shell.analysis.written.has(path) || statSync(path).isDirectory();
    } catch {
      return false;
    }
  };
  shell.variables.set('OLDPWD', { value: shell.cwds.join('\n'), shown: '$OLDPWD' });
  // A `cd` that fails leaves the shell where it was.
  shell.cwds = [...new Set(next.every(isThere) ? next : [...next, ...shell.cwds])];
  if (shell.cwds.length > DEPTH_MAX) shell.cwds = [UNKNOWN];
}

/** Runs a command whose words are known. The shell's own commands change its state. */
export function runCommand(args: Arg[], shell: Shell, input?: string): string {
  if (shell.analysis.stepsLeft-- <= 0 || shell.depth > DEPTH_MAX) throw new TooComplex();
  const [first, ...rest] = args;
  if (!first) return '';
  const own = shell.functions.get(first.value);
  if (own) return own(args, shell, input);
  if (first.value === 'cd' || first.value === 'pushd') changeFolder(shell, rest);
  if (first.value === 'popd') changeFolder(shell, [literal('-')]);
  if (first.value === 'shift') shell.positional = shell.positional?.filter((_, at) => at !== 1);
  if (['read', 'unset', 'mapfile', 'readarray'].includes(first.value)) {
    const lines = first.value === 'unset' ? '' : (input ?? UNKNOWN).trim();
    for (const { value: name } of rest)
      shell.variables.set(name, arrayOf(lines.split('\n').map(literal), `$${name}`));
  }
  return runProgram(args, shell, input);
}

function simpleCommand(node: Command, shell: Shell, input?: string): string {
  const declares = DECLARING.includes(node.name?.value ?? '');
  const args = [...(node.name ? [node.name] : []), ...node.args].flatMap((arg) =>
    arg.type === 'Word' ? argsOf(shell, arg) : assign(declares ? shell : subshell(shell), arg),
  );
  const assignments = node.prefix.filter((each) => each.type === 'Assignment');
  const own = node.name && assignments.length > 0 && node.name.value !== 'read' ? subshell(shell) : shell;
  for (const assignment of assignments) assign(own, assignment);
  return redirected(shell, node.redirects, input, (text) => runCommand(args, own, text));
}

function maybe(shell: Shell, nodes: (SyntaxNode | undefined)[], input?: string): string {
  const branches = nodes.flatMap((node) => (node ? { node, branch: subshell(shell) } : []));
  const outputs = branches.map(({ node, branch }) => walk(node, branch, input));
  for (const { branch } of branches) merge(shell, branch);
  return outputs.join('');
}

/** Gives the node's output, as far as it is known. */
function walk(node: SyntaxNode, shell: Shell, input?: string): string {
  if (shell.analysis.stepsLeft-- <= 0) throw new TooComplex();
  switch (node.type) {
    case 'Script':
    case 'CompoundList': {
      const [error] = node.type === 'Script' ? (node.errors ?? []) : [];
      if (error) cannotTell(shell, `It does not parse as a shell command (${error.message})`);
      return node.commands.map((statement) => walk(statement, shell, input)).join('');
    }
    case 'Statement':
      if (node.background) shell.analysis.found.background = true;
      return walk(node.command, node.background ? subshell(shell) : shell, input);
    case 'Command':
      return simpleCommand(node, shell, input);
    case 'Pipeline': {
      const own = () => (node.commands.length > 1 ? subshell(shell) : shell);
      return node.commands.reduce<string | undefined>((piped, each) => walk(each, own(), piped), input) ?? '';
    }
    case 'AndOr': {
      const [first, ...rest] = node.commands;
      let output = first ? walk(first, shell, input) : '';
      const branch = subshell(shell);
      for (const [at, each] of rest.entries()) {
        if (node.operators[at] === '||') merge(branch, shell);
        output += node.operators[at] === '||' ? maybe(branch, [each], input) : walk(each, branch, input);
      }
      merge(shell, branch);
      return output;
    }
    case 'Redirected':
      return redirected(shell, node.redirects, input, (text) => walk(node.command, shell, text));
    case 'Subshell':
    case 'Coproc':
      return walk(node.body, subshell(shell), input);
    case 'BraceGroup':
      return walk(node.body, shell, input);
    case 'If':
      for (const { clause } of [node, ...node.elif]) walk(clause, shell, input);
      return maybe(shell, [node.then, ...node.elif.map(({ then }) => then), node.else], input);
    case 'Case':
      for (const word of [node.word, ...node.items.flatMap(({ pattern }) => pattern)])
        words(shell).visit(word);
      return maybe(
        shell,
        node.items.map(({ body }) => body),
        input,
      );
    case 'While':
      walk(node.clause, shell, input);
      // Twice, since the second round starts with what the first has changed.
      return maybe(shell, [node.body], input) + maybe(shell, [node.body], input);
    case 'For':
    case 'Select': {
      const all = node.wordlist?.flatMap((word) => argsOf(shell, word)) ?? shell.positional?.slice(1);
      const name = node.name.value;
      const rounds = all && all.length <= ROUNDS_MAX ? all : [arrayOf(all ?? [literal(UNKNOWN)], `$${name}`)];
      return rounds.map((arg) => (shell.variables.set(name, arg), walk(node.body, shell, input))).join('');
    }
    case 'ArithmeticFor':
      for (const each of [node.initialize, node.test, node.update]) if (each) words(shell).visit(each);
      if (node.initialize?.type === 'ArithmeticBinary' && node.initialize.left.type === 'ArithmeticWord')
        shell.variables.set(node.initialize.left.value, { value: '1', shown: '' });
      return maybe(shell, [node.body], input);
    case 'Function':
      shell.functions.set(node.name.value, ([name, ...args], caller, piped) => {
        const positional = [caller.positional?.[0] ?? name ?? literal(''), ...args];
        const inner = subshell(caller, { positional, depth: caller.depth + 1 });
        const output = walk(node.body, inner, piped);
        merge(caller, inner);
        return output;
      });
      return '';
    default:
      words(shell).visit(node);
      return '';
  }
}

export function runText(text: string, shell: Shell, input?: string): string {
  shell.depth++;
  const output = walk(parse(text), shell, input);
  shell.depth--;
  return output;
}
