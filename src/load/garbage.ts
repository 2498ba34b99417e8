import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const GROWTH_BYTES_MAX = 64 * 2 ** 20;

// The heap is the process's, and so is this.
let collect: (() => void) | undefined;
let leastBytes = 0;

function usedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

function findCollector(): () => void {
  setFlagsFromString('--expose-gc');
  const found = runInNewContext('globalThis.gc') as (() => void) | undefined;
  setFlagsFromString('--no-expose-gc');
  return found ?? (() => undefined);
}

/** Left to itself, V8 lets a roomy heap grow to four times what is in use, and dead copies of large values fill it. */
export function collectIfGrown(): void {
  const used = usedBytes();
  leastBytes = Math.min(leastBytes, used);
  if (used - leastBytes < GROWTH_BYTES_MAX) return;
  (collect ??= findCollector())();
  leastBytes = usedBytes();
}
