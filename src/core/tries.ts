import { isUnclaimed, stop } from './lifecycle.js';
import type { RequestRecord } from './record.js';
import { cardState } from './schedule.js';
import type { Step } from './steps.js';

/** A step that was begun this often and never finished is taken to be what ends the process. */
export const TRIES_MAX = 3;

const CAUSE = `the gateway stopped ${TRIES_MAX} times while it worked on this request, which may need more memory than it has`;

export const triesAt = (record: RequestRecord, step: Step): number => record.tries?.[step] ?? 0;

export function withTries(record: RequestRecord, step: Step, count: number): RequestRecord {
  const others = Object.entries(record.tries ?? {}).filter(([name]) => name !== step);
  const all = count > 0 ? [...others, [step, count] as const] : others;
  return { ...record, tries: all.length > 0 ? Object.fromEntries(all) : undefined };
}

/** The request with that step no longer due. One that has not been sent fails; an outcome never changes. */
export function withoutStep(tried: RequestRecord, step: Step, now: number): RequestRecord {
  const record = withTries(tried, step, 0);
  if (step === 'notify' && record.notice) {
    const problem = `The card was given up, since ${CAUSE}`;
    return { ...record, notice: { ...record.notice, shown: cardState(record), dueAt: null, problem } };
  }
  if (step === 'confirm' && record.probe) return { ...record, probe: { ...record.probe, dueAt: null } };
  if (step === 'purge' && record.reversal)
    return { ...record, reversal: { ...record.reversal, purgeAt: null } };
  return isUnclaimed(record) ? stop(record, 'failed', `It was given up, since ${CAUSE}`, now) : record;
}
