import { payloadBytes, type RequestRecord } from '../core/record.js';
import { Fault } from '../core/result.js';
import { isLarge, LARGE_BYTES } from '../core/size.js';
import type { Step } from '../core/steps.js';
import { triesAt } from '../core/tries.js';
import type { Release } from '../load/places.js';
import { createWorkRoom } from '../load/work-room.js';
import type { Parts } from './parts.js';

/** A step that has lasted this long is waiting for its upstream, and the next suspect need not. */
const ALONE_MS_MAX = 5000;
/** A smaller request is not worth two more commits until the process has stopped with it open. */
const COUNTED_BYTES = 1_048_576;

/** Runs a step on a stored request. Gives the request as it stands if the step is not to be run after all. */
export type WithinMemory = <T>(
  step: Step,
  record: RequestRecord,
  work: (record: RequestRecord) => Promise<T>,
) => Promise<T | RequestRecord>;

/**
 * Keeps the work on stored requests under `limits.bytes_in_flight`, whoever has woken them, and gives up on one that
 * takes the process down each time. A small request that this process admitted costs nothing here.
 */
export function createWithinMemory(
  parts: Pick<Parts, 'ledger' | 'rules' | 'closing' | 'logger'>,
): WithinMemory {
  const { ledger, closing, logger } = parts;
  const limits = () => parts.rules().config.limits;
  const room = createWorkRoom(() => limits().bytes_in_flight);
  const startedAt = Date.now();
  let lastSuspect = Promise.resolve();
  /** Tries that this process outlived, but that a failing ledger may still count as unfinished. */
  const unended = new Set<string>();

  /** Requests that were under way at a crash go one by one, so that only the one which caused it is blamed again. */
  function alone(): Promise<Release> {
    return new Promise((begin) => {
      lastSuspect = lastSuspect.then(
        () =>
          new Promise((end) => {
            setTimeout(end, ALONE_MS_MAX).unref();
            begin(end);
          }),
      );
    });
  }

  return async (step, record, work) => {
    const bytes = record.bytes === undefined ? limits().request_bytes : payloadBytes(record);
    const counted = bytes > COUNTED_BYTES || record.createdAt < startedAt || triesAt(record, step) > 0;
    if (bytes <= LARGE_BYTES && !counted) return work(record);

    const leaveRoom = bytes > LARGE_BYTES ? await room.take(record, bytes) : undefined;
    const endAlone = triesAt(record, step) > 0 ? await alone() : undefined;
    try {
      if (closing.aborted)
        throw new Fault('gateway', 'This node is stopping, so it leaves the call to another.');
      if (!counted) return await work(record);
      const key = `${step} ${record.id}`;
      const endTry = () => ledger.endTry(record, step).then(() => unended.delete(key));
      if (unended.has(key)) await endTry();
      const attempt = await ledger.beginTry(record, step).catch((error: unknown) => {
        unended.add(key);
        throw error;
      });
      if (attempt.is === 'given up')
        logger.error(
          { request: record.id, step },
          'gave up on a request that the process stops on each time',
        );
      if (attempt.is !== 'begun') return attempt.record;
      try {
        if (record.bytes === undefined && !isLarge(await ledger.loadPayload(record.id))) leaveRoom?.();
        return await work(attempt.record);
      } finally {
        await endTry().catch(() => unended.add(key));
      }
    } finally {
      endAlone?.();
      leaveRoom?.();
    }
  };
}
