/** A shorter value, such as a card's three-digit code, is found only where it stands as a word. */
export const SUBSTRING_CHARS_MIN = 4;
/** JSON as text, inside JSON as text, inside a message. */
const ESCAPE_DEPTH_MAX = 3;
/** Only values made to look alike take more comparing than this. */
const COMPARED_PER_CHAR_MAX = 256;

const BACKSLASHED = /\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[^])/g;
const PERCENT_ENCODED = /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}/gi;
const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

export type Span = [start: number, end: number];

/** A text with some of its escapes read, and the way back from a place in it to the place in the original. */
interface Reading {
  text: string;
  origin: (at: number) => number;
}

const readBackslashed = (escape: string): string =>
  escape.length > 2
    ? String.fromCodePoint(parseInt(escape.slice(2), 16))
    : (CONTROLS[escape.charAt(1)] ?? escape.charAt(1));

const readPercents = (escape: string): string => Buffer.from(escape.replaceAll('%', ''), 'hex').toString();

function unescaped(from: Reading, escapes: RegExp, read: (escape: string) => string): Reading | undefined {
  const ends: number[] = [];
  const saved: number[] = [];
  const text = from.text.replace(escapes, (escape, at: number) => {
    const plain = read(escape);
    const total = (saved.at(-1) ?? 0) + escape.length - plain.length;
    saved.push(total);
    ends.push(at + escape.length - total);
    return plain;
  });
  function origin(at: number): number {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) <= at) low = middle + 1;
      else high = middle;
    }
    return from.origin(at + (saved[low - 1] ?? 0));
  }
  return ends.length > 0 ? { text, origin } : undefined;
}

function* readingsOf(text: string): Generator<Reading> {
  let reading: Reading | undefined = { text, origin: (at) => at };
  for (let depth = 0; reading && depth <= ESCAPE_DEPTH_MAX; depth++) {
    yield reading;
    const decoded = unescaped(reading, PERCENT_ENCODED, readPercents);
    if (decoded) yield decoded;
    reading = unescaped(reading, BACKSLASHED, readBackslashed);
  }
}

const standsAlone = (text: string, [start, end]: Span) =>
  !/[\w-]/.test(text.charAt(start - 1) + text.charAt(end));

/**
 * Gives a function that finds where any of these values lies in a text, as it is or under backslash or percent
 * escapes. Its time does not grow with their number. A text that is too costly to search counts as one secret.
 */
export function secretFinder(secrets: Set<string>): (text: string) => Span[] {
  const firstUnits = new Set([...secrets].map((secret) => secret.charCodeAt(0)));
  const shortLengths = new Set<number>();
  const lengthsByStart = new Map<string, Set<number>>();
  for (const secret of secrets) {
    const start = secret.slice(0, SUBSTRING_CHARS_MIN);
    if (secret.length < SUBSTRING_CHARS_MIN) shortLengths.add(secret.length);
    else lengthsByStart.set(start, (lengthsByStart.get(start) ?? new Set<number>()).add(secret.length));
  }

  function spansIn(text: string): Span[] {
    const spans: Span[] = [];
    let allowance = (text.length + 1000) * COMPARED_PER_CHAR_MAX;
    for (let at = 0; at < text.length; at++) {
      if (!firstUnits.has(text.charCodeAt(at))) continue;
      for (const length of shortLengths) {
        const span: Span = [at, Math.min(at + length, text.length)];
        if (secrets.has(text.slice(...span)) && standsAlone(text, span)) spans.push(span);
      }
      for (const length of lengthsByStart.get(text.slice(at, at + SUBSTRING_CHARS_MIN)) ?? []) {
        const fits = at + length <= text.length;
        allowance -= fits ? length : 1;
        if (allowance < 0) return [[0, text.length]];
        if (fits && secrets.has(text.slice(at, at + length))) spans.push([at, at + length]);
      }
    }
    return spans;
  }

  return (text) =>
    [...readingsOf(text)].flatMap(({ text: read, origin }) =>
      spansIn(read).map(([start, end]): Span => [origin(start), origin(end)]),
    );
}
