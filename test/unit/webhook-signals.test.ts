import { expect, jest, test } from '@jest/globals';
import { createFeed } from '../../src/ledger/database/feed.js';
import { wakeWebhooks } from '../../workers/webhooks.js';
import { until } from '../support/processes.mjs';

test('a burst of events makes the next signal wait for more of them, and no event goes without one', async () => {
  const feed = createFeed();
  const signalledAt = [];
  const signalWithStart = async () => void signalledAt.push(performance.now());
  const waker = wakeWebhooks({
    ledger: { feed, receiversDue: async () => [] },
    temporal: { client: { workflow: { signalWithStart } } },
    config: () => ({ temporal: {}, timing: { sweep: 60_000 } }),
    logger: { warn: jest.fn() },
  });
  for (let event = 0; event < 4; event++) feed.outbox.emit('receiver');
  await until(() => signalledAt.length === 1, { everyMs: 10 });
  feed.outbox.emit('receiver');
  await until(() => signalledAt.length === 2);
  await waker.close();
  // A timer is never much early, so a slow machine cannot fail this.
  expect(signalledAt[1] - signalledAt[0]).toBeGreaterThan(700);
});
