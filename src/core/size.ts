/** Anything smaller is bounded well enough by the limits on how many calls there are. */
export const LARGE_BYTES = 65_536;
/** About what a parsed value takes beyond its text. */
export const VALUE_BYTES = 32;

/** About how much memory a JSON value takes. Counting stops once it has passed `enough`. */
export function sizeOf(root: unknown, enough = Infinity): number {
  let bytes = 0;
  const containers: object[] = [];
  function count(value: unknown): boolean {
    bytes += VALUE_BYTES + (typeof value === 'string' ? value.length : 0);
    if (typeof value === 'object' && value !== null) containers.push(value);
    return bytes > enough;
  }
  count(root);
  for (let next = containers.pop(); next && bytes <= enough; next = containers.pop()) {
    if (Array.isArray(next)) next.some(count);
    else
      Object.keys(next).some((key) => {
        bytes += key.length;
        return count((next as Record<string, unknown>)[key]);
      });
  }
  return bytes;
}

export const isLarge = (value: unknown): boolean => sizeOf(value, LARGE_BYTES) > LARGE_BYTES;

/** Nothing for a small value, which is not worth a field in its record. */
export const sizeIfLarge = (value: unknown): number | undefined =>
  isLarge(value) ? sizeOf(value) : undefined;
