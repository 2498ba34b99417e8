import { prepareCall, type CallInput } from '../engine/prepare.js';
import { noticeChange } from '../engine/left-behind.js';
import type { Parts } from '../engine/parts.js';
import type { RequestRecord } from '../core/record.js';
import { ok, refuse, type Result } from '../core/result.js';
import { answerOf, deliver, type Delivery } from './answers.js';
import type { Callers } from './callers.js';
import { canElicit } from './dialog.js';
import { readDirectly } from './direct-read.js';
import type { Answer, WaitOptions, Principal } from './gate.js';
import { hold, type Holding } from './hold.js';
import { asSeenBy } from './rights.js';

export interface ServiceParts extends Parts {
  callers: Callers;
}

/** Takes a call from its admission to its answer. */
export function createIntake(parts: ServiceParts) {
  const { ledger, callers, closing } = parts;
  let inFlight = 0;

  async function answerWhenReady(
    who: Principal,
    record: RequestRecord,
    how: Delivery['how'],
    holding: Omit<Holding, 'isAgent'>,
  ) {
    const isAgent = who.type === 'agent';
    const leave = callers.enter(record.id, isAgent ? holding.caller : undefined);
    const latest = await hold(parts, record, { ...holding, isAgent }).finally(leave);
    const there = !(holding.gone ?? holding.caller?.gone)?.aborted;
    const answer = await deliver(parts, latest, { how, toAgent: isAgent && there });
    return ok({ ...answer, request: await asSeenBy(parts, who, answer.request) });
  }

  async function place(who: Principal, input: CallInput, wait: WaitOptions): Promise<Result<Answer>> {
    if (closing.aborted)
      return refuse(
        'unavailable',
        'The gateway is stopping. Nothing was sent. Make the same call again in a moment.',
      );
    const { in_flight } = parts.rules().config.limits;
    if (inFlight >= in_flight) {
      ledger.feed.activity.emit({ type: 'overload', limit: 'in_flight' });
      return refuse(
        'overloaded',
        `The gateway has ${in_flight} calls in progress, which is limits.in_flight. Nothing was sent. Try again shortly.`,
      );
    }
    inFlight++;
    let counted = true;
    const release = () => {
      if (counted) inFlight--;
      counted = false;
    };
    try {
      const prepared = await prepareCall(parts, {
        ...input,
        canElicit: who.type === 'agent' && canElicit(wait.caller),
      });
      const read = await readDirectly(parts, prepared, wait.caller);
      if (read) return ok(answerOf(parts, read, { how: 'new', toAgent: true }));

      await noticeChange(parts, prepared.record, () => ledger.lastRunOf(prepared.record));
      const admitted = await ledger.admit(prepared);
      if (!admitted.ok) return admitted;
      const { how, record } = admitted.value;
      if (how === 'new') parts.logger.debug({ request: record.id, hash: record.hash }, 'admitted');
      return await answerWhenReady(who, record, how, { ...wait, onPending: release });
    } finally {
      release();
    }
  }

  return { place, answerWhenReady };
}
