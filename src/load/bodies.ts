import { LARGE_BYTES } from '../core/size.js';

/** However low the limit is, this many small bodies fit in it. */
const SMALL_BODIES = 64;

/** One request body, from its first byte until its caller has the answer. */
export interface HeldBody {
  /** False if there is no room for it at this size. */
  growTo(bytes: number): boolean;
  release(this: void): void;
}

/** Counts the large request bodies that a node holds. One caller may have half of the limit, or else one body. */
export function createBodies(limit: () => number) {
  const byCaller = new Map<string, number>();
  let total = 0;

  return function hold(caller: string): HeldBody {
    let held = 0;
    let released = false;
    function resize(bytes: number): void {
      const own = (byCaller.get(caller) ?? 0) + bytes - held;
      if (own > 0) byCaller.set(caller, own);
      else byCaller.delete(caller);
      total += bytes - held;
      held = bytes;
    }
    const fits = (used: number, bytes: number, max: number) => used === held || used - held + bytes <= max;
    return {
      growTo(bytes) {
        if (bytes <= Math.max(held, Math.min(LARGE_BYTES, limit() / SMALL_BODIES))) return true;
        const hasRoom =
          !released && fits(total, bytes, limit()) && fits(byCaller.get(caller) ?? 0, bytes, limit() / 2);
        if (hasRoom) resize(bytes);
        return hasRoom;
      },
      release() {
        released = true;
        resize(0);
      },
    };
  };
}

export type Bodies = ReturnType<typeof createBodies>;
