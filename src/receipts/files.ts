import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Fault, messageOf } from '../core/result.js';
import { type ExportSummary, ExportVerifier, type Trust } from './check-export.js';
import { type Checkpoint, sizeInNote } from './format.js';
import { type TrustedKeys, trustKeys, type Verdict, verifyCheckpoint } from './signatures.js';

const unreadable = (path: string, cause: unknown): Fault =>
  new Fault('usage', `Cannot use ${path}: ${messageOf(cause)}`, { cause });

/** Reads each file that is named, and from each folder the files with this ending. */
function readEach<T>(paths: string[], ending: string, read: (text: string, path: string) => T): T[] {
  return paths.flatMap((path) => {
    try {
      if (!statSync(path).isDirectory()) return [read(readFileSync(path, 'utf8'), path)];
    } catch (cause) {
      throw unreadable(path, cause);
    }
    const names = readdirSync(path).filter((name) => name.toLowerCase().endsWith(ending));
    if (names.length === 0) throw new Fault('usage', `The folder ${path} holds no ${ending} file.`);
    return readEach(
      names.sort().map((name) => join(path, name)),
      ending,
      read,
    );
  });
}

export const readKeys = (paths: string[]): TrustedKeys =>
  new Map(readEach(paths, '.pem', (text) => [...trustKeys([text])]).flat());

/** A checkpoint is kept as the note itself, or as the last line of an export. */
function noteIn(text: string): string {
  const lastLine = text.trim().split('\n').at(-1) ?? '';
  if (!lastLine.startsWith('{')) return text;
  return String((JSON.parse(lastLine) as { checkpoint?: unknown }).checkpoint);
}

const readNotes = (paths: string[]): { path: string; note: string }[] =>
  readEach(paths, '.txt', (text, path) => ({ path, note: noteIn(text) }));

/** With no key at hand, nothing is verified. */
export const readCheckpointSizes = (paths: string[]): number[] =>
  readNotes(paths).map(({ path, note }) => {
    const size = sizeInNote(note);
    if (!Number.isSafeInteger(size))
      throw new Fault('usage', `${path} is neither a checkpoint nor an export.`);
    return size;
  });

export function readCheckpoints(paths: string[], keys: TrustedKeys): Verdict<Checkpoint[]> {
  const checkpoints: Checkpoint[] = [];
  for (const { path, note } of readNotes(paths)) {
    const checked = verifyCheckpoint(note, keys);
    if (!checked.ok) return { ...checked, message: `In ${path}: ${checked.message}` };
    checkpoints.push(checked.value);
  }
  return { ok: true, value: checkpoints };
}

export async function verifyFile(
  path: string,
  trust: Trust,
  onProgress: (bytesRead: number, bytes: number) => void,
): Promise<Verdict<ExportSummary>> {
  const verifier = new ExportVerifier(trust);
  try {
    const { size } = statSync(path);
    const stream = createReadStream(path, 'utf8');
    for await (const piece of stream) {
      if (!verifier.write(piece as string)) break;
      onProgress(stream.bytesRead, size);
    }
  } catch (cause) {
    throw unreadable(path, cause);
  }
  return verifier.end();
}
