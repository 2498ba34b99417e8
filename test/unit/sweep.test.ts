import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { configSchema } from '../../src/config/schema.js';
import { startSweep } from '../../workers/sweep.js';
import { eventually } from '../support/gateway.js';
import { OUTCOMES, startLedgers } from '../support/ledger-rig.js';

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

test('a request that ends during a pass of the sweep gets no new run', async () => {
  const rig = await ledgers.fresh();
  rig.clock.now -= 1000;
  const records = [];
  for (const charge of ['a', 'b', 'c']) records.push(await rig.judge((await rig.submit({ charge })).record));

  const woken = [];
  async function signal({ id }) {
    if (woken.length === 0) {
      await rig.claim(records[1]);
      await rig.reply(records[1], OUTCOMES.succeeded);
    }
    return woken.push(id) > 0;
  }
  const config = configSchema.parse({});
  const sweep = startSweep({
    ledger: rig.ledger,
    runs: { signal, ensure: async () => true },
    config: () => config,
    logger: pino({ level: 'silent' }),
  });
  await eventually(() => woken.includes(records[2].id));
  await sweep.close();
  expect(woken.slice(0, 2)).toEqual([records[0].id, records[2].id]);
});

test('calls that are under way get no signal, and leave room for as many others', async () => {
  const rig = await ledgers.fresh();
  rig.clock.now -= 1000;
  const records = [];
  for (const charge of ['a', 'b', 'c']) records.push((await rig.submit({ charge })).record);
  const [woken, room] = [new Set(), []];
  const config = configSchema.parse({ timing: { sweep: '20ms' } });
  const sweep = startSweep({
    ledger: {
      ...rig.ledger,
      dueRequests: (by, extra) => (room.push(extra), rig.ledger.dueRequests(by, extra)),
    },
    runs: { signal: async ({ id }) => Boolean(woken.add(id)), ensure: async () => true },
    config: () => config,
    logger: pino({ level: 'silent' }),
    isUnderWay: (id) => id !== records[2].id,
  });
  await eventually(() => room.length >= 3);
  await sweep.close();
  expect([[...woken], room.slice(0, 3)]).toEqual([[records[2].id], [0, 2, 2]]);
});
