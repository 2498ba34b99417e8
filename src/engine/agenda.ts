import { type RequestRecord, senderOf } from '../core/record.js';
import { dueStepsOf, isUnsettled } from '../core/schedule.js';
import type { Agenda, Step, Task } from '../core/steps.js';
import type { Parts } from './parts.js';

/** For handshakes and lookups. A dead worker is noticed by its heartbeat, long before this. */
const STEP_MS_MAX = 600_000;
/** The first send and two resends, where those are harmless. */
const SENDS_MAX = 3;

/** What this process knows of its own work. */
interface OwnWork {
  isUnderWay: (record: RequestRecord, step: Step) => boolean;
  /** That step is under way with no activity to wait for it. */
  goesUnwatched: (record: RequestRecord, step: Step) => boolean;
  reroute: (agenda: Agenda) => Agenda;
}

/** Tells a run which activities to start, on which queues, and how long to sleep. */
export function createAgenda(
  parts: Pick<Parts, 'ledger' | 'placement' | 'rules'>,
  { isUnderWay, goesUnwatched, reroute }: OwnWork,
) {
  const { ledger, placement } = parts;

  function queueFor(record: RequestRecord, step: Step): string | undefined {
    if (step === 'notify') return undefined;
    // Work that is under way is joined where it is.
    return (
      senderOf(record) ?? (isUnderWay(record, step) ? placement.ownQueue : placement.queueFor(record.server))
    );
  }

  function taskFor(record: RequestRecord, step: Step): Task {
    const { servers, timing } = parts.rules().config;
    const callMs = Math.max(0, ...servers.map(({ timeout }) => timeout));
    return {
      step,
      requestId: record.id,
      timeoutMs: STEP_MS_MAX + (step === 'execute' || step === 'judge' ? callMs * SENDS_MAX : 0),
      heartbeatMs: timing.heartbeat,
      queue: queueFor(record, step),
    };
  }

  /** `begun` has just been left unwatched. If it has failed already, it must not be tried again with no pause. */
  return async function agendaOf(
    hash: string,
    records: RequestRecord[],
    begun?: Pick<Task, 'requestId' | 'step'>,
  ): Promise<Agenda> {
    const now = Date.now();
    const unsettled = records.filter(isUnsettled);
    const dueSteps = unsettled.flatMap((record) => dueStepsOf(record).map((each) => ({ ...each, record })));
    const waits = dueSteps.filter(({ at, step }) => at > now || !step).map(({ at }) => Math.max(1, at - now));
    const latest = unsettled[0] ?? records[0] ?? (await ledger.latestUnder(hash));
    const tasks: Task[] = [];
    for (const { at, step, record } of dueSteps) {
      if (!step || at > now) continue;
      const isUnwatched =
        goesUnwatched(record, step) || (begun?.requestId === record.id && begun.step === step);
      // Its wake can be lost, and then nothing else would close the run.
      if (isUnwatched) waits.push(STEP_MS_MAX);
      else tasks.push(taskFor(record, step));
    }
    return reroute({
      latest: latest ? { requestId: latest.id, status: latest.status } : null,
      unsettled: unsettled.length,
      tasks,
      waitMs: waits.length > 0 ? Math.min(...waits) : null,
    });
  };
}
