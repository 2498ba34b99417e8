// What compiling a regular expression will cost, read from its text, so that it is paid for before it is done.

const TOKEN = /\\[pPx]\{\w*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?|\{(?:\d*,)?(\d+),?\}|./gsu;
const UNICODE_CLASS = /\\[pP]/g;
const IGNORES_CASE = /\(\?[a-zA-Z]*i/;
const WIDE_RANGE_END = /-(?:\\x\{([\da-fA-F]+)\}|(\P{ASCII}))/gu;
const LAST_CASED_LETTER = 0x1e943;

const STEPS_PER_INSTRUCTION = 10;
const STEPS_PER_CHAR = 20;
const STEPS_PER_UNICODE_CLASS = 5000;
const STEPS_PER_FOLDED_LETTER = 4;

/** About how many instructions it compiles to. A counted repetition is written out. */
export function estimatedSize(pattern: string): number {
  const outer: number[] = [];
  let [size, last] = [0, 0];
  for (const [token, times] of pattern.matchAll(TOKEN)) {
    if (token === '(') {
      outer.push(size);
      [size, last] = [0, 0];
    } else if (token === ')' && outer.length > 0) {
      [size, last] = [size + (outer.pop() ?? 0), size];
    } else if (times === undefined) {
      [size, last] = [size + 1, 1];
    } else {
      size += last * Math.max(0, Math.min(Number(times), 1000) - 1);
    }
  }
  return outer.reduce((sum, each) => sum + each, size);
}

/** Ignoring case, the compiler visits every letter of a range. */
function lettersToFold(pattern: string): number {
  if (!IGNORES_CASE.test(pattern)) return 0;
  let letters = 0;
  for (const [, hex, letter] of pattern.matchAll(WIDE_RANGE_END))
    letters += Math.min(hex ? parseInt(hex, 16) : (letter?.codePointAt(0) ?? 0), LAST_CASED_LETTER);
  return letters;
}

export const stepsToCompile = (pattern: string): number =>
  pattern.length * STEPS_PER_CHAR +
  estimatedSize(pattern) * STEPS_PER_INSTRUCTION +
  (pattern.match(UNICODE_CLASS)?.length ?? 0) * STEPS_PER_UNICODE_CLASS +
  lettersToFold(pattern) * STEPS_PER_FOLDED_LETTER;
