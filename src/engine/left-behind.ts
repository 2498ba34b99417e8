// What a write left behind: the agent knows it, an undo must still find it, and its result stands only while it does.
import { lastsUntilChanged, LOOK_GRACE_MS } from '../core/duplicates.js';
import type { Lookup } from '../core/judgement.js';
import type { RequestRecord } from '../core/record.js';
import type { Look, Report } from '../ledger/requests/outcomes.js';
import { pinnedIn, readPins, seenAs, UNREAD } from './lookups.js';
import { type Planned, readWatches } from './outcome-details.js';
import type { JudgingParts } from './parts.js';
import { RESTORE_TOOL } from '../core/snapshot-undo.js';

function pinsToRead({ record, plan, watches }: Planned, { ended }: Report): Lookup[] {
  const all = (ended?.undo !== undefined && ended.undo.tool !== RESTORE_TOOL) || lastsUntilChanged(record);
  return pinnedIn(plan).filter(({ name }) => all || watches.some(({ lookup }) => lookup.name === name));
}

export const needsLook = (planned: Planned, report: Report): boolean =>
  planned.record.kind !== 'read' &&
  report.outcome.status === 'succeeded' &&
  (pinsToRead(planned, report).length > 0 || planned.record.origin.type === 'undo');

export async function lookAfterWrite(
  parts: JudgingParts,
  planned: Planned,
  report: Report,
  repliedAt: number,
): Promise<Look> {
  const { record, args, context, watches } = planned;
  const lookups = pinsToRead(planned, report);
  const found = await readPins(parts, record, args, context, lookups);
  const late = Date.now() - repliedAt > LOOK_GRACE_MS || undefined;
  const undone = record.origin.type === 'undo' ? await parts.ledger.loadPayload(record.origin.of) : {};
  const seen = await readWatches(parts, planned, undone.judged?.watches ?? []);
  for (const watch of watches) Object.assign(seen, seenAs(record, watch, found[watch.lookup.name]));
  const read = Object.entries(found).filter(([, hash]) => hash !== UNREAD);
  return {
    pins: Object.fromEntries(read),
    whole: read.length > 0 && read.length === lookups.length,
    late,
    seen,
  };
}

/**
 * Marks an earlier success whose pinned context is no longer what it left. It looks on the new call's
 * connection, which is where that call would act. What cannot be read counts as unchanged, so nothing is sent twice.
 * Gives that request's id only if both looks show that its work still stands.
 */
export async function noticeChange(
  parts: JudgingParts,
  call: RequestRecord,
  findEarlier: () => Promise<RequestRecord | undefined>,
): Promise<string | undefined> {
  if ((call.window !== 'until_changed' && call.kind !== 'idempotent') || call.observed) return undefined;
  const earlier = await findEarlier();
  if (!earlier?.left || earlier.left.changed || !lastsUntilChanged(earlier)) return undefined;
  const { sent, judged } = await parts.ledger.loadPayload(earlier.id);
  const { pins, late } = earlier.left;
  if (!sent || !judged) {
    // Retention has erased the lookups, so the window lasts until the next write.
    await parts.ledger.update(earlier, (record) => ({ ...record, left: undefined }));
    return undefined;
  }
  const asCaller = {
    ...earlier,
    agent: call.agent,
    user: call.user,
    session: call.session,
    sessionName: call.sessionName,
  };
  const now = await readPins(
    parts,
    asCaller,
    sent.args,
    judged.context,
    pinnedIn(judged.plan).filter(({ name }) => name in pins),
  );
  const changed = Object.entries(now).some(([name, hash]) => hash !== UNREAD && hash !== pins[name]);
  if (!changed) return late || Object.values(now).includes(UNREAD) ? undefined : earlier.id;
  await parts.ledger.update(earlier, (record) =>
    record.left ? { ...record, left: { ...record.left, changed } } : record,
  );
  return undefined;
}
