// Code in another language, on the command line or in a script. It is searched for plain signs, and not understood.
import { basename } from 'node:path';
import { UNKNOWN } from './globs.js';
import { type Invocation, valuesOf } from './invocation.js';
import { judgeName, textOf } from './scripts.js';
import { cannotTell, literal, note, pathsOf, type Shell, subshell, touch } from './state.js';

const STRING = /"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`]*)`/g;
const HOME = /\b(?:Path\.home|homedir|Dir\.home)\b|(?:environ|env|ENV|getenv)\W{1,3}HOME\b/;
const OWN_PROGRAM = /(^|\/)(countersign[^/]*|dist\/src\/cli\/main\.js)$/;

/** Where a project keeps programs that are run by hand. Its other files are the application, and are not searched. */
const SCRIPT_FOLDER = /(^|\/)(scripts?|tools|ops|bin)\/[^/]+$/;
const PATH_CHARS_MAX = 500;

const stringsIn = (code: string) => [...code.matchAll(STRING)].map(([, a, b, c]) => a ?? b ?? c ?? '');

function searchCode(code: string, shell: Shell, by: string): void {
  const { rules, env } = shell.analysis;
  const [sign] = new RegExp(rules.code.outside).exec(code) ?? [];
  if (sign) note(shell, 'outside', `The code for \`${by}\` has \`${sign}\`, which acts outside this machine`);
  const changes = new RegExp(rules.code.changes).test(code);
  if (changes && HOME.test(code))
    cannotTell(shell, `The code for \`${by}\` may change files in the home folder`);
  // In a file, `..` and `/home` are mostly parts of longer paths.
  const isPath = shell.inFile ? /^\S+\/[^\s./]\S*$/ : /^\S*[\w.]\S*$/;
  for (const text of stringsIn(code).filter((each) => each.length < PATH_CHARS_MAX && isPath.test(each))) {
    const value = text.replace(/^~(?=\/)/, env.HOME ?? UNKNOWN).replace(/(?<=\/)[^/]*\*.*/, '');
    touch(shell, changes ? 'names' : 'reads', { value, shown: text }, by);
  }
  for (const [, list, single] of code.matchAll(
    new RegExp(
      `(?:${rules.code.starts})\\s*\\(?\\s*f?(?:((?:["'][^"']*["']\\s*,\\s*)?\\[[^\\]]*\\])|(${STRING.source}))`,
      'g',
    ),
  )) {
    const inner = subshell(shell, { inFile: true, depth: shell.depth + 1 });
    if (list) shell.analysis.runCommand(stringsIn(list).map(literal), inner);
    else shell.analysis.runText(stringsIn(single ?? '').join(''), inner);
  }
}

export function runCode(call: Invocation, shell: Shell, input?: string): string | undefined {
  const { rule, name, operands } = call;
  const inner = subshell(shell, { depth: shell.depth + 1 });
  const [module] = valuesOf(call, rule.module);
  if (module) return shell.analysis.runCommand([module, ...operands], inner, input);
  const texts = valuesOf(call, rule.text).map(({ value }) => value);
  const [script, ...rest] = operands;
  if (texts.length === 0 && script && script.value !== '-') {
    // Awk's first operand is the code itself.
    if (rule.text === undefined) texts.push(script.value);
    else {
      const program = OWN_PROGRAM.test(script.value) ? 'countersign' : basename(script.value);
      shell.analysis.runCommand([literal(program), ...rest], inner, input);
      judgeName(shell, basename(script.value), script.shown);
      const isNew = pathsOf(shell, script.value).some((path) => shell.analysis.written.has(path));
      if (isNew) texts.push(textOf(shell, script) ?? '');
      else if (SCRIPT_FOLDER.test(script.value) && !script.value.includes('node_modules'))
        searchCode(textOf(shell, script) ?? '', subshell(inner, { inFile: true }), script.shown);
    }
  } else if (texts.length === 0 && input !== undefined) texts.push(input);
  for (const code of texts) {
    if (code.trim() === UNKNOWN)
      cannotTell(shell, `The code for \`${name}\` is not known until the command runs`);
    else searchCode(code, shell, name);
  }
  return undefined;
}
