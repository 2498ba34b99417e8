import { escalatesAt } from './lifecycle.js';
import type { RequestRecord } from './record.js';
import type { Step } from './steps.js';

/** Something to do at a time. With no step, the passing of that time is itself the change. */
export interface DueStep {
  at: number;
  step?: Step;
}

function dueWhileOpen(record: RequestRecord): DueStep[] {
  const expiry = { at: record.expiresAt };
  switch (record.status) {
    case 'received':
      return [{ at: record.createdAt, step: 'judge' }];
    case 'pending':
      return [{ at: Math.min(expiry.at, escalatesAt(record) ?? Infinity) }];
    case 'approved':
      if (record.executor === 'client') return [expiry];
      return record.heldUntil
        ? [{ at: record.heldUntil, step: 'execute' }, expiry]
        : [{ at: record.createdAt, step: 'execute' }];
    case 'executing':
      // For a caller's claim, the step only gives up on the report.
      return [{ at: record.executor === 'client' ? record.claim.sendBy : record.createdAt, step: 'execute' }];
    default:
      return [];
  }
}

export function dueStepsOf(record: RequestRecord): DueStep[] {
  const later = (at: number | null | undefined, step: Step) => (typeof at === 'number' ? [{ at, step }] : []);
  return [
    ...dueWhileOpen(record),
    ...later(record.probe?.dueAt, 'confirm'),
    ...later(record.reversal?.purgeAt, 'purge'),
    ...later(record.notice?.dueAt, 'notify'),
  ];
}

export const isDue = (record: RequestRecord, step: Step, now: number): boolean =>
  dueStepsOf(record).some((each) => each.step === step && each.at <= now);

export function dueAt(record: RequestRecord): number | null {
  const times = dueStepsOf(record).map(({ at }) => at);
  return times.length > 0 ? Math.min(...times) : null;
}

export const isUnsettled = (record: RequestRecord): boolean =>
  record.status === 'ambiguous' || dueAt(record) !== null;

/** Whether a run that has not seen this change would miss work, wait for nothing, or show a wrong status. */
export function concernsRun(before: RequestRecord | undefined, after: RequestRecord): boolean {
  // A direct read gets a run only if the sweep finds it overdue.
  if (after.direct) return false;
  if (!before) return isUnsettled(after);
  const agenda = (record: RequestRecord) => JSON.stringify([record.status, dueStepsOf(record)]);
  return agenda(before) !== agenda(after);
}

/** Changes whenever the Slack card would read differently. */
export const cardState = ({ status, executed, votes, asked }: RequestRecord): string =>
  status === 'approved' || status === 'executing'
    ? 'approved'
    : [status, executed, votes.length, asked?.escalated].join('/');

export const backOff = (firstMs: number, tries: number, longestMs: number): number =>
  Math.min(firstMs * 2 ** Math.min(tries, 30), longestMs);
