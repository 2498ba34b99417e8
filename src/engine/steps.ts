import { setTimeout as sleep } from 'node:timers/promises';
import { atTime } from '../core/lifecycle.js';
import type { RequestRecord } from '../core/record.js';
import { dueStepsOf, isUnsettled } from '../core/schedule.js';
import type { Agenda, Step, Task } from '../core/steps.js';
import { confirm } from './confirm.js';
import { makeExecute } from './execute.js';
import { judge } from './judge.js';
import { createHandovers } from './newer-config.js';
import { notify } from './notify.js';
import { oneAtATime } from './one-at-a-time.js';
import type { Parts } from './parts.js';
import { purge } from './purge.js';

/** For handshakes and lookups. A dead worker is noticed by its heartbeat, long before this. */ import { deliverWebhooks } from './webhooks.js';

const STEP_MS_MAX = 600_000;
/** The first send and two resends, where those are harmless. */
const SENDS_MAX = 3;
/** A local activity holds one of the few workflow task slots, so slower judging goes on as a step of its own. */
const LOCAL_JUDGING_MS_MAX = 250;

/** What a run asks of the engine. Each answer says what is next, and each call is safe to repeat. */
export function createSteps(parts: Parts) {
  const { ledger, placement } = parts;
  const { catching, reroute } = createHandovers();

  function taskFor(record: RequestRecord, step: Step): Task {
    const { servers, timing } = parts.rules().config;
    const callMs = Math.max(0, ...servers.map(({ timeout }) => timeout));
    return {
      step,
      requestId: record.id,
      timeoutMs: STEP_MS_MAX + (step === 'execute' ? callMs * SENDS_MAX : 0),
      heartbeatMs: timing.heartbeat,
      queue: step === 'notify' ? undefined : placement.queueFor(record.server),
    };
  }

  async function agendaOf(hash: string, unsettled: RequestRecord[]): Promise<Agenda> {
    const now = Date.now();
    const dueSteps = unsettled.flatMap((record) => dueStepsOf(record).map((each) => ({ ...each, record })));
    const waits = dueSteps.filter(({ at, step }) => at > now || !step).map(({ at }) => Math.max(1, at - now));
    const latest = unsettled[0] ?? (await ledger.latestUnder(hash));
    return reroute({
      latest: latest ? { requestId: latest.id, status: latest.status } : null,
      unsettled: unsettled.length,
      tasks: dueSteps.flatMap(({ at, step, record }) => (step && at <= now ? [taskFor(record, step)] : [])),
      waitMs: waits.length > 0 ? Math.min(...waits) : null,
    });
  }

  const judging = oneAtATime(catching((record) => judge(parts, record)));
  const judgeBriefly = (record: RequestRecord) =>
    Promise.race([judging.run(record), sleep(LOCAL_JUDGING_MS_MAX, record, { ref: false })]);

  async function advance(hash: string, runId?: string): Promise<Agenda> {
    const unsettled: RequestRecord[] = [];
    for (const stored of await ledger.unsettledUnder(hash)) {
      const found = { runId, ...stored };
      const record = atTime(found, Date.now()) === found ? found : await ledger.applyClock(found);
      unsettled.push(
        record.status === 'received' && placement.isHere(record.server) ? await judgeBriefly(record) : record,
      );
    }
    return agendaOf(hash, unsettled.filter(isUnsettled));
  }

  const execute = makeExecute(parts);
  const work: Record<Step, (record: RequestRecord) => Promise<unknown>> = {
    judge: judging.run,
    execute: catching(execute.run),
    confirm: (record) => confirm(parts, record),
    purge: (record) => purge(parts, record),
    notify: (record) => notify(parts, record),
  };

  /** Runs a step only if the ledger has it due, so one that is repeated, or scheduled by a stranger, does nothing. */
  async function perform(step: Step, requestId: string, runId?: string): Promise<Agenda> {
    const record = await ledger.loadRecord(requestId);
    if (!record) return { latest: null, unsettled: 0, tasks: [], waitMs: null };
    if (dueStepsOf(record).some((each) => each.step === step && each.at <= Date.now()))
      await work[step]({ runId, ...record });
    return agendaOf(record.hash, await ledger.unsettledUnder(record.hash));
  }

  return {
    advance,
    perform,
    deliver: (receiver: string) => deliverWebhooks(parts, receiver),
    idle: execute.idle,
  };
}

export type Steps = ReturnType<typeof createSteps>;
