import type { Watch } from '../core/judgement.js';
import type { RequestRecord } from '../core/record.js';
import type { Halt } from '../core/lifecycle.js';
import { pinnedIn, readPins, UNREAD, watchKey } from './lookups.js';
import type { Parts } from './parts.js';

/** `pin: seen`: a write is stale if its target is not as this agent last read or wrote it. */
export async function changedSinceSeen(
  { ledger }: Parts,
  record: RequestRecord,
  watches: Watch[],
  pins: Record<string, string>,
): Promise<Halt | undefined> {
  const seen = await ledger.loadSeen(watches.map((watch) => watchKey(record.agent, watch)));
  const changed = watches.find((watch) => {
    const last = seen.get(watchKey(record.agent, watch));
    return last !== undefined && last !== pins[watch.lookup.name];
  });
  return (
    changed && {
      status: 'stale',
      reason: `State changed, read it again: ${changed.lookup.name} is not what this agent last saw`,
      detail: `${changed.target} has changed since you last read or wrote it.`,
    }
  );
}

/** An undo is stale unless its target is still as the original call left it. */
export async function changedSinceWritten(parts: Parts, originalId: string): Promise<Halt | undefined> {
  const stale = (reason: string): Halt => ({
    status: 'stale',
    reason: `State changed, read it again: ${reason}`,
  });
  const original = await parts.ledger.loadRequest(originalId);
  const { sent, judged } = original?.payload ?? {};
  if (!original?.record.reversal || !sent || !judged)
    return stale('what it would undo can no longer be undone');
  const later = await parts.ledger.overwrittenBy(original.record);
  if (later) return stale(`request ${later.id} has since written to the same target`);
  const pinned = pinnedIn(judged.plan);
  const now = await readPins(parts, original.record, sent.args, judged.context, pinned);
  const { pins } = original.record.reversal;
  const changed = pinned.find(({ name }) => now[name] === UNREAD || now[name] !== pins[name]);
  return changed && stale(`${changed.name} is not what the call to undo left behind`);
}
