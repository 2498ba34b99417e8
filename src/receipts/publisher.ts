import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { sha256 } from '../core/hash.js';
import { Fault, messageOf } from '../core/result.js';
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

const isWebAddress = (to: string): boolean => /^https?:\/\//i.test(to);

/** What has been published to a folder, largest log first. No signature is checked. */
export function publishedCheckpoints(to: string) {
  if (isWebAddress(to) || !existsSync(to)) return [];
  const readOrFail = <T>(read: () => T): T => {
    try {
      return read();
    } catch (cause) {
      const problem = `Cannot compare the ledger with \`checkpoints.to\`: ${messageOf(cause)}`;
      throw new Fault('ledger', problem, { cause });
    }
  };
  return readOrFail(() => readdirSync(to))
    .filter((name) => /^checkpoint-\d{12}-[\da-f]+\.txt$/.test(name))
    .sort()
    .reverse()
    .map((name) => {
      const file = join(to, name);
      const read = () => {
        const [origin, , root = ''] = readOrFail(() => readFileSync(file, 'utf8'))
          .trim()
          .split(/\s+/);
        return { origin, root };
      };
      return { file, size: Number(name.split('-')[1]), read };
    });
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
  const deliver = isWebAddress(to) ? post : writeToFolder;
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
