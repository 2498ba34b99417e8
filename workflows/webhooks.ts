import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { LEDGER_CHANGED, type WebhookActivities } from '../src/core/steps.js';

const HISTORY_EVENTS_MAX = 1000;

/** Empties one receiver's outbox, and closes when nothing is left. */
export async function webhooks(receiver: string, heartbeatMs: number): Promise<void> {
  const { deliver } = proxyActivities<WebhookActivities>({
    startToCloseTimeout: '2m',
    heartbeatTimeout: heartbeatMs,
    retry: { initialInterval: '1s', maximumInterval: '30s' },
  });
  const inbox = { signalled: false };
  const signalled = () => inbox.signalled;
  setHandler(defineSignal(LEDGER_CHANGED), () => {
    inbox.signalled = true;
  });
  while (workflowInfo().historyLength < HISTORY_EVENTS_MAX) {
    inbox.signalled = false;
    const waitMs = await deliver(receiver);
    if (waitMs !== null) await condition(signalled, Math.max(1, waitMs));
    else if (!signalled()) return;
  }
  await continueAsNew<typeof webhooks>(receiver, heartbeatMs);
}
