import { Worker } from '@temporalio/worker';

type CreatorArguments = Parameters<(typeof Worker)['createWorkflowCreator']>;

/**
 * A worker that does not time its workflow code. Node starts and joins a thread for each timed call into the sandbox,
 * which a run does many times. No loop of our workflows goes round without waiting for Temporal.
 */
export class UntimedWorker extends Worker {
  protected static override createWorkflowCreator(...[bundle, options, logger]: CreatorArguments) {
    // The SDK passes this to `vm` as its `timeout`, and has no option that leaves it out.
    const isolateExecutionTimeoutMs = undefined as never;
    return super.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs }, logger);
  }
}
