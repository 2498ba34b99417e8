import type { ServerResponse } from 'node:http';
import { LARGE_BYTES } from '../core/size.js';
import type { Results } from '../load/results.js';

/** A caller who reads nothing for this long is cut off, if the node has no room for more results. */
const UNREAD_MS_MAX = 10_000;

const counters = new WeakMap<ServerResponse, Results>();

export const countAnswers = (res: ServerResponse, results: Results): void => void counters.set(res, results);

/** Writes part or all of an answer. A large one counts against `limits.bytes_in_flight` until its caller has taken it. */
export function writeAnswer(res: ServerResponse, text: string, how: 'write' | 'end'): void {
  const results = text.length > LARGE_BYTES && !res.destroyed ? counters.get(res) : undefined;
  if (!results) return void (how === 'end' ? res.end(text) : res.write(text));
  const bytes = Buffer.from(text);
  const release = results.hold(bytes.length);
  const onSilence = () => (results.isFull() ? res.destroy() : res.setTimeout(UNREAD_MS_MAX));
  function taken(): void {
    release();
    res.off('close', taken).off('timeout', onSilence);
    if (how === 'write') res.socket?.setTimeout(0);
  }
  res.once('close', taken).setTimeout(UNREAD_MS_MAX, onSilence);
  if (how === 'end') res.end(bytes, taken);
  else res.write(bytes, taken);
}
