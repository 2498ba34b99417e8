import type { Logger } from 'pino';
import type { Config } from '../src/config/schema.js';
import { senderOf } from '../src/core/record.js';
import { backOff, dueAt } from '../src/core/schedule.js';
import { isPostgres, type Ledger } from '../src/ledger/ledger.js';
import { type Closer, repeatedly } from './repeat.js';
import type { Runs } from './runs.js';

const REWAKE_MS_MAX = 60_000;
const ERASE_EVERY_MS_MAX = 600_000;
const HOUR_MS = 3_600_000;

interface SweepParts {
  ledger: Ledger;
  runs: Runs;
  config: () => Config;
  logger: Logger;
  /** Whether this process is working on that request. */
  isUnderWay?: (requestId: string) => boolean;
  ownQueue?: string;
}

interface Watch {
  state: string;
  wakes: number;
  wakeAt: number;
  /** The queue of the node that has claimed it, once that is known. */
  sender?: string;
}

/**
 * The ledger and Temporal are two writes, and a run can be terminated or lost. Whatever the ledger has due at
 * the start, or due and unchanged for a whole sweep, gets its run signalled, or started anew, unless a running node
 * is working on it.
 */
export function startSweep({ ledger, runs, config, logger, isUnderWay, ownQueue }: SweepParts): Closer {
  let watched: Map<string, Watch> | undefined;
  let underWay = 0;

  async function wakeStuck(stopping: AbortSignal): Promise<void> {
    const { sweep } = config().timing;
    const due = await ledger.dueRequests(Date.now(), underWay);
    // Each of those has a sweep of its own, which knows whether it is still sending.
    const others = new Set<string | undefined>(
      due.length > 0 && isPostgres(config().ledger) ? await ledger.liveQueues(Date.now()) : [],
    );
    others.delete(ownQueue);
    const earlier = watched;
    const isInHand = (id: string, watch?: Watch) => isUnderWay?.(id) === true || others.has(watch?.sender);
    underWay = due.filter(({ id }) => isInHand(id, earlier?.get(id))).length;
    watched = new Map();
    for (const { id, status, due_at } of due) {
      const state = `${status} ${due_at}`;
      const last = earlier?.get(id);
      const stuck = last?.state === state;
      const watch: Watch = stuck ? last : { state, wakes: 0, wakeAt: 0 };
      watched.set(id, watch);
      // One that has moved since the last look has a run, and waking it would only add to a backlog.
      if ((earlier && !stuck) || Date.now() < watch.wakeAt) continue;
      if (isInHand(id, watch)) continue;
      const record = await ledger.loadRecord(id);
      // In a long pass it may have ended since, and a signal would start a run with nothing to do.
      if (!record || dueAt(record) === null) continue;
      watch.sender = senderOf(record);
      if (isInHand(id, watch)) continue;
      if (stopping.aborted || !(await runs.signal(record))) return;
      // A step may keep failing, so each request is woken less and less often.
      watch.wakeAt = Date.now() + backOff(sweep, watch.wakes++, REWAKE_MS_MAX);
    }
  }

  /** What is not due yet needs no run to be safe, but a person should find one in the Temporal UI. */
  async function restoreRuns(stopping: AbortSignal): Promise<void> {
    for await (const record of ledger.unsettledRequests()) {
      if (stopping.aborted || !(await runs.ensure(record))) return;
    }
  }

  async function erase(stopping: AbortSignal): Promise<void> {
    const keepMs = config().retention?.payloads;
    if (keepMs === undefined) return;
    await ledger.eraseConditions(Date.now() - keepMs);
    for await (const erased of ledger.erasePayloads(Date.now() - keepMs)) {
      if (erased > 0) logger.info({ requests: erased }, 'erased old arguments and results');
      // SQLite answers without ever yielding, and callers are waiting.
      await new Promise(setImmediate);
      if (stopping.aborted) return;
    }
  }

  const eraseEveryMs = () =>
    Math.max(config().timing.sweep, Math.min((config().retention?.payloads ?? 0) / 10, ERASE_EVERY_MS_MAX));
  const chores = [
    repeatedly('the sweep', () => config().timing.sweep, logger, wakeStuck),
    repeatedly('restoring runs', () => 24 * HOUR_MS, logger, restoreRuns),
    repeatedly('retention', eraseEveryMs, logger, erase),
  ];
  return { close: async () => void (await Promise.all(chores.map((chore) => chore.close()))) };
}
