const INVISIBLE = /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Spells out control, invisible and direction-changing characters, so that a reader sees all that is there. */
export const visible = (text: string): string =>
  text.replace(
    INVISIBLE,
    (character) => `⟨U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}⟩`,
  );

/** For places where a line break could pass for the gateway's own words. */
export const visibleLine = (text: string): string =>
  visible(text).replaceAll('\n', '⟨U+000A⟩').replaceAll('\t', '⟨U+0009⟩');

/** Cuts text to at most `charsMax`, and says so. */
export function shorten(text: string, charsMax: number): string {
  if (text.length <= charsMax) return text;
  const note = `… [shortened from ${text.length} characters]`;
  return text.slice(0, Math.max(0, charsMax - note.length)).replace(/[\uD800-\uDBFF]$/, '') + note;
}

/** For a command that a message tells someone to run. */
export const shellWord = (word: string): string =>
  /^[\w.@:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
