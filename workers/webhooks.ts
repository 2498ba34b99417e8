import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../src/config/schema.js';
import { messageOf } from '../src/core/result.js';
import { LEDGER_CHANGED, WEBHOOKS_WORKFLOW_TYPE } from '../src/core/steps.js';
import type { Ledger } from '../src/ledger/ledger.js';
import { type Closer, repeatedly } from './repeat.js';
import type { Temporal } from './temporal/connect.js';

/** One signal serves all the events of this long. */
const GATHER_MS = 200;
/** A signal costs Temporal about as much as a write, so the more events the last one served, the longer the next waits. */
const GATHER_MS_MAX = 2000;

/** Wakes a receiver's run when a commit leaves it an event, and again for any event that is overdue. */
export function wakeWebhooks(parts: {
  ledger: Ledger;
  temporal: Temporal;
  config: () => Config;
  logger: Logger;
}): Closer {
  const { ledger, temporal, config, logger } = parts;
  const signal = (receiver: string) =>
    temporal.client.workflow.signalWithStart(WEBHOOKS_WORKFLOW_TYPE, {
      workflowId: `webhooks-${config().temporal.task_queue}-${receiver}`,
      taskQueue: config().temporal.task_queue,
      args: [receiver, config().timing.heartbeat],
      signal: LEDGER_CHANGED,
    });

  /** For each receiver, the number of events that the coming signal will serve. */
  const gathering = new Map<string, number>();
  const lastSignals = new Map<string, { at: number; events: number }>();
  async function wakeSoon(receiver: string): Promise<void> {
    const gathered = gathering.get(receiver) ?? 0;
    gathering.set(receiver, gathered + 1);
    if (gathered > 0) return;
    const last = lastSignals.get(receiver);
    const dueAt = last ? last.at + Math.min(last.events * GATHER_MS, GATHER_MS_MAX) : 0;
    await sleep(Math.max(GATHER_MS, dueAt - performance.now()), undefined, { ref: false });
    const events = gathering.get(receiver);
    if (events === undefined) return;
    gathering.delete(receiver);
    lastSignals.set(receiver, { at: performance.now(), events });
    await signal(receiver);
  }
  const stopListening = ledger.feed.outbox.on((receiver) => {
    wakeSoon(receiver).catch((error: unknown) =>
      logger.warn(
        { cause: messageOf(error) },
        'could not reach Temporal for a webhook; the sweep will try again',
      ),
    );
  });

  const everyMs = () => config().timing.sweep;
  const sweep = repeatedly('the sweep for webhooks', everyMs, logger, async () => {
    for (const receiver of await ledger.receiversDue(Date.now() - everyMs())) await signal(receiver);
  });
  return {
    close() {
      stopListening();
      gathering.clear();
      return sweep.close();
    },
  };
}
