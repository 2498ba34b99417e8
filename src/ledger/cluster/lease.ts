import { readMeta, writeMeta } from '../database/migrations.js';
import type { Db, Store } from '../database/store.js';

interface Lease {
  node: string;
  until: number;
}

interface Candidate {
  node: string;
  forMs: number;
  afterLapseMs: number;
}

async function otherHolder(db: Db, candidate: Candidate, now: number): Promise<string | undefined> {
  const lease = JSON.parse((await readMeta(db, 'home')) ?? 'null') as Lease | null;
  const graceMs = Math.min(candidate.afterLapseMs, candidate.forMs);
  return lease && lease.node !== candidate.node && now < lease.until + graceMs ? lease.node : undefined;
}

/**
 * Takes or renews the lease on stateful upstreams, unless another node has it. Returns the node that does. One that
 * never takes it (`afterLapseMs: Infinity`) gives the others one term to do so, and then hears that there is none.
 */
export async function contendForHome(store: Store, candidate: Candidate): Promise<string | undefined> {
  // Without the lock: a node that stalled while holding it would keep the home from renewing.
  const holder = await otherHolder(store.db, candidate, Date.now());
  if (holder !== undefined || candidate.afterLapseMs === Infinity) return holder;
  return store.write('home', async (tx) => {
    const quicker = await otherHolder(tx.db, candidate, tx.now);
    if (quicker !== undefined) return quicker;
    await writeMeta(tx.db, 'home', JSON.stringify({ node: candidate.node, until: tx.now + candidate.forMs }));
    return candidate.node;
  });
}
