import {
  ActivityFailure,
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  sleep,
  TimeoutFailure,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type Activities,
  type Agenda,
  LEDGER_CHANGED,
  type ChangeSignal,
  type RunOptions,
  SEARCH_ATTRIBUTES,
  type Task,
} from '../src/core/steps.js';

const ledgerChanged = defineSignal<[ChangeSignal]>(LEDGER_CHANGED);

/** A run looks at the ledger this often even if nothing tells it to. */
const RECHECK_MS = 24 * 3_600_000;
const FAILURE_PAUSE_MS = 1000;
const HISTORY_EVENTS_MAX = 2000;

const { advance } = proxyLocalActivities<Activities>({
  startToCloseTimeout: '1m',
  // Safe to repeat, so it deliberately waits out an outage of the ledger.
  retry: { initialInterval: '250ms', maximumInterval: '5s', maximumAttempts: Infinity },
  localRetryThreshold: '1s',
  summary: 'Judge and send',
});

function perform({ step, requestId, timeoutMs, heartbeatMs, queue }: Task): Promise<Agenda> {
  const steps = proxyActivities<Activities>({
    startToCloseTimeout: timeoutMs,
    heartbeatTimeout: heartbeatMs,
    // If that node has died, the next agenda names its successor.
    ...(queue && { taskQueue: queue, scheduleToStartTimeout: heartbeatMs }),
    // The loop below asks the ledger what is still to do. Only the claim makes a second `execute` safe.
    retry: { maximumAttempts: 1 },
    summary: `${step} request ${requestId}`,
  });
  return steps[step](requestId);
}

/** Drives every unsettled request under one action hash, which is the workflow id. It only orders and waits. */
export async function action(options: RunOptions): Promise<Agenda['latest']> {
  const running = new Set<string>();
  const inbox: { signalled: boolean; finished: (Agenda | undefined)[] } = { signalled: false, finished: [] };
  const silent: string[] = [];
  let shown = options.status;
  setHandler(ledgerChanged, () => {
    inbox.signalled = true;
  });

  function show({ latest }: Agenda): void {
    // `approved` lasts a moment for an allowed call, and each label costs Temporal a write.
    if (
      !options.searchable ||
      !latest ||
      latest.status === shown ||
      (latest.status === 'approved' && shown === 'received')
    )
      return;
    shown = latest.status;
    upsertSearchAttributes([{ key: { name: SEARCH_ATTRIBUTES.status, type: 'KEYWORD' }, value: shown }]);
  }

  async function run(task: Task, key: string): Promise<void> {
    running.add(key);
    const agenda = await perform(task).catch(async (error: unknown) => {
      if (task.queue && error instanceof ActivityFailure && error.cause instanceof TimeoutFailure)
        silent.push(task.queue);
      if (!isCancellation(error)) await sleep(FAILURE_PAUSE_MS).catch(() => undefined);
      return undefined;
    });
    running.delete(key);
    inbox.finished.push(agenda);
  }

  for (let agenda: Agenda | undefined; ;) {
    // Cleared before the read, so that whatever lands during it is kept.
    inbox.signalled = false;
    inbox.finished = [];
    const { workflowId } = workflowInfo();
    agenda ??= await (silent.length > 0 ? advance(workflowId, silent.splice(0)) : advance(workflowId));
    show(agenda);

    const quiet = () => !inbox.signalled && inbox.finished.length === 0;
    if (running.size === 0 && agenda.unsettled === 0 && quiet()) return agenda.latest;
    if (running.size === 0 && workflowInfo().historyLength > HISTORY_EVENTS_MAX)
      return continueAsNew<typeof action>({ ...options, status: shown });

    const alone: boolean = running.size === 0 && quiet() && agenda.tasks.length === 1;
    for (const task of agenda.tasks) {
      const key = `${task.step} ${task.requestId}`;
      if (!running.has(key)) void run(task, key);
    }
    const waitMs = agenda.waitMs ?? (running.size > 0 ? undefined : RECHECK_MS);
    await (waitMs === undefined
      ? condition(() => !quiet())
      : condition(() => !quiet(), Math.min(waitMs, RECHECK_MS)));
    // A step that ran alone and undisturbed has already read what comes next.
    agenda = alone && !inbox.signalled ? inbox.finished[0] : undefined;
  }
}
