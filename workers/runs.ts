import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import type { Logger } from 'pino';
import type { RequestRecord } from '../src/core/record.js';
import { messageOf } from '../src/core/result.js';
import {
  LEDGER_CHANGED,
  type ChangeSignal,
  type RunOptions,
  SEARCH_ATTRIBUTES,
  WORKFLOW_TYPE,
} from '../src/core/steps.js';
import type { Temporal } from './temporal/connect.js';

const LABEL_CHARS_MAX = 128;

/** A tool's name is an agent's text, and the Temporal UI reads summaries as Markdown. */
const label = (text: string): string => text.replace(/[^\p{L}\p{N}_.@/-]/gu, '?').slice(0, LABEL_CHARS_MAX);

/** Each gives false if Temporal did not take it. The sweep then tries again. */
export interface Runs {
  /** Starts the run for a new request, or signals the open one. */
  start(record: RequestRecord): Promise<boolean>;
  /**
   * The same, for a request whose commit follows before any more input is read. Only this process is sure to see that
   * commit, so it does nothing unless the last run went straight to this process's worker.
   */
  startEarly?(record: RequestRecord): Promise<boolean> | undefined;
  /** Like `start`, where a run is probably open. */
  signal(record: RequestRecord): Promise<boolean>;
  /** Starts a run only if none is open. */
  ensure(record: RequestRecord): Promise<boolean>;
}

type Then = (record: RequestRecord) => unknown;

export function createRuns({
  temporal,
  taskQueue,
  logger,
}: {
  temporal: Temporal;
  taskQueue: string;
  logger: Logger;
}): Runs {
  const { workflow } = temporal.client;
  const searchable = temporal.searchAttributes;
  let lastWasEager = false;

  function optionsFor(record: RequestRecord) {
    const labels = {
      server: label(record.server),
      tool: label(record.tool),
      agent: label(record.agent),
      status: record.status,
    };
    const attributes = Object.entries(SEARCH_ATTRIBUTES).map(([field, name]) => ({
      key: { name, type: 'KEYWORD' as const },
      value: labels[field as keyof typeof labels],
    }));
    return {
      workflowId: record.hash,
      taskQueue,
      args: [{ searchable, status: record.status } satisfies RunOptions],
      staticSummary: `\`${labels.tool}\` on \`${labels.server}\` for \`${labels.agent}\``,
      typedSearchAttributes: searchable ? attributes : undefined,
    };
  }

  const signal = (record: RequestRecord) =>
    workflow.signalWithStart(WORKFLOW_TYPE, {
      ...optionsFor(record),
      signal: LEDGER_CHANGED,
      signalArgs: [{ requestId: record.id } satisfies ChangeSignal],
    });

  // Attaching to an open run is not enough: it may be closing. Temporal never closes a run over an unseen signal.
  const start = (record: RequestRecord, ifOpen: Then, ifQueued?: Then) =>
    workflow
      .start(WORKFLOW_TYPE, {
        ...optionsFor(record),
        workflowIdConflictPolicy: 'FAIL',
        requestEagerStart: true,
      })
      .then(
        ({ eagerlyStarted }) => {
          lastWasEager = eagerlyStarted;
          return eagerlyStarted ? undefined : ifQueued?.(record);
        },
        (error: unknown) => {
          if (error instanceof WorkflowExecutionAlreadyStartedError) return ifOpen(record);
          throw error;
        },
      );

  const reporting = (wake: (record: RequestRecord) => Promise<unknown>) => (record: RequestRecord) =>
    wake(record).then(
      () => true,
      (error: unknown) => {
        logger.warn(
          { request: record.id, cause: messageOf(error) },
          'could not reach Temporal; the sweep will try again',
        );
        return false;
      },
    );

  // A worker in another process may have looked before the commit, and found nothing.
  const startEarly = reporting((record) => start(record, signal, signal));

  return {
    startEarly: (record) => (lastWasEager ? startEarly(record) : undefined),
    start: reporting((record) => start(record, signal)),
    signal: reporting(signal),
    ensure: reporting((record) => start(record, () => undefined)),
  };
}
