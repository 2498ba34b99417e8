// The files that a program touches, by the pack's rule for it.
import { statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { among, UNKNOWN } from './globs.js';
import { chosen, hasOption, type Invocation, valuesOf } from './invocation.js';
import { type Arg, literal, pathsOf, type Shell, touch } from './state.js';

export const HERE = literal('.');

export const isFolder = (shell: Shell, { value }: Arg) =>
  value.endsWith('/') ||
  pathsOf(shell, value).some((path) => {
    try {
      return statSync(path).isDirectory();
    } catch {
      return false;
    }
  });

export function touchFiles(call: Invocation, shell: Shell): void {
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
    touch(shell, rule.links ? 'removes' : 'writes', { value, shown: target.shown }, name);
    for (const link of rule.links ? pathsOf(shell, value) : [])
      shell.analysis.links.set(resolve(link), resolve(dirname(link), source.value));
  }
  if (rule.discards) touch(shell, rule.discards, HERE, name);
  if (rule.searches)
    for (const arg of operands.length > 1 || rule.copies ? sources : [...operands, HERE])
      touch(shell, 'searches', arg, name);
}
