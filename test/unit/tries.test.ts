import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { TRIES_MAX } from '../../src/core/tries.js';
import { createWithinMemory } from '../../src/engine/within-memory.js';
import { startLedgers } from '../support/ledger-rig.js';

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

const down = () => Promise.reject(new Error('The ledger is down'));

test.each([
  [
    'loses the answer to a commit',
    (ledger) => ({ beginTry: (...all) => ledger.beginTry(...all).then(down) }),
  ],
  ['fails during the step', () => ({ endTry: down })],
])('a ledger that %s does not make a request look like the cause of a crash', async (_, faultsOf) => {
  const rig = await ledgers.fresh();
  const { id } = (await rig.submit({ n: 1 })).record;
  const ledger = { ...rig.ledger };
  const withinMemory = createWithinMemory({
    ledger,
    rules: () => ({ config: { limits: { bytes_in_flight: 2 ** 27 } } }),
    closing: new AbortController().signal,
    logger: pino({ level: 'silent' }),
  });
  const judge = async (work) =>
    withinMemory('judge', { ...(await rig.ledger.loadRecord(id)), bytes: 2 ** 21 }, work);

  for (let n = 0; n < TRIES_MAX; n++) {
    const faults = faultsOf(rig.ledger);
    Object.assign(ledger, rig.ledger, faults.beginTry && faults);
    await expect(judge(() => (Object.assign(ledger, faults), down()))).rejects.toThrow('is down');
  }
  Object.assign(ledger, rig.ledger);
  expect(await judge(async () => 'judged')).toBe('judged');
});
