import { afterEach, expect, jest, test } from '@jest/globals';
import { createFeed } from '../../src/ledger/database/feed.js';
import { hold } from '../../src/service/hold.js';

afterEach(() => void jest.useRealTimers());

test('a write that ends just as the wait runs out is not reported before the look at what it left', async () => {
  jest.useFakeTimers();
  const feed = createFeed();
  let record = { id: 'r1', status: 'executing' };
  function change(fields) {
    record = { ...record, ...fields };
    feed.changes.emit({ id: record.id, status: record.status, record });
  }
  const parts = {
    ledger: { feed, loadRecord: async () => record },
    rules: () => ({ config: { approvals: { hold: 0 }, servers: [] } }),
    waking: () => undefined,
    closing: new AbortController().signal,
  };
  const held = hold(parts, record, { waitMs: 5000, isAgent: true, mayWait: () => true });

  await jest.advanceTimersByTimeAsync(4990);
  change({ status: 'succeeded', lookingUntil: Date.now() + 10_000 });
  await jest.advanceTimersByTimeAsync(500);
  change({ lookingUntil: undefined });
  expect(await held).toEqual({ id: 'r1', status: 'succeeded' });
});
