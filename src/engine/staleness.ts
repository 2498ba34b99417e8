import { modeOf } from '../config/modes.js';
import type { Profile, Watch } from '../core/judgement.js';
import type { RequestRecord } from '../core/record.js';
import type { Halt } from '../core/lifecycle.js';
import { pinnedIn, readKeys, readPins, seenKeys, UNREAD } from './lookups.js';
import type { JudgingParts } from './parts.js';
import { lastToChange } from './snapshots.js';

/** A call of the agent's own on another server, such as a stash, has put a file back as the agent last read it. */
async function isBackAsRead(
  { ledger, rules }: JudgingParts,
  record: RequestRecord,
  watch: Watch,
  now?: string,
) {
  const keys = readKeys(record, watch);
  const noted = await ledger.loadSeen(keys);
  if (!watch.target.startsWith('file:') || keys.flatMap((key) => noted.get(key) ?? [])[0] !== now)
    return false;
  const id = lastToChange(rules().config, watch.target.slice('file:'.length));
  const last = id === undefined ? undefined : (await ledger.loadRequest(id))?.record;
  return last?.agent === record.agent && last.server !== record.server && last.origin.type === 'call';
}

/** `pin: seen`: a write is stale if its target is not as this agent last read or wrote it. */
async function changedSinceSeen(
  parts: JudgingParts,
  record: RequestRecord,
  watches: Watch[],
  pins: Record<string, string>,
): Promise<Halt | undefined> {
  const seen = await parts.ledger.loadSeen(watches.flatMap((watch) => seenKeys(record, watch)));
  const differing = watches.filter((watch) => {
    const last = seenKeys(record, watch)
      .flatMap((key) => seen.get(key) ?? [])
      .at(0);
    return last !== undefined && last !== pins[watch.lookup.name];
  });
  const back = await Promise.all(
    differing.map((watch) => isBackAsRead(parts, record, watch, pins[watch.lookup.name])),
  );
  const changed = differing.find((_, at) => !back[at]);
  return (
    changed && {
      status: 'stale',
      reason: `State changed, read it again: ${changed.lookup.name} is not what this agent last saw`,
      detail: `${changed.target} has changed since you last read or wrote it.`,
    }
  );
}

/** An undo is stale unless its target is still as the original call left it. */
async function changedSinceWritten(parts: JudgingParts, originalId: string): Promise<Halt | undefined> {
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

/** What has moved since the request was admitted, or since its agent last looked, that it must not be sent over. */
export async function whyStale(
  parts: JudgingParts,
  record: RequestRecord,
  { kind }: Profile,
  watches: Watch[],
  pins: Record<string, string>,
): Promise<Halt | undefined> {
  if (record.observed) {
    const left = modeOf(parts.rules().config, record.server) !== 'observe';
    return left ? { status: 'stale', reason: 'The gateway has left observe mode' } : undefined;
  }
  // It was admitted under looser rules for duplicates than now apply.
  if (record.kind !== 'once' && kind !== record.kind && kind !== 'read')
    return { status: 'stale', reason: 'The kind of this tool has changed' };
  if (record.origin.type === 'undo') return changedSinceWritten(parts, record.origin.of);
  if (record.origin.type === 'purge' || kind === 'read') return undefined;
  return changedSinceSeen(parts, record, watches, pins);
}
