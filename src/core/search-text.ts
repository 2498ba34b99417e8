// What search looks at. Both databases end a word at each ASCII character that is no letter or digit.
import { ExactNumber, isObject } from './json.js';

const VALUE_CHARS_MAX = 200;
const VALUES_CHARS_MAX = 1000;
const VALUES_MAX = 2000;
const HEADING_CHARS_MAX = 500;

/** Punctuation beyond ASCII, and the letters of scripts that are written without spaces. */
const STANDS_ALONE = /[^ -~\p{L}\p{N}\p{M}]|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu;

/** A target, and its hash as the record has it. */
export interface NamedTarget {
  name: string;
  hash: string;
}

/** The one form of both what is stored and what is asked for. */
export const searchable = (text: string, charsMax = HEADING_CHARS_MAX): string =>
  text
    .slice(0, charsMax)
    .normalize('NFKC')
    .toLowerCase()
    .replaceAll('ς', 'σ')
    .slice(0, charsMax)
    .replace(/\p{C}/gu, ' ')
    .replace(STANDS_ALONE, ' $& ')
    .replace(/\s+/g, ' ')
    .trim();

export const wordsOf = (searchableText: string): string[] =>
  searchableText.match(/[a-z0-9\P{ASCII}]+/gu) ?? [];

/** The outermost first. */
export function scalarsIn(root: unknown): string[] {
  const found: string[] = [];
  const queue = [root];
  for (const value of queue) {
    if (typeof value === 'string' || typeof value === 'number' || value instanceof ExactNumber)
      found.push(String(value));
    else if (Array.isArray(value) || isObject(value))
      queue.push(...Object.values<unknown>(value).slice(0, VALUES_MAX - queue.length));
  }
  return found;
}

/** Every heading, then values while there is room. Short ones go first, so a file's content cannot crowd out an id. */
export function searchText(headings: string[], values: unknown): string {
  let text = headings.map((heading) => searchable(heading)).join(' ');
  const charsMax = text.length + VALUES_CHARS_MAX;
  for (const value of scalarsIn(values).sort((a, b) => a.length - b.length)) {
    const part = searchable(value, VALUE_CHARS_MAX);
    if (` ${text} `.includes(` ${part} `)) continue;
    if (text.length + part.length >= charsMax) break;
    text += ` ${part}`;
  }
  return text;
}
