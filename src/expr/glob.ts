import { cached } from './cache.js';

// As in fnmatch, a `]` straight after `[` or `[!` is a member, and an unclosed `[` is a letter.
const TOKEN = /\[(?:!|(?!!)).[^\]]*\]|./gsu;
const MEMBER = /(.)-(.)|./gsu;

const codeOf = (character: string): number => character.codePointAt(0) ?? 0;
const literal = (character: string): string => `\\u{${codeOf(character).toString(16)}}`;

function characterClass(token: string): string {
  const negated = token[1] === '!';
  const members = token.slice(negated ? 2 : 1, -1).replace(MEMBER, (one, low?: string, high?: string) => {
    if (low === undefined || high === undefined) return literal(one);
    return codeOf(low) <= codeOf(high) ? `${literal(low)}-${literal(high)}` : '';
  });
  return `[${negated ? '^' : ''}${members}]`;
}

function oneCharacter(token: string): string {
  if (token === '?') return '.';
  return token.length > 2 ? characterClass(token) : literal(token);
}

export const isLiteralGlob = (pattern: string): boolean => !/[*?[]/.test(pattern);

/** Each run between stars takes its leftmost place, so nothing backtracks. */
const compileWildcards = cached(4096, (pattern): ((text: string) => boolean) => {
  const tokens = pattern.match(TOKEN) ?? [];
  const runs = `^${tokens.map((token) => (token === '*' ? token : oneCharacter(token))).join('')}$`
    .split('*')
    .map((run) => new RegExp(run, 'gsu'));
  return (text) => {
    let position = 0;
    for (const run of runs) {
      run.lastIndex = position;
      if (!run.test(text)) return false;
      position = run.lastIndex;
    }
    return true;
  };
});

/** Python's `fnmatchcase`. */
export function compileGlob(pattern: string): (text: string) => boolean {
  if (pattern === '*') return () => true;
  return isLiteralGlob(pattern) ? (text) => text === pattern : compileWildcards(pattern);
}
