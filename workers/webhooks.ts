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

  const gathering = new Set<string>();
  async function wakeSoon(receiver: string): Promise<void> {
    if (gathering.has(receiver)) return;
    gathering.add(receiver);
    await sleep(GATHER_MS, undefined, { ref: false });
    if (gathering.delete(receiver)) await signal(receiver);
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
