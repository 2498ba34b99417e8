import pLimit, { type LimitFunction } from 'p-limit';
import type { RequestRecord } from '../core/record.js';
import { Fault } from '../core/result.js';
import { isDue } from '../core/schedule.js';
import { confirm } from './confirm.js';
import { oneAtATime } from './one-at-a-time.js';
import type { JudgingParts, Parts } from './parts.js';
import type { WithinMemory } from './within-memory.js';

/** A server that has lost thousands of replies may hang on their probes too. */
const PROBES_AT_ONCE = 16;

/** Runs the probes of one agent on one server a few at a time. */
export function createProbing(parts: JudgingParts & Pick<Parts, 'closing'>, withinMemory: WithinMemory) {
  const lanes = new Map<string, LimitFunction>();
  const waiting = new Set<string>();

  async function probe(queued: RequestRecord): Promise<RequestRecord> {
    waiting.delete(queued.id);
    if (parts.closing.aborted)
      throw new Fault('gateway', 'This node is stopping, so it leaves the probe to another.');
    // A late reply or a person may have settled it meanwhile.
    const found = { runId: queued.runId, ...((await parts.ledger.loadRecord(queued.id)) ?? queued) };
    if (isDue(found, 'confirm', Date.now()))
      await withinMemory('confirm', found, (record) => confirm(parts, record));
    return found;
  }

  const probing = oneAtATime((record) => {
    const lane = `${record.agent}\n${record.server}`;
    const inLine = lanes.get(lane) ?? pLimit(PROBES_AT_ONCE);
    lanes.set(lane, inLine);
    if (inLine.activeCount + inLine.pendingCount >= PROBES_AT_ONCE) waiting.add(record.id);
    return inLine(probe, record);
  });
  return { ...probing, isQueued: (requestId: string) => waiting.has(requestId) };
}
