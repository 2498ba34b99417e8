import { Fault } from '../../core/result.js';
import { visible } from '../../core/text.js';

export const say = (text: string): void => console.log(visible(text).replace(/^(?=.)/gm, '   '));

export const quote = (text: string): void => say(text.trim().replace(/^/gm, '│ '));

export const step = (number: number, title: string): void => console.log(`\n${number}. ${title}`);

/** The tour claims only what it has just seen. */
export function check(holds: unknown, claim: string): asserts holds {
  if (!holds) throw new Fault('invariant', `The demo failed, because this did not hold: ${claim}`);
  say(`✓ ${claim}`);
}
