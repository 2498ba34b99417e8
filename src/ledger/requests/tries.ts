import type { RequestRecord } from '../../core/record.js';
import { dueStepsOf } from '../../core/schedule.js';
import type { Step } from '../../core/steps.js';
import { TRIES_MAX, triesAt, withoutStep, withTries } from '../../core/tries.js';
import type { Store } from '../database/store.js';
import { changeInRun, type RequestRef, save } from './save.js';

export interface Try {
  is: 'begun' | 'needless' | 'given up';
  record: RequestRecord;
}

/** Counts a try at a step before it is made, since a process that dies in it can record nothing. */
export const beginTry = (store: Store, seen: RequestRecord, step: Step) =>
  changeInRun(store, seen, async (tx, record): Promise<Try> => {
    if (record.status !== seen.status || !dueStepsOf(record).some((due) => due.step === step))
      return { is: 'needless', record };
    const tries = triesAt(record, step);
    return tries < TRIES_MAX
      ? { is: 'begun', record: await save(tx, record, withTries(record, step, tries + 1)) }
      : {
          is: 'given up',
          record: await save(tx, record, withoutStep(record, step, tx.now), { unread: true }),
        };
  });

/** The process has outlived the step, whatever came of it. */
export const endTry = (store: Store, ref: RequestRef, step: Step) =>
  changeInRun(store, ref, (tx, record) => save(tx, record, withTries(record, step, 0)));
