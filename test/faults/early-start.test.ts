// On SQLite a run may start while its request is still being committed.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { createRuns } from '../../workers/runs.js';
import { eventually, ledgerIsPostgres, startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const SLOW_ADMISSION = new URL('../support/slow-admission.mjs', import.meta.url).href;

(ledgerIsPostgres ? describe.skip : describe)('a gateway with a slow disk', () => {
  let mock, gateway, workflow;
  beforeAll(async () => {
    mock = await startMock({ transport: 'http' });
    gateway = await startGateway(
      {
        servers: [mock.server('pay')],
        policies: [{ id: 'all', match: {}, effect: 'allow' }],
        // The sweep would hide a run that had given up.
        timing: { sweep: '1h' },
      },
      { nodeFlags: ['--import', SLOW_ADMISSION] },
    );
    ({ workflow } = await gateway.temporal());
    await charge('first', 60);
  }, 180_000);
  afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

  const charge = (ref, wait = 20) => gateway.agent().submit('pay', 'charge', { amount: 1, ref }, { wait });
  const nextCommit = (order) => writeFileSync(join(gateway.folder, 'slow-admission'), order);
  const effects = (ref) => mock.effects('charge', { ref }).length;
  const closedRuns = async () => (await workflow.count("ExecutionStatus = 'Completed'")).count;
  const allClosed = (count) => eventually(async () => (await closedRuns()) === count);

  async function expectSentOnce(ref) {
    nextCommit('succeed');
    expect((await charge(ref)).body.status).toBe('succeeded');
    expect(effects(ref)).toBe(1);
  }

  test('sends a call once', () => expectSentOnce('slow'));

  test('if the commit fails, the run closes with nothing sent, and the call can be made again', async () => {
    const before = (await gateway.sql('select id from requests')).length;
    await allClosed(before);
    nextCommit('fail');
    expect((await charge('failed')).status).toBe(503);
    await allClosed(before + 1);
    expect([effects('failed'), (await gateway.sql('select id from requests')).length]).toEqual([0, before]);
    await expectSentOnce('failed');
  });

  test('after SIGKILL, with the run in the hands of the dead process, the call is sent once', async () => {
    nextCommit('kill');
    await expect(charge('killed')).rejects.toThrow();
    expect((await gateway.exited).signal).toBe('SIGKILL');
    expect(effects('killed')).toBe(0);
    await gateway.restart();
    expect((await charge('killed', 60)).body.status).toBe('succeeded');
    expect(effects('killed')).toBe(1);
  }, 180_000);

  test('a worker in another process misses no call', async () => {
    await gateway.restart({ args: ['--no-worker'] });
    gateway.spawnWorker({ nodeFlags: [] });
    await charge('warm', 60);
    await expectSentOnce('elsewhere');
  }, 180_000);
});

// An eager start and then a queued one need the worker's slots to fill between them, so a stub of the client answers.
test('an early start that is queued is signalled too, and the next start waits for its commit', async () => {
  const asked = [];
  let eagerlyStarted = true;
  const workflow = {
    start: async () => (asked.push('start'), { eagerlyStarted }),
    signalWithStart: async () => asked.push('signal'),
  };
  const logger = pino({ level: 'silent' });
  const runs = createRuns({ temporal: { client: { workflow } }, taskQueue: 'queue', logger });
  const record = { id: 'id', hash: 'hash', server: 'pay', tool: 'charge', agent: 'bot', status: 'received' };

  expect(runs.startEarly(record)).toBeUndefined();
  await runs.start(record);
  expect(await runs.startEarly(record)).toBe(true);
  expect(asked.splice(0)).toEqual(['start', 'start']);

  eagerlyStarted = false;
  expect(await runs.startEarly(record)).toBe(true);
  expect(runs.startEarly(record)).toBeUndefined();
  await runs.start(record);
  expect(asked).toEqual(['start', 'signal', 'start']);
});
