import { fileURLToPath } from 'node:url';
import { Worker, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Config } from '../src/config/schema.js';
import { messageOf } from '../src/core/result.js';
import type { Activities } from '../src/core/steps.js';
import type { Temporal } from './temporal/connect.js';
import { endingContexts } from './temporal/contexts.js';
import { UntimedWorker } from './temporal/untimed-worker.js';

const WORKFLOW_BUNDLE = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));

// Slots are held while an upstream is slow, though only so many for each server: see `src/engine/watching.ts`.
const ACTIVITY_SLOTS = 2000;
const CACHED_RUNS = 600;
// A workflow task's timeout runs from when it is taken. A backlog must wait in Temporal's queue: taken all at
// once, every task would time out before any had finished.
const WORKFLOW_TASK_SLOTS = 64;
// Each poll holds a slot. A run starts eagerly only if one of the rest is free, and keeps it until it has closed.
const WORKFLOW_TASK_POLLS = 16;

export interface RunningWorker {
  healthy(): boolean;
  /** Resolves with the cause if the worker stops by itself. */
  crashed: Promise<string>;
  /** Takes no new work. Its own queue is served until `sending` ends, or another node would give those calls up. */
  close(sending: Promise<unknown>): Promise<void>;
}

export async function startWorker(parts: {
  temporal: Temporal;
  config: Config;
  activities: Activities;
  ownQueue?: string;
  logger: Logger;
}): Promise<RunningWorker> {
  const { temporal, config, activities, ownQueue, logger } = parts;
  const common = {
    connection: temporal.connection,
    namespace: config.temporal.namespace,
    activities,
    interceptors: {
      activity: [
        () => ({
          inbound: { execute: (input, next) => endingContexts(temporal.connection, () => next(input)) },
        }),
      ],
    },
    maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS,
    maxConcurrentActivityTaskPolls: 4,
  } satisfies Partial<WorkerOptions>;

  const workers = [
    await UntimedWorker.create({
      ...common,
      taskQueue: config.temporal.task_queue,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      maxConcurrentLocalActivityExecutions: CACHED_RUNS,
      maxConcurrentWorkflowTaskExecutions: WORKFLOW_TASK_SLOTS,
      maxCachedWorkflows: CACHED_RUNS,
      maxConcurrentWorkflowTaskPolls: WORKFLOW_TASK_POLLS,
      nonStickyToStickyPollRatio: 0.25,
      // How long a run waits for the worker that had it cached, which after a crash is gone.
      stickyQueueScheduleToStartTimeout: '3s',
    }),
    ...(ownQueue === undefined ? [] : [await Worker.create({ ...common, taskQueue: ownQueue })]),
  ];
  const running = workers.map((worker) => worker.run());

  return {
    healthy: () => workers.every((worker) => worker.getState() === 'RUNNING'),
    crashed: new Promise((resolve) => {
      for (const run of running) run.catch((error: unknown) => resolve(messageOf(error)));
    }),
    async close(sending) {
      for (const worker of workers) {
        if (worker.options.taskQueue === ownQueue) await sending;
        if (worker.getState() === 'RUNNING') worker.shutdown();
      }
      await Promise.allSettled(running);
      logger.debug('the worker has stopped');
    },
  };
}
