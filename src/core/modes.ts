import type { Modes } from './views.js';

/** Follows the word "observe" in a warning. Empty where that holds for every server, as on a gateway of version 0.1. */
export const whereObserved = ({ observing = [], enforcing = [] }: Partial<Modes>): string =>
  enforcing.length > 0 ? ` for ${observing.join(', ')}` : '';
