import { existsSync, statSync } from 'node:fs';
import type { Entry, Limits } from './entry.js';
import { locked } from './lock.js';
import { pauser } from './scan.js';
import type { Step } from './steps.js';
import type { Store } from './store.js';
import type { LastScan, SnapshotRecord } from './take.js';

const BLOCK_BYTES = 4096;

/** The objects that the newest snapshots need, for as many of them as fit. */
class Needed {
  readonly #pause = pauser();
  /** By object. They never change, so a second count reads only what is new. */
  readonly #known = new Map<string, { bytes: number; inside: Pick<Entry, 'id' | 'kind'>[] }>();

  constructor(private readonly store: Store) {}

  async count({ keep, total_bytes }: Limits) {
    const records = this.store
      .names('snapshots')
      .flatMap((name) => this.store.read<SnapshotRecord>('snapshots', name) ?? []);
    const kept = { snapshots: new Set<string>(), objects: new Set<string>(), bytes: 0 };
    for (const record of records.sort((a, b) => b.takenAt - a.takenAt)) {
      if (record.takenAt < Date.now() - keep) break;
      const more = new Set<string>();
      let bytes = BLOCK_BYTES;
      try {
        for (const { entry } of record.places) if (entry) bytes += await this.#add(entry, kept.objects, more);
      } catch {
        continue; // It is damaged, and goes.
      }
      if (kept.bytes + bytes > total_bytes) break;
      kept.snapshots.add(record.id);
      for (const id of more) kept.objects.add(id);
      kept.bytes += bytes;
    }
    return kept;
  }

  async #add(
    { id, kind }: Pick<Entry, 'id' | 'kind'>,
    have: Set<string>,
    more: Set<string>,
  ): Promise<number> {
    // A file can have the very bytes of a folder's list, so a folder is remembered under a name of its own too.
    const key = kind === 'folder' ? `${id}/` : id;
    if ((kind !== 'file' && kind !== 'folder') || have.has(key) || more.has(key)) return 0;
    await this.#pause();
    more.add(id).add(key);
    const known = this.#known.get(key) ?? {
      bytes: Math.ceil(statSync(this.store.objectPath(id)).size / BLOCK_BYTES) * BLOCK_BYTES,
      inside:
        kind === 'folder' ? this.store.readEntries(id).map((each) => ({ id: each.id, kind: each.kind })) : [],
    };
    this.#known.set(key, known);
    let { bytes } = known;
    for (const each of known.inside) bytes += await this.#add(each, have, more);
    return bytes;
  }
}

/** Drops snapshots past `keep`, then the oldest until the rest fit in `total_bytes`, and all that only they needed. */
export async function prune(store: Store, limits: Limits): Promise<{ removed: number; bytes: number }> {
  if (!existsSync(store.path('snapshots'))) return { removed: 0, bytes: 0 };
  const needed = new Needed(store);
  // The slow first count keeps no command waiting.
  await needed.count(limits);
  return locked(store, 'alone', async () => {
    const pause = pauser();
    const kept = await needed.count(limits);
    const dropped = store.names('snapshots').filter((id) => !kept.snapshots.has(id));
    // Records go before objects, so that a kill leaves none that names a missing object.
    for (const name of store.names('steps'))
      if (!kept.snapshots.has(store.read<Step>('steps', name)?.before ?? '')) store.remove('steps', name);
    for (const name of store.names('scans'))
      if (!kept.snapshots.has(store.read<LastScan>('scans', name)?.snapshot ?? ''))
        store.remove('scans', name);
    for (const id of dropped) store.remove('snapshots', id);
    for (const name of store.names('tmp')) store.remove('tmp', name);
    for (const start of store.names('objects')) {
      for (const rest of store.names('objects', start))
        if (!kept.objects.has(start + rest)) store.remove('objects', `${start}/${rest}`);
      await pause();
    }
    return { removed: dropped.length, bytes: kept.bytes };
  });
}
