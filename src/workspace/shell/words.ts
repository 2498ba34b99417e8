// From a word as it is written to the values that a program gets, as far as those can be known beforehand.
import { forEachChild, type ParameterExpansionPart, type SyntaxNode, type Word, type WordPart } from 'unbash';
import { expandGlob, isKnown, ONE, sourceOfGlob, STAR, UNKNOWN } from './globs.js';
import type { Arg, Shell } from './state.js';

/** Where an unquoted value falls into several arguments. */
const SPLIT = '\uFDD3';
const ALTERNATIVES_MAX = 256;
const VALUE_CHARS_MAX = 1_000_000;
const TRIMMED_CHARS_MAX = 1000;
/** These hold a number, whichever it is. */
const NUMBERS = ['$', '!', '?', '#', 'RANDOM', 'SECONDS', 'PPID', 'UID', 'EUID', 'BASHPID'];

/** Analyses a substitution's script, and gives its output. */
export type Substitute = (script: SyntaxNode | undefined, shell: Shell) => string;

function braces(text: string): string[] {
  const [whole, inside = ''] = /\{([^{}]*(?:,|\.\.)[^{}]*)\}/.exec(text) ?? [];
  if (whole === undefined) return [text];
  const choices = inside.includes(',') ? inside.split(',') : inside.split('..').slice(0, 2);
  const all: string[] = [];
  for (const choice of choices) {
    all.push(...braces(text.replace(whole, () => choice)));
    if (all.length > ALTERNATIVES_MAX) return [UNKNOWN];
  }
  return all;
}

const withWildcards = (text: string) => text.replaceAll('*', STAR).replaceAll('?', ONE);

function trimmed(value: string, operator: string, glob: string): string {
  if (value.length > TRIMMED_CHARS_MAX) return UNKNOWN;
  const fits = new RegExp(`^${sourceOfGlob(glob)}$`);
  const lengths = Array.from({ length: value.length + 1 }, (_, length) => length);
  for (const length of operator.length === 2 ? lengths.reverse() : lengths) {
    const cut = operator.startsWith('#') ? length : value.length - length;
    const [head, tail] = [value.slice(0, cut), value.slice(cut)];
    if (fits.test(operator.startsWith('#') ? head : tail)) return operator.startsWith('#') ? tail : head;
  }
  return value;
}

export class Words {
  /** The value has a part that must not be shown, or cannot be. */
  private hidden = false;

  constructor(
    private readonly shell: Shell,
    private readonly substitute: Substitute,
  ) {}

  /** The arguments that a word becomes. */
  args(word: Word): Arg[] {
    const [cwd = UNKNOWN, ...others] = this.shell.cwds;
    const fields = this.alternatives(word).flatMap((text) =>
      text.includes(SPLIT) ? text.split(SPLIT).filter(Boolean) : text,
    );
    const values = fields.flatMap((field) => [
      ...new Set([cwd, ...others].flatMap((at) => expandGlob(field, at))),
    ]);
    return values.map((value) => ({ value, shown: this.hidden || !isKnown(value) ? word.value : value }));
  }

  /** With no splitting and no wildcards, as in an assignment. */
  one(word: Pick<Word, 'text' | 'value' | 'parts'>): Arg {
    const text = this.alternatives(word, true).join(' ');
    const value = text.replaceAll(SPLIT, ' ').replaceAll(STAR, '*').replaceAll(ONE, '?');
    return { value, shown: this.hidden || !isKnown(value) ? word.value : value };
  }

  /** Analyses the substitutions anywhere below a node whose own value does not matter. */
  visit(node: SyntaxNode): void {
    if (node.type === 'Script') this.substitute(node, this.shell);
    else forEachChild(node, (child) => this.visit(child));
  }

  private alternatives(
    { text, value, parts }: Pick<Word, 'text' | 'value' | 'parts'>,
    quoted = false,
  ): string[] {
    let all = parts ? [''] : [value];
    for (const part of parts ?? []) {
      const isPlainBrace = part.type === 'BraceExpansion' && !/[$`'"\\]/.test(part.text);
      const choices = isPlainBrace && !quoted ? braces(withWildcards(part.text)) : [this.part(part, quoted)];
      all = all.flatMap((start) => choices.map((choice) => start + choice));
      if (all.length > ALTERNATIVES_MAX || all.some(({ length }) => length > VALUE_CHARS_MAX))
        all = [UNKNOWN];
    }
    if (!/^[~{]/.test(text)) return all;
    return all.map((each) =>
      each.replace(/^~([^/]*)/, (_, user: string) => (user === '' ? this.variable('HOME') : UNKNOWN)),
    );
  }

  private part(part: WordPart, quoted: boolean): string {
    const fields = (value: string) => (quoted ? value : withWildcards(value).replace(/\s+/g, SPLIT));
    switch (part.type) {
      case 'Literal':
      case 'SingleQuoted':
      case 'AnsiCQuoted':
        return part.value;
      case 'DoubleQuoted':
      case 'LocaleString':
        return part.parts.map((child) => this.part(child, true)).join('');
      case 'SimpleExpansion':
        return fields(this.variable(part.text.slice(1)));
      case 'ParameterExpansion':
        return fields(this.parameter(part));
      case 'CommandExpansion':
        this.hidden = true;
        return fields(this.substitute(part.script, this.shell).replace(/\n+$/, ''));
      default:
        this.visit(part);
        if (part.type === 'Glob') return part.kind === 'star' ? STAR : ONE;
        if (part.type === 'ExtendedGlob') return STAR;
        this.hidden = true;
        if (part.type === 'ProcessSubstitution') return '/dev/fd/63';
        return part.type === 'ArithmeticExpansion' ? '1' : UNKNOWN;
    }
  }

  private lookUp(name: string): Arg | undefined {
    const { variables, positional, cwds, analysis } = this.shell;
    const hiding = (value: string | undefined) =>
      value === undefined ? value : { value, shown: `$${name}` };
    if (name === '@' || name === '*')
      return hiding(positional?.slice(1).reduce((all, { value }) => all + SPLIT + value, SPLIT));
    if (/^\d+$/.test(name)) return positional?.[Number(name)];
    if (name === 'BASH_SOURCE') return positional?.[0];
    if (name === 'PWD') return hiding(cwds.length === 1 ? cwds[0] : '.');
    if (NUMBERS.includes(name)) return hiding('1');
    return variables.get(name) ?? hiding(analysis.env[name]);
  }

  /** One that the hook's own environment lacks may still be set in the client's shell. */
  private variable(name: string): string {
    const found = this.lookUp(name);
    if (found?.shown !== found?.value) this.hidden = true;
    return found?.value ?? UNKNOWN;
  }

  private parameter(part: ParameterExpansionPart): string {
    const { parameter, prefix, operation, index } = part;
    if (index) this.visit(index);
    const value = this.variable(parameter);
    if (operation?.type === 'Default') {
      const other = this.one(operation.operand).value;
      if (operation.operator.endsWith('+')) return value === '' ? '' : other;
      if (operation.operator.endsWith('?')) return value;
      return value === '' || !this.lookUp(parameter) ? other : value;
    }
    if (operation?.type === 'Remove')
      return trimmed(value, operation.operator, this.one(operation.operand).value);
    if (operation?.type === 'Replace') {
      const pattern = new RegExp(
        sourceOfGlob(this.one(operation.pattern).value),
        operation.operator === '//' ? 'g' : '',
      );
      const replacement = this.one(operation.replacement).value;
      return value.length > TRIMMED_CHARS_MAX ? UNKNOWN : value.replace(pattern, () => replacement);
    }
    if (operation) this.visit(operation);
    if (prefix === '#') return '1';
    return prefix || (operation && operation.type !== 'CaseModification') ? UNKNOWN : value;
  }
}

/** An array counts as all of its elements, whichever one is asked for. */
export const arrayOf = (elements: Arg[], shown: string): Arg => ({
  value: elements.map(({ value }) => value).join(SPLIT),
  shown,
});
