import { setImmediate as nextPass } from 'node:timers/promises';
import { collectIfGrown } from './garbage.js';

/** Less than this is copied or hashed in a few milliseconds. */
const SLOW_BYTES = 1_048_576;

/**
 * Goes between two long passes over a large value, which would otherwise hold up every caller for their sum, and keep
 * the copies of both.
 */
export async function letOthersRun(bytes = 0): Promise<void> {
  if (bytes < SLOW_BYTES) return;
  // One pass may end before sockets are polled, and a new connection is read only in the poll after it is accepted.
  for (let passes = 0; passes < 3; passes++) await nextPass();
  collectIfGrown();
}
