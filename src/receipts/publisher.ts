import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { sha256 } from '../core/hash.js';
import { messageOf } from '../core/result.js';
import { fetchOutside } from '../net/fetch.js';
import { sizeInNote } from './format.js';
import { writeWhole } from './write-whole.js';

const POST_TIMEOUT_MS = 10_000;

/** The name holds the note's hash, so a rewritten log of the same size cannot replace the evidence against it. */
async function writeToFolder(folder: string, note: string): Promise<void> {
  const size = String(sizeInNote(note)).padStart(12, '0');
  const path = join(folder, `checkpoint-${size}-${sha256(note).slice(0, 16)}.txt`);
  if (existsSync(path)) return;
  await mkdir(folder, { recursive: true });
  await writeWhole(path, note);
}

async function post(to: string, note: string): Promise<void> {
  const url = new URL(to);
  const headers = { 'content-type': 'text/plain; charset=utf-8' };
  const signal = AbortSignal.timeout(POST_TIMEOUT_MS);
  const response = await fetchOutside(url, { method: 'POST', headers, body: note, signal });
  if (!response.ok) throw new Error(`${url.origin} answered HTTP ${response.status}`);
}

/** Publishes at start, on the timer and at close, whenever the checkpoint has changed. A failure waits for the next turn. */
export function startCheckpointPublisher(options: {
  /** Milliseconds. */
  every: number;
  /** A folder, or a URL to POST to. */
  to: string;
  checkpoint: () => Promise<string>;
  logger: Logger;
}): { close(): Promise<void> } {
  const { every, to, checkpoint, logger } = options;
  const deliver = /^https?:\/\//i.test(to) ? post : writeToFolder;
  let published: string | undefined;
  let running: Promise<void> | undefined;

  async function publish(): Promise<void> {
    try {
      const note = await checkpoint();
      if (note !== published) await deliver(to, note);
      published = note;
    } catch (error) {
      const cause = error instanceof TypeError ? (error.cause ?? error) : error;
      logger.error({ error: messageOf(cause) }, 'could not publish a checkpoint to `checkpoints.to`');
    }
  }

  function tick(): void {
    running ??= publish().finally(() => (running = undefined));
  }

  const timer = setInterval(tick, every);
  tick();
  return {
    async close() {
      clearInterval(timer);
      await running;
      await publish();
    },
  };
}
