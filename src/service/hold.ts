import type { Parts } from '../engine/parts.js';
import { LOOK_GRACE_MS } from '../core/duplicates.js';
import { isUnclaimed } from '../core/lifecycle.js';
import type { RequestRecord } from '../core/record.js';
import { isOpen } from '../core/request.js';
import { messageOf } from '../core/result.js';
import { askInDialog, canElicit } from './dialog.js';
import type { WaitOptions } from './gate.js';

/** A safety net under the change feed, which also shows progress to the client. */
const REREAD_MS = 2000;
/** How long a step that should take a moment may stall before the caller hears "waiting". */
const STALL_MS = 10_000;
const CALL_MARGIN_MS = 60_000;
/** Progress must only grow, and the upstream's own may follow ours. */
const PROGRESS_STEP = 1e-6;

export interface Holding extends WaitOptions {
  /** The caller is the request's own agent, and so may be offered its dialog or its token. */
  isAgent: boolean;
  /** Asked while the request waits for a person or behind a pause. False if there is no room to hold its caller. */
  mayWait: () => boolean;
}

export const offersToken = (record: RequestRecord): boolean =>
  record.status === 'pending' &&
  record.verdict.rule.channels.includes('token') &&
  !record.votes.some(({ channel }) => channel === 'token' || channel === 'elicitation');

/**
 * Nothing is left to wait for: it has ended, or it is the caller's to run. An ended write also waits for the look at
 * what it left, without which the agent's own next write would be stale.
 */
const isOver = ({ status, executor, lookingUntil = 0 }: RequestRecord): boolean =>
  isOpen(status) ? status === 'approved' && executor === 'client' : lookingUntil <= Date.now();

const onlyWaits = ({ status, heldUntil }: RequestRecord): boolean =>
  status === 'pending' || heldUntil !== undefined;

/** Waits until a request has ended or the caller's wait is over, and returns it as it then stands. */
export async function hold(
  parts: Pick<Parts, 'ledger' | 'rules' | 'links' | 'waking' | 'closing' | 'logger'>,
  admitted: RequestRecord,
  holding: Holding,
): Promise<RequestRecord> {
  if (isOver(admitted)) return admitted;
  const { ledger, logger, closing } = parts;
  const { waitMs, caller, isAgent } = holding;
  const gone = holding.gone ?? caller?.gone;
  const started = Date.now();
  const state = {
    record: admitted,
    since: started,
    reread: true,
    stalled: false,
    wake: (): void => undefined,
  };
  let dialog: AbortController | undefined;
  let notices = 0;

  function see(record: RequestRecord): void {
    if (record.status !== state.record.status) state.since = Date.now();
    state.record = record;
  }

  function deadline(): number {
    const { record } = state;
    const { approvals, servers } = parts.rules().config;
    const holdEnds = started + (record.verdict?.rule.holdMs ?? approvals.hold);
    if (record.lookingUntil !== undefined)
      return Math.min(
        record.lookingUntil,
        Math.max(started + (waitMs ?? Infinity), state.since + LOOK_GRACE_MS),
      );
    if (closing.aborted && (record.status !== 'executing' || record.executor === 'client')) return 0;
    if (isAgent && offersToken(record) && !dialog) return 0;
    if (waitMs !== undefined) return started + waitMs;
    if (record.status === 'executing') {
      return (
        state.since + (servers.find(({ name }) => name === record.server)?.timeout ?? 0) + CALL_MARGIN_MS
      );
    }
    const onItsWay = !onlyWaits(record) && !state.stalled;
    return onItsWay ? Math.max(holdEnds, state.since + STALL_MS) : holdEnds;
  }

  function whilePending(record: RequestRecord): void {
    caller?.notify('notifications/progress', {
      progress: ++notices * PROGRESS_STEP,
      message: `Waiting for approval of request ${record.id}`,
    });
    if (dialog || !isAgent || !canElicit(caller) || !record.verdict?.rule.channels.includes('elicitation'))
      return;
    dialog = new AbortController();
    askInDialog(parts, caller, record, dialog.signal).catch((error: unknown) => {
      logger.debug({ request: record.id, cause: messageOf(error) }, 'the approval dialog gave no answer');
    });
  }

  const wake = () => state.wake();
  const unwatch = ledger.feed.watch(admitted.id, ({ record }) => {
    if (record) see(record);
    else state.reread = true;
    wake();
  });
  void parts.waking(admitted.id)?.then((reached) => {
    state.stalled = !reached;
    if (!reached) wake();
  });
  const signals = gone ? [gone, closing] : [closing];
  for (const signal of signals) signal.addEventListener('abort', wake);

  try {
    for (;;) {
      if (state.reread) {
        state.reread = false;
        const before = state.record;
        // The ledger may be back before the wait is over.
        const found = await ledger.loadRecord(admitted.id).catch(() => undefined);
        if (found && state.record === before) see(found);
        else if (found) state.reread = true;
      }
      const { record } = state;
      if (isOver(record) || gone?.aborted) return record;
      if (onlyWaits(record) && !holding.mayWait()) return record;
      if (record.status === 'pending') whilePending(record);
      else dialog?.abort();
      const leftMs = Math.min(deadline(), isUnclaimed(record) ? record.expiresAt : Infinity) - Date.now();
      if (leftMs <= 0) return record;
      if (state.reread) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(
          () => {
            state.reread = true;
            resolve();
          },
          Math.min(leftMs, REREAD_MS),
        );
        state.wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  } finally {
    unwatch();
    dialog?.abort();
    for (const signal of signals) signal.removeEventListener('abort', wake);
  }
}
