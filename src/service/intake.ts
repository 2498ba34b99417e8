import { prepareCall, type CallInput } from '../engine/prepare.js';
import { noticeChange } from '../engine/left-behind.js';
import type { Parts } from '../engine/parts.js';
import type { RequestRecord } from '../core/record.js';
import { messageOf, ok, refuse, type Result } from '../core/result.js';
import type { Caller } from '../core/upstream.js';
import { keepTurnFor, QUICK_REPLY_MS } from '../engine/turn.js';
import type { Admitted } from '../ledger/requests/admit.js';
import { letOthersRun } from '../load/let-others-run.js';
import { createPlaces, type Release } from '../load/places.js';
import { answerOf, deliver, type Delivery, Unreadable } from './answers.js';
import type { Callers } from './callers.js';
import { canElicit } from './dialog.js';
import { readDirectly } from './direct-read.js';
import type { Answer, WaitOptions, Principal } from './gate.js';
import { hold } from './hold.js';
import { asSeenBy } from './rights.js';

export interface ServiceParts extends Parts {
  callers: Callers;
}

const STOPPING = refuse(
  'unavailable',
  'The gateway is stopping. Nothing was sent. Make the same call again in a moment.',
);

/** Takes a call from its admission to its answer. */
export function createIntake(parts: ServiceParts) {
  const { ledger, callers, closing, turns } = parts;
  const limits = () => parts.rules().config.limits;
  const inFlight = createPlaces(() => limits().in_flight);
  const waiting = createPlaces(() => limits().waiting);

  /** `inProgress` is the caller's place among the calls in progress. With none, it only waits from the start. */
  async function answerWhenReady(
    who: Principal,
    record: RequestRecord,
    how: Delivery['how'],
    wait: WaitOptions,
    inProgress?: Release,
  ) {
    const isAgent = who.type === 'agent';
    let place: Release | undefined;
    function mayWait(): boolean {
      inProgress?.();
      return (place ??= waiting.take(record)) !== undefined;
    }
    const leave = callers.enter(record.id, isAgent ? wait.caller : undefined);
    const waitMs = inProgress || mayWait() ? wait.waitMs : 0;
    const latest = await hold(parts, record, { ...wait, waitMs, isAgent, mayWait }).finally(() => {
      leave();
      place?.();
    });
    const there = !(wait.gone ?? wait.caller?.gone)?.aborted;
    try {
      const answer = await deliver(parts, latest, { how, toAgent: isAgent && there });
      return ok({ ...answer, request: await asSeenBy(parts, who, answer.request) });
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      parts.logger.error({ request: record.id, cause: messageOf(error.cause) }, 'cannot read a request');
      return refuse('unavailable', error.message);
    }
  }

  /** Gives the answer to a direct read, or else the request that the caller is to wait for. */
  async function admit(
    who: Principal,
    input: CallInput,
    caller: Caller | undefined,
    endTurn: Release,
  ): Promise<Result<Admitted | Answer>> {
    const prepared = await prepareCall(parts, {
      ...input,
      canElicit: who.type === 'agent' && canElicit(caller),
    });
    await letOthersRun(prepared.record.bytes);
    const slow = prepared.record.kind === 'read' ? setTimeout(endTurn, QUICK_REPLY_MS) : undefined;
    const read = await readDirectly(parts, prepared, caller).finally(() => clearTimeout(slow));
    if (read) return ok(answerOf(parts, read, { how: 'new', toAgent: true }));

    const stillStands = await noticeChange(parts, prepared.record, () => ledger.lastRunOf(prepared.record));
    return ledger.admit({ ...prepared, stillStands });
  }

  async function inTurn(who: Principal, input: CallInput, wait: WaitOptions, inProgress: Release) {
    const arrivedAt = Date.now();
    const gone = wait.gone ?? wait.caller?.gone;
    const endTurn = await turns.take(input.call, gone ? [gone, closing] : [closing]);
    // If it is the caller that has gone, nobody reads this.
    if (!endTurn) return STOPPING;
    const waitMs = wait.waitMs && Math.max(0, wait.waitMs - (Date.now() - arrivedAt));

    const admitted = await admit(who, input, wait.caller, endTurn).catch((error: unknown) => {
      endTurn();
      throw error;
    });
    if (admitted.ok && 'how' in admitted.value && admitted.value.how === 'new') {
      const { record } = admitted.value;
      parts.logger.debug({ request: record.id, hash: record.hash }, 'admitted');
      keepTurnFor(ledger.feed, record, endTurn);
    } else endTurn();
    if (!admitted.ok) return admitted;
    const { value } = admitted;
    return 'how' in value
      ? answerWhenReady(who, value.record, value.how, { ...wait, waitMs }, inProgress)
      : ok(value);
  }

  async function place(who: Principal, input: CallInput, wait: WaitOptions): Promise<Result<Answer>> {
    if (closing.aborted) return STOPPING;
    const inProgress = inFlight.take(input.call);
    if (inProgress) return inTurn(who, input, wait, inProgress).finally(inProgress);
    ledger.feed.activity.emit({ type: 'overload', limit: 'in_flight' });
    return refuse(
      'overloaded',
      `The gateway has ${limits().in_flight} calls in progress, which is limits.in_flight, and ${input.call.agent} has its share of them on ${input.call.server}. Nothing was sent. Try again shortly.`,
    );
  }

  return { place, answerWhenReady };
}
