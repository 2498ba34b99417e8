// What search looks at. Both databases end a word at each ASCII character that is no letter or digit.
import { ExactNumber, isObject } from './json.js';

const VALUE_CHARS_MAX = 200;
const VALUES_CHARS_MAX = 1000;
const NAMES_CHARS_MAX = 150;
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

/** The outermost first. An item of a list has the list's name. */
export function scalarsIn(root: unknown): { name: string; value: string }[] {
  const found = [];
  const queue: [string, unknown][] = [['', root]];
  for (const [name, value] of queue) {
    if (typeof value === 'string' || typeof value === 'number' || value instanceof ExactNumber)
      found.push({ name, value: String(value) });
    else if (Array.isArray(value))
      for (const item of value.slice(0, VALUES_MAX - queue.length)) queue.push([name, item]);
    else if (isObject(value))
      for (const key of Object.keys(value).slice(0, VALUES_MAX - queue.length)) queue.push([key, value[key]]);
  }
  return found;
}

function withParts(text: string, parts: string[], addedMax: number): string {
  const charsMax = text.length + addedMax;
  for (const each of parts) {
    const part = searchable(each, VALUE_CHARS_MAX);
    if (part === '' || ` ${text} `.includes(` ${part} `)) continue;
    if (text.length + part.length >= charsMax) break;
    text += ` ${part}`;
  }
  return text;
}

/** Every heading, then values and their names while there is room. Short values go first, so a file's content cannot crowd out an id. */
export function searchText(headings: string[], values: unknown): string {
  const scalars = scalarsIn(values);
  const shortestFirst = scalars.map(({ value }) => value).sort((a, b) => a.length - b.length);
  const names = new Set(scalars.map(({ name }) => name));
  const text = withParts(
    headings.map((heading) => searchable(heading)).join(' '),
    shortestFirst,
    VALUES_CHARS_MAX,
  );
  return withParts(text, [...names], NAMES_CHARS_MAX);
}
