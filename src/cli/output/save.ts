import { statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Fault } from '../../core/result.js';
import { writeWhole } from '../../receipts/write-whole.js';

/** Writes to a file, whole or not at all, or for `-` to standard output. */
export async function saveText(
  out: string,
  text: AsyncIterable<string> | Iterable<string>,
  mode: number,
): Promise<void> {
  try {
    if (out === '-') await pipeline(text, process.stdout, { end: false });
    // A pipe or a device is written to, never replaced.
    else if (statSync(out, { throwIfNoEntry: false })?.isFile() === false) await writeFile(out, text);
    else await writeWhole(out, text, mode);
  } catch (cause) {
    const { syscall, code, path } = cause as NodeJS.ErrnoException;
    if (code === 'EPIPE') return;
    if (path === undefined && syscall !== 'write') throw cause;
    throw new Fault('usage', `Cannot write ${out} (${code}).`, { cause });
  }
}
