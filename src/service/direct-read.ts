import { plannedOf } from '../engine/outcome-details.js';
import { assess } from '../engine/assess.js';
import type { JudgingParts, Parts } from '../engine/parts.js';
import { send } from '../engine/send.js';
import { claimed, conclude } from '../core/lifecycle.js';
import { type Approved, payloadBytes, type StoredRequest } from '../core/record.js';
import { LARGE_BYTES } from '../core/size.js';
import type { Caller } from '../core/upstream.js';
import type { PreparedCall } from '../ledger/requests/admit.js';
import { directReadOf } from '../ledger/requests/outcomes.js';
import { letOthersRun } from '../load/let-others-run.js';

/** A larger result could not be stored within the time that `reads: fast` promises. */
const FAST_BYTES_MAX = 1_048_576;

/**
 * `reads: direct`: an allowed read goes straight upstream, and is recorded, with its receipt, before it is answered.
 * `reads: fast` answers first, if nothing that is judged later depends on the record.
 * Gives nothing for a call that needs more than that, which then takes the usual path.
 */
export async function readDirectly(
  parts: JudgingParts & Pick<Parts, 'placement' | 'results'>,
  { record, sent, upstream }: PreparedCall,
  caller: Caller | undefined,
): Promise<StoredRequest | undefined> {
  const { ledger, placement } = parts;
  const server = parts.rules().config.servers.find(({ name }) => name === record.server);
  const plainRead =
    record.kind === 'read' && record.origin.type === 'call' && record.key?.source !== 'caller';
  if (!server || server.reads === 'workflow' || !plainRead || !placement.isHere(record.server))
    return undefined;
  if (await ledger.isRemembered(record)) return undefined;

  const assessment = await assess(parts, record, sent, { justAsked: upstream });
  const { profile, verdict, judged, halt } = assessment;
  const now = Date.now();
  const approved: Approved = { ...record, ...profile, status: 'approved', verdict, direct: true };
  const reading = claimed(approved, { at: now, sendBy: now });
  const planned = plannedOf(reading, { sent, judged });
  const allowed = !halt && profile.kind === 'read' && (verdict.decision === 'allow' || record.observed);
  if (!planned || !allowed || planned.plan.charges.length > 0) return undefined;
  const summary = assessment.summary ?? null;
  if (record.executor === 'client')
    return {
      record: await ledger.recordAllowedRead(approved, sent, assessment),
      summary,
      payload: { sent, judged },
    };

  const { report } = await send(parts, planned, {
    caller,
    sendBy: undefined,
    again: () => Promise.resolve(Infinity),
  });
  const { outcome, resultSha256, resultBytes, answers } = report;
  const ended = conclude(reading, outcome, { at: Date.now(), resultSha256, resultBytes, answers }, 0);
  const read = directReadOf(ended, sent, assessment, report);
  // No later judgement rests on it.
  const standsAlone =
    planned.watches.length === 0 && Object.keys(verdict.pins).length === 0 && !planned.plan.undo;
  const fast = server.reads === 'fast' && verdict.decision === 'allow' && standsAlone;
  const stored = { summary, payload: { sent, judged, ended: report.ended } };
  if (fast && (resultBytes ?? 0) <= FAST_BYTES_MAX && ledger.recordReadSoon(read))
    return { ...stored, record: ended };
  if (standsAlone && payloadBytes(ended) <= LARGE_BYTES)
    return { ...stored, record: await ledger.recordSmallRead(read) };
  const release = parts.results.hold(resultBytes ?? 0);
  try {
    await letOthersRun(resultBytes);
    const recorded = await ledger.recordDirectRead(read);
    await letOthersRun(resultBytes);
    return { ...stored, record: recorded };
  } finally {
    release();
  }
}
