const NEWLINE = 10;
const EDGE_BYTES = 200;

/** Splits a byte stream into lines. Of a line past the limit, only the two ends are kept. `onHeld` hears how much of an unfinished line is held. */
export function splitLines(
  bytesMax: () => number,
  onLine: (line: string) => void,
  onOversize: (ends: string) => void,
  onHeld?: (bytes: number) => void,
): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  let bytes = 0;
  let oversize = false;

  function add(part: Buffer): void {
    parts.push(part);
    bytes += part.length;
    if (bytes <= bytesMax()) return;
    oversize = true;
    const all = Buffer.concat(parts);
    parts = [Buffer.concat([all.subarray(0, EDGE_BYTES), all.subarray(EDGE_BYTES).subarray(-EDGE_BYTES)])];
  }

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      add(chunk.subarray(start, end));
      const line = Buffer.concat(parts).toString().trim();
      const deliver = oversize ? onOversize : onLine;
      [parts, bytes, oversize, start] = [[], 0, false, end + 1];
      onHeld?.(0);
      deliver(line);
    }
    if (start < chunk.length) add(chunk.subarray(start));
    onHeld?.(oversize ? 0 : bytes);
  };
}
