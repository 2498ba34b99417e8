import type { Delivery } from '../../core/notifier.js';
import { backOff } from '../../core/schedule.js';
import { note } from '../history/journal.js';
import { changeInRun, type RequestRef, save } from './save.js';
import type { Store } from '../database/store.js';

const RETRY_MS_FIRST = 1000;
const RETRY_MS_MAX = 300_000;
const FAILURES_MAX = 20;

/** Notes how showing the card in state `shown` went. Saving books another update if the request has moved on since. */
export const recordDelivery = (store: Store, ref: RequestRef, shown: string, delivery: Delivery) =>
  changeInRun(store, ref, async (tx, record) => {
    const { notice } = record;
    if (!notice) return record;
    if (delivery.ok) {
      return save(tx, record, {
        ...record,
        notice: { card: delivery.card, shown, dueAt: null, failures: 0, problem: null },
      });
    }
    const { problem, retryAfterMs = 0 } = delivery;
    if (problem !== notice.problem) await note(tx, record.id, 'notice.failed', { problem });
    const retry =
      notice.failures < FAILURES_MAX
        ? {
            dueAt: tx.now + Math.max(retryAfterMs, backOff(RETRY_MS_FIRST, notice.failures, RETRY_MS_MAX)),
            failures: notice.failures + 1,
          }
        : { dueAt: null, failures: 0, shown };
    return save(tx, record, { ...record, notice: { ...notice, problem, ...retry } });
  });
