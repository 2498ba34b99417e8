import type { Action } from '../core/hash.js';
import { stringifyJson } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { Envelope, PublicKeyView } from '../core/views.js';
import { sizeInNote, type Statement } from './format.js';

const PAGE_RECEIPTS = 500;

/** The receipt log, in a ledger or behind a gateway. Hashes are in base64. */
export interface LogSource {
  keys(): Promise<PublicKeyView[]>;
  checkpoint(): Promise<string>;
  entries(from: number, limit: number): Promise<Envelope[]>;
  inclusion(index: number, size: number): Promise<string[]>;
  consistency(from: number, to: number): Promise<string[]>;
  /** Oldest first. */
  receipts(requestId: string): Promise<Envelope[]>;
  /** Null once erased, or when part of it is redacted. */
  action(requestId: string): Promise<Action | null>;
}

export interface Export {
  receipts: number;
  checkpoint: string;
  /** Whole lines, a page at a time. */
  text: AsyncIterable<string> | Iterable<string>;
}

const toLines = (entries: unknown[]): string => entries.map((entry) => `${stringifyJson(entry)}\n`).join('');

/** The checkpoint is taken first and fixes the size, so receipts that arrive meanwhile do not disturb the file. */
export async function exportLog(
  source: LogSource,
  onProgress: (done: number, total: number) => void,
): Promise<Export> {
  const checkpoint = await source.checkpoint();
  const size = sizeInNote(checkpoint);
  async function* text() {
    for (let from = 0; from < size;) {
      const page = await source.entries(from, Math.min(PAGE_RECEIPTS, size - from));
      if (page.length === 0)
        throw new Fault('ledger', `The log has a size of ${size}, but no receipt ${from}.`);
      yield toLines(page);
      from += page.length;
      onProgress(from, size);
    }
    yield toLines([{ checkpoint }]);
  }
  return { receipts: size, checkpoint, text: text() };
}

const indexOf = ({ payload }: Envelope): number =>
  (JSON.parse(Buffer.from(payload, 'base64').toString()) as Statement).predicate.log_index;

/** `earlierSizes` are those of checkpoints that the reader already holds. */
export async function exportRequest(
  source: Omit<LogSource, 'keys' | 'entries'>,
  id: string,
  earlierSizes: number[],
): Promise<Export & { text: string[] }> {
  const envelopes = await source.receipts(id);
  if (envelopes.length === 0)
    throw new Fault('ledger', `Request ${id} has not ended, so it has no receipt yet.`);
  const checkpoint = await source.checkpoint();
  const size = sizeInNote(checkpoint);

  const proofs = [];
  for (const index of envelopes.map(indexOf))
    proofs.push({ log_index: index, hashes: await source.inclusion(index, size) });
  const consistency = [];
  for (const from of new Set(earlierSizes))
    if (from > 0 && from < size) consistency.push({ from, hashes: await source.consistency(from, size) });

  const last = {
    checkpoint,
    action: await source.action(id),
    proofs,
    ...(consistency.length > 0 ? { consistency } : {}),
  };
  return { receipts: envelopes.length, checkpoint, text: [toLines([...envelopes, last])] };
}
