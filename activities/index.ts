import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { atTime } from '../src/core/lifecycle.js';
import type { RequestRecord } from '../src/core/record.js';
import { Fault, messageOf } from '../src/core/result.js';
import { appointmentsOf, isUnsettled } from '../src/core/schedule.js';
import type { Activities, Agenda, Step, Task } from '../src/core/steps.js';
import { confirm } from '../src/engine/confirm.js';
import { makeExecute } from '../src/engine/execute.js';
import { judge } from '../src/engine/judge.js';
import { notify } from '../src/engine/notify.js';
import { oneAtATime } from '../src/engine/one-at-a-time.js';
import type { Parts } from '../src/engine/parts.js';
import { purge } from '../src/engine/purge.js';

/** For handshakes and lookups. A dead worker is noticed by its heartbeat, long before this. */
const STEP_MS_MAX = 600_000;
/** The first send and two resends, where those are harmless. */
const SENDS_MAX = 3;
const HEARTBEATS_PER_TIMEOUT = 4;
/** A local activity holds one of the few workflow task slots, so slower judging goes on as a step of its own. */
const LOCAL_JUDGING_MS_MAX = 250;

export function createActivities(parts: Parts): { activities: Activities; idle(): Promise<unknown> } {
  const { ledger, placement, logger } = parts;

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
    const appointments = unsettled.flatMap((record) =>
      appointmentsOf(record).map((each) => ({ ...each, record })),
    );
    const waits = appointments
      .filter(({ at, step }) => at > now || !step)
      .map(({ at }) => Math.max(1, at - now));
    const latest = unsettled[0] ?? (await ledger.latestUnder(hash));
    return {
      latest: latest ? { requestId: latest.id, status: latest.status } : null,
      unsettled: unsettled.length,
      tasks: appointments.flatMap(({ at, step, record }) =>
        step && at <= now ? [taskFor(record, step)] : [],
      ),
      waitMs: waits.length > 0 ? Math.min(...waits) : null,
    };
  }

  const judging = oneAtATime((record) => judge(parts, record));
  const judgeBriefly = (record: RequestRecord) =>
    Promise.race([judging.run(record), sleep(LOCAL_JUDGING_MS_MAX, record, { ref: false })]);

  async function advance(hash: string): Promise<Agenda> {
    const unsettled: RequestRecord[] = [];
    for (const found of await ledger.unsettledUnder(hash)) {
      const record =
        atTime(found, Date.now()) === found ? found : await ledger.update(found, (current) => current);
      unsettled.push(
        record.status === 'received' && placement.isHere(record.server) ? await judgeBriefly(record) : record,
      );
    }
    return agendaOf(hash, unsettled.filter(isUnsettled));
  }

  /** Runs a step only if the ledger has it due, so one that is repeated, or scheduled by a stranger, does nothing. */
  const activity = (step: Step, run: (record: RequestRecord) => Promise<unknown>) =>
    guarded(async (requestId) => {
      const context = Context.current();
      const beat = setInterval(
        () => context.heartbeat(),
        (context.info.heartbeatTimeoutMs ?? STEP_MS_MAX) / HEARTBEATS_PER_TIMEOUT,
      );
      try {
        const record = await ledger.loadRecord(requestId);
        if (!record) return { latest: null, unsettled: 0, tasks: [], waitMs: null };
        if (appointmentsOf(record).some((each) => each.step === step && each.at <= Date.now()))
          await run(record);
        return await agendaOf(record.hash, await ledger.unsettledUnder(record.hash));
      } finally {
        clearInterval(beat);
      }
    });

  /** A failure's text could quote a payload, so Temporal gets only its code. */
  function guarded(run: (id: string) => Promise<Agenda>) {
    return (id: string) =>
      run(id).catch((error: unknown) => {
        logger.error({ id, cause: messageOf(error) }, 'a step failed, and will be tried again');
        const code = error instanceof Fault ? error.code : 'ledger';
        throw ApplicationFailure.create({ message: "See the gateway's log", type: code });
      });
  }

  const execute = makeExecute(parts);
  const activities = {
    advance: guarded(advance),
    judge: activity('judge', judging.run),
    execute: activity('execute', execute.run),
    confirm: activity('confirm', (record) => confirm(parts, record)),
    purge: activity('purge', (record) => purge(parts, record)),
    notify: activity('notify', (record) => notify(parts, record)),
  };
  return { activities, idle: execute.idle };
}
