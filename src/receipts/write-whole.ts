import { randomUUID } from 'node:crypto';
import { rename, rm, writeFile } from 'node:fs/promises';

/** Writes beside `path` and then renames, so that a failure leaves neither half a file nor a damaged older one. */
export async function writeWhole(
  path: string,
  text: Parameters<typeof writeFile>[1],
  mode?: number,
): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, text, { mode, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
