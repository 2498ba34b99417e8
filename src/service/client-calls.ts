// The two steps of a tool that the caller runs itself. They stand where `execute` stands for an upstream's.
import { whatBecameOf } from '../core/approvals.js';
import { checkArguments } from '../core/bounds.js';
import type { Outcome, RequestRecord } from '../core/record.js';
import type { Executed } from '../core/request.js';
import { ok, type Refusal, refuse, type Result } from '../core/result.js';
import type { RequestView } from '../core/views.js';
import { claimTerms } from '../engine/execute.js';
import { plannedOf, reportOfResult } from '../engine/outcome-details.js';
import type { JudgingParts, Parts } from '../engine/parts.js';
import { newerConfigFor } from '../engine/newer-config.js';
import { recheck } from '../engine/recheck.js';
import { deliver } from './answers.js';
import type { Agent, Gate } from './gate.js';
import { findRequest } from './identities.js';
import { withRestore } from '../engine/snapshots.js';

const OUTCOMES: Record<Executed, Outcome> = {
  yes: { status: 'succeeded', executed: 'yes', reason: null },
  no: { status: 'failed', executed: 'no', reason: 'The caller reported that it did not run' },
  unknown: {
    status: 'failed',
    executed: 'unknown',
    reason: 'The caller reported an error, which may have left an effect',
  },
};

export function createClientCalls(
  parts: JudgingParts & Pick<Parts, 'links' | 'results'>,
): Pick<Gate, 'claim' | 'report'> {
  const { ledger, rules } = parts;
  const viewFor = async (record: RequestRecord) =>
    (await deliver(parts, record, { how: 'new', toAgent: true })).request;

  async function onClientRequest(
    agent: Agent,
    id: string,
    act: (record: RequestRecord) => Promise<Result<RequestView>>,
  ): Promise<Result<RequestView>> {
    const found = await findRequest(parts, agent, id);
    if (!found.ok) return found;
    const record = found.value;
    return record.executor === 'client'
      ? act(record)
      : refuse(
          'not_claimable',
          `Request ${record.id} is for ${record.server}, whose calls the gateway sends itself.`,
        );
  }

  async function whyNotClaimed(record: RequestRecord): Promise<Refusal> {
    if (record.claim)
      return refuse('already_claimed', `Request ${record.id} has been claimed already. Do not run it.`);
    if (record.heldUntil)
      return refuse('paused', `${record.reason}. Claim request ${record.id} once they are resumed.`);
    const { reason } = await viewFor(record);
    const why = reason ? ` ${reason.replace(/\.$/, '')}.` : '';
    return refuse('not_claimable', `Request ${record.id} may not be run: ${whatBecameOf(record)}.${why}`);
  }

  return {
    claim: (agent, id, context) =>
      onClientRequest(agent, id, async (record) => {
        const refusal = context && checkArguments(context, rules().config.limits.depth);
        if (refusal) return refusal;
        const planned = plannedOf(record, await ledger.loadPayload(record.id));
        if (record.status !== 'approved' || !planned) return whyNotClaimed(record);
        const { config } = rules();
        const checked = await recheck(parts, {
          ...planned,
          verdict: record.verdict,
          given: context ?? planned.given,
        });
        if ('halt' in checked && (await newerConfigFor(ledger, config, record)))
          return refuse(
            'unavailable',
            `This node has not loaded the newest config. Request ${record.id} was not claimed. Claim it again shortly.`,
          );
        if ('halt' in checked) return whyNotClaimed(await ledger.halt(record, checked.halt));
        const reportWithinMs =
          rules().config.servers.find(({ name }) => name === record.server)?.timeout ?? 0;
        const claim = await ledger.claim(record, claimTerms(planned, checked.charges, reportWithinMs));
        return claim.won ? ok(await viewFor(claim.record)) : whyNotClaimed(claim.record);
      }),

    report: (agent, id, executed, result) =>
      onClientRequest(agent, id, async (record) => {
        if (!record.claim)
          return refuse(
            'not_claimed',
            `Request ${record.id} was never claimed: its status is ${record.status}.`,
          );
        const outcome = OUTCOMES[executed];
        const planned = plannedOf(record, await ledger.loadPayload(record.id));
        const report = planned && result ? reportOfResult(planned, outcome, result) : { outcome };
        const ended = await ledger.recordReply(
          record,
          withRestore(rules().config, record, report),
          rules().config.timing.probe,
        );
        // The same report again is a retry after a lost answer.
        return ended.executed === executed
          ? ok(await viewFor(ended))
          : refuse(
              'already_reported',
              `Request ${record.id} was already reported, as executed: ${ended.executed}.`,
            );
      }),
  };
}
