import { setImmediate as nextTurn } from 'node:timers/promises';
import { createSummary } from '../core/replay.js';
import type { Parts } from '../engine/parts.js';
import { createReplay } from '../engine/replay.js';
import type { Gate } from './gate.js';
import { may } from './rights.js';

/** This runs beside live calls. The command line has no such bound. */
const REQUESTS_MAX = 2000;

export const createObservedReport =
  ({ ledger, rules }: Pick<Parts, 'ledger' | 'rules'>): Gate['observed'] =>
  async (who, server) => {
    const { config, rulebook } = rules();
    const replay = createReplay(ledger, rulebook, { enforcing: true });
    const summary = createSummary();
    let read = 0;
    for await (const stored of ledger.pastRequests({ server })) {
      if (stored.record.observed && may(config, who, 'see', stored.record)) summary.add(await replay(stored));
      if (++read === REQUESTS_MAX) break;
      await nextTurn();
    }
    return summary.result();
  };
