import { setTimeout as sleep } from 'node:timers/promises';
import type { Charge } from '../core/judgement.js';
import type { RequestRecord } from '../core/record.js';
import { Fault, messageOf } from '../core/result.js';
import { backOff } from '../core/schedule.js';
import { visibleLine } from '../core/text.js';
import type { Claimed, ClaimTerms } from '../ledger/requests/claims.js';
import type { Report } from '../ledger/requests/outcomes.js';
import { letOthersRun } from '../load/let-others-run.js';
import { createRedactor } from '../policy/redact.js';
import type { JustJudged } from './judge.js';
import { lookAfterWrite, needsLook } from './left-behind.js';
import { leaveIfBehind } from './newer-config.js';
import { type Planned, plannedOf } from './outcome-details.js';
import { oneAtATime } from './one-at-a-time.js';
import type { JudgingParts, Parts } from './parts.js';
import { recheck } from './recheck.js';
import { send } from './send.js';
import { isRestore } from '../core/snapshot-undo.js';
import { restore } from './restore.js';
import { asStep } from './snapshots.js';
import type { WithinMemory } from './within-memory.js';

const RECORD_RETRY_MS_FIRST = 100;
const RECORD_RETRY_MS_MAX = 2000;
const LOOK_WAIT_MS = 10_000;

type ExecutingParts = JudgingParts &
  Pick<Parts, 'placement' | 'callerOf' | 'closing' | 'givingUp' | 'logger' | 'results'>;

export const claimTerms = (
  { record, args }: Planned,
  charges: Charge[],
  sendWithinMs: number,
): ClaimTerms => ({
  sendWithinMs,
  charges,
  mask: (text) => visibleLine(createRedactor(args, record.redact)(text)),
});

/** Re-check, claim, send, record. Safe to repeat: whoever does not win the claim sends nothing. */
export function makeExecute(parts: ExecutingParts, withinMemory: WithinMemory) {
  const { ledger, logger } = parts;
  const timing = () => parts.rules().config.timing;

  /** The reply exists only in this process, so it waits out an outage of the ledger, however long. */
  async function store(record: RequestRecord, report: Report): Promise<RequestRecord> {
    await letOthersRun(report.resultBytes);
    for (let tries = 0; ; tries++) {
      try {
        return await ledger.recordReply(record, report, timing().probe);
      } catch (error) {
        logger.error({ request: record.id, cause: messageOf(error) }, 'cannot record a reply yet');
        await sleep(backOff(RECORD_RETRY_MS_FIRST, tries, RECORD_RETRY_MS_MAX), undefined, {
          signal: parts.givingUp,
        });
      }
    }
  }

  const keep = (record: RequestRecord, report: Report) =>
    store(record, report).finally(parts.results.hold(report.resultBytes ?? 0));

  function whyNotHere({ server }: RequestRecord): string | undefined {
    if (parts.closing.aborted) return 'This node is stopping, so it leaves the call to another.';
    // Only the node that runs a server hears its late reply.
    return parts.placement.isHere(server)
      ? undefined
      : `Another node runs ${server} now, so this one leaves the call to it.`;
  }

  const termsOf = (planned: Planned, charges: Charge[]): ClaimTerms => ({
    ...claimTerms(planned, charges, timing().send_by),
    sender: parts.placement.ownQueue,
  });

  async function sendClaimed(
    planned: Planned,
    { won, record: claimed }: Claimed,
    snapshot?: string,
  ): Promise<RequestRecord> {
    if (!won) return claimed;
    const { record } = planned;
    const { config } = parts.rules();
    if (isRestore(record)) return keep(record, await restore(config, record, planned.args));
    const { report, late } = await asStep(config, record, snapshot, () =>
      send(parts, planned, {
        caller: parts.callerOf(record.id),
        sendBy: claimed.claim?.sendBy,
        again: () => ledger.extendClaim(record, timing().send_by),
      }),
    );
    const repliedAt = Date.now();
    const looks = needsLook(planned, report);
    const ended = await keep(record, looks ? { ...report, lookWithinMs: LOOK_WAIT_MS } : report);
    late
      ?.then((lateReport) => (lateReport.outcome === report.outcome ? undefined : keep(record, lateReport)))
      .catch(() => logger.error({ request: record.id }, 'a late reply was not recorded'));
    return looks ? ledger.recordLook(record, await lookAfterWrite(parts, planned, report, repliedAt)) : ended;
  }

  async function executeJustJudged(record: RequestRecord, { planned, assessment, asking }: JustJudged) {
    if (whyNotHere(record)) return ledger.recordVerdict(record, assessment, asking);
    const terms = termsOf(planned, planned.plan.charges);
    const claimed = await ledger.recordVerdictAndClaim(record, assessment, asking, terms);
    return sendClaimed({ ...planned, record: claimed.record }, claimed);
  }

  async function execute(record: RequestRecord, justJudged?: JustJudged): Promise<RequestRecord> {
    if (justJudged) return executeJustJudged(record, justJudged);
    if (record.status === 'executing') return ledger.abandonClaim(record, timing().probe);
    if (record.status !== 'approved' || record.executor === 'client') return record;
    return withinMemory('execute', record, executeApproved);
  }

  async function executeApproved(record: RequestRecord): Promise<RequestRecord> {
    if (record.status !== 'approved') return record;
    const { verdict } = record;
    const planned = plannedOf(record, await ledger.loadPayload(record.id));
    if (!planned) throw new Fault('invariant', `Request ${record.id} is approved, but has no plan.`);

    const checkedBy = parts.rules().config;
    const checked = await recheck(parts, { ...planned, verdict });
    if ('halt' in checked) {
      await leaveIfBehind(ledger, checkedBy, record);
      return ledger.halt(record, checked.halt);
    }
    const elsewhere = whyNotHere(record);
    if (elsewhere) throw new Fault('gateway', elsewhere);
    return sendClaimed(
      planned,
      await ledger.claim(record, termsOf(planned, checked.charges)),
      checked.snapshot,
    );
  }

  // So a claim that this very process is still sending is never called lost.
  return oneAtATime(execute);
}
