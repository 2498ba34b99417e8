import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import { Fault, messageOf } from '../src/core/result.js';
import type { Activities, Step, WebhookActivities } from '../src/core/steps.js';
import type { Steps } from '../src/engine/steps.js';

const HEARTBEATS_PER_TIMEOUT = 4;

const runId = () => Context.current().info.workflowExecution?.runId;

async function withHeartbeat<T>(run: () => Promise<T>): Promise<T> {
  const context = Context.current();
  const { heartbeatTimeoutMs, startToCloseTimeoutMs } = context.info;
  const everyMs = (heartbeatTimeoutMs ?? startToCloseTimeoutMs) / HEARTBEATS_PER_TIMEOUT;
  const beat = setInterval(() => context.heartbeat(), everyMs);
  return run().finally(() => clearInterval(beat));
}

/** The engine's steps as Temporal activities. */
export function createActivities(
  { advance, perform, deliver }: Steps,
  logger: Logger,
): Activities & WebhookActivities {
  /** A failure's text could quote a payload, so Temporal gets only its code. */
  const guarded =
    <T, Rest extends unknown[]>(run: (id: string, ...rest: Rest) => Promise<T>) =>
    (id: string, ...rest: Rest) =>
      run(id, ...rest).catch((error: unknown) => {
        logger.error({ id, cause: messageOf(error) }, 'a step failed, and will be tried again');
        const code = error instanceof Fault ? error.code : 'ledger';
        throw ApplicationFailure.create({ message: "See the gateway's log", type: code });
      });
  const activity = (step: Step) => guarded((id) => withHeartbeat(() => perform(step, id, runId())));

  return {
    advance: guarded((hash, silent?: string[]) => advance(hash, runId(), silent)),
    judge: activity('judge'),
    execute: activity('execute'),
    confirm: activity('confirm'),
    purge: activity('purge'),
    notify: activity('notify'),
    deliver: guarded((receiver) => withHeartbeat(() => deliver(receiver))),
  };
}
