// Where the next page of a list begins.

/**
 * A search of many requests goes through them twice: first for `words` that start with its text, which the index
 * finds, and then for text `inside` a word, which only reading finds. With no pass, both come in one order.
 */
export type Pass = 'words' | 'inside';

export interface Place {
  /** Only requests that were stored before the one with this number. */
  before: number;
  pass?: Pass;
}

/** Begins at the newest request, with no pass. */
export const STRICTLY_NEWEST_FIRST = '999999999999999';

export const cursorOf = ({ before, pass }: Place): string => (pass ? `${pass}-${before}` : String(before));

export function placeOf(cursor: string): Place | undefined {
  const [, pass, before] = /^(?:(words|inside)-)?(\d{1,15})$/.exec(cursor) ?? [];
  return before === undefined ? undefined : { before: Number(before), pass: pass as Pass | undefined };
}
