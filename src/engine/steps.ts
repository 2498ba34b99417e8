import { setImmediate as nextTurn } from 'node:timers/promises';
import { atTime } from '../core/lifecycle.js';
import { type RequestRecord, senderOf } from '../core/record.js';
import { messageOf } from '../core/result.js';
import { isDue } from '../core/schedule.js';
import type { Agenda, Step } from '../core/steps.js';
import { createAgenda } from './agenda.js';
import { createBriefly } from './briefly.js';
import { makeExecute } from './execute.js';
import { judge } from './judge.js';
import { createHandovers } from './newer-config.js';
import { notify } from './notify.js';
import { oneAtATime } from './one-at-a-time.js';
import type { Parts } from './parts.js';
import { createProbing } from './probing.js';
import { purge } from './purge.js';
import { createWatching } from './watching.js';
import { deliverWebhooks } from './webhooks.js';
import { createWithinMemory } from './within-memory.js';

/** What a run asks of the engine. Each answer says what is next, and each call is safe to repeat. */
export function createSteps(parts: Parts) {
  const { ledger, placement, logger } = parts;
  const withinMemory = createWithinMemory(parts);
  const execute = makeExecute(parts, withinMemory);
  const { catching, isLeft, reroute } = createHandovers();
  const executeOrLeave = catching(execute.run);
  const judging = oneAtATime((found, sendAtOnce?: typeof execute.run) =>
    withinMemory(
      'judge',
      found,
      catching((record) => judge(parts, record, sendAtOnce)),
    ),
  );
  const failedLate = (record: RequestRecord, error: unknown) =>
    logger.error({ id: record.id, cause: messageOf(error) }, 'a step failed, and will be tried again');
  const briefly = createBriefly(failedLate);
  const probing = createProbing(parts, withinMemory);
  const watching = createWatching(parts);
  const workOn = (requestId: string) => judging.runningFor(requestId) ?? execute.runningFor(requestId);

  function workAt({ id }: RequestRecord, step: Step): Promise<RequestRecord> | undefined {
    if (step === 'confirm') return probing.runningFor(id);
    return step === 'judge' || step === 'execute' ? workOn(id) : undefined;
  }

  function goesUnwatched(record: RequestRecord, step: Step): boolean {
    const work = workAt(record, step);
    if (work && step === 'confirm' && probing.isQueued(record.id)) watching.leave(work);
    return work !== undefined && !watching.watches(record, work);
  }

  const agendaOf = createAgenda(parts, {
    isUnderWay: (record, step) => workAt(record, step) !== undefined,
    goesUnwatched,
    reroute,
  });

  async function judgeAndSend(found: RequestRecord): Promise<RequestRecord> {
    const record = found.status === 'received' ? await judging.run(found, execute.run) : found;
    const sends =
      record.status === 'approved' && isDue(record, 'execute', Date.now()) && !parts.closing.aborted;
    return sends ? executeOrLeave({ runId: found.runId, ...record }) : record;
  }

  /** Takes a request as far as this node can in a moment. Gives nothing if the work is still going on. */
  async function moveOn(found: RequestRecord, silent: string[]): Promise<RequestRecord | undefined> {
    const record = atTime(found, Date.now()) === found ? found : await ledger.applyClock(found);
    if (workOn(record.id)) return record;
    const sender = senderOf(record);
    if (sender !== undefined && (sender === placement.ownQueue || silent.includes(sender)))
      return execute.run(record);
    const canMove =
      (record.status === 'received' || record.status === 'approved') &&
      placement.isHere(record.server) &&
      !isLeft(record.id);
    return canMove ? briefly(record, judgeAndSend(record)) : record;
  }

  /** `silent` names the queues on which a step has just timed out: a claim that was made there is lost. */
  async function advance(hash: string, runId?: string, silent: string[] = []): Promise<Agenda> {
    const stored = await ledger.unsettledUnder(hash);
    const moved = await Promise.all(stored.map((record) => moveOn({ runId, ...record }, silent)));
    // A held caller is answered first: Temporal's part of the ending can wait a turn.
    await nextTurn();
    return agendaOf(
      hash,
      moved.every((record) => record !== undefined) ? moved : await ledger.unsettledUnder(hash),
    );
  }

  const work: Record<Step, (record: RequestRecord) => Promise<unknown>> = {
    judge: (record) => judging.run(record),
    // Another process may still be sending it. The next agenda goes there to find out.
    execute: async (record) =>
      (senderOf(record) ?? placement.ownQueue) === placement.ownQueue && executeOrLeave(record),
    confirm: probing.run,
    purge: (found) => withinMemory('purge', found, (record) => purge(parts, record)),
    notify: (found) => withinMemory('notify', found, (record) => notify(parts, record)),
  };

  /** Runs a step only if the ledger has it due, so one that is repeated, or scheduled by a stranger, does nothing. */
  async function perform(step: Step, requestId: string, runId?: string): Promise<Agenda> {
    const record = await ledger.loadRecord(requestId);
    if (!record) return { latest: null, unsettled: 0, tasks: [], waitMs: null };
    const doing = isDue(record, step, Date.now()) ? work[step]({ runId, ...record }) : undefined;
    const unwatched = doing !== undefined && goesUnwatched(record, step);
    if (unwatched) doing.catch((error: unknown) => failedLate(record, error));
    else await doing;
    return agendaOf(
      record.hash,
      await ledger.unsettledUnder(record.hash),
      unwatched ? { requestId, step } : undefined,
    );
  }

  return {
    advance,
    perform,
    deliver: (receiver: string) => deliverWebhooks(parts, receiver),
    isUnderWay: (requestId: string) => (workOn(requestId) ?? probing.runningFor(requestId)) !== undefined,
    idle: execute.idle,
    woken: watching.woken,
  };
}

export type Steps = ReturnType<typeof createSteps>;
