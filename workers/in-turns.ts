import type { RequestRecord } from '../src/core/record.js';
import { keepTurnFor, needsNoWork } from '../src/engine/turn.js';
import type { Ledger } from '../src/ledger/ledger.js';
import type { Release } from '../src/load/places.js';
import type { Turns } from '../src/load/turns.js';
import type { Runs } from './runs.js';

const QUEUED = Symbol('queued');

const isToBeSent = (record: RequestRecord): boolean =>
  (record.status === 'received' || record.status === 'approved') && !needsNoWork(record);

/**
 * The same runs, woken in turns. The end of a pause, or a restart, can make thousands of one agent's requests due at
 * once. They wait here, and not in Temporal's queue, where every other agent's call would stand behind them.
 */
export function inTurns(
  runs: Runs,
  parts: { ledger: Pick<Ledger, 'feed' | 'loadRecord'>; turns: Turns; closing: AbortSignal },
): Runs {
  const { ledger, turns, closing } = parts;
  const queued = new Set<string>();

  async function wake(record: RequestRecord, endTurn: Release | undefined): Promise<boolean> {
    if (!endTurn) return false;
    keepTurnFor(ledger.feed, record, endTurn);
    const reached = await runs.signal(record);
    if (!reached) endTurn();
    return reached;
  }

  async function wakeLater(record: RequestRecord, turn: Promise<Release | undefined>): Promise<void> {
    queued.add(record.id);
    const endTurn = await turn;
    queued.delete(record.id);
    const latest = endTurn && (await ledger.loadRecord(record.id).catch(() => undefined));
    await wake(latest ?? record, endTurn);
  }

  return {
    ...runs,
    async signal(record) {
      if (!isToBeSent(record) || closing.aborted) return runs.signal(record);
      if (queued.has(record.id)) return true;
      // A lane of its own, so that the agent's new calls do not wait for its old ones.
      const turn = turns.take({ agent: record.agent, server: `${record.server}\nwoken` }, [closing]);
      const atOnce = await Promise.race([turn, Promise.resolve(QUEUED)]);
      if (atOnce !== QUEUED) return wake(record, atOnce);
      void wakeLater(record, turn);
      return true;
    },
  };
}
