import { isUnknown } from '../core/lifecycle.js';
import type { RequestRecord } from '../core/record.js';
import { probeFinding } from '../policy/plan.js';
import { detailsOfFinding, plannedOf, scopeOf } from './outcome-details.js';
import { readerFor } from './lookups.js';
import type { JudgingParts } from './parts.js';

/** Asks the upstream whether a call of unknown outcome happened. */
export async function confirm(parts: JudgingParts, record: RequestRecord): Promise<unknown> {
  const { ledger } = parts;
  const payload = await ledger.loadPayload(record.id);
  const planned = plannedOf(record, payload);
  const probe = planned?.plan.confirm;
  if (!planned || !probe || !isUnknown(record)) return undefined;

  // Absence proves nothing while the call may still be on its way, so what counts is when the probe set out.
  const decisiveAt =
    probe.settleMs === undefined
      ? undefined
      : Math.max(record.ending.at, record.claim.sendBy) + probe.settleMs + 1;
  const asOf = Date.now();
  const reply = await readerFor(parts, record)(probe.call);
  const found =
    reply.kind === 'result' ? probeFinding(planned.plan, scopeOf(planned, reply.result)) : 'unreachable';

  if (found === 'happened') {
    return ledger.settle(record, {
      executed: 'yes',
      by: { type: 'probe' },
      ...detailsOfFinding({ record, payload, summary: null }),
    });
  }
  if (found === 'absent' && decisiveAt !== undefined && asOf >= decisiveAt) {
    return ledger.settle(record, { executed: 'no', by: { type: 'probe' }, asOf });
  }
  return ledger.recordProbe(record, { found, firstMs: parts.rules().config.timing.probe, decisiveAt });
}
