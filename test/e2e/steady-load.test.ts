import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually, startGateway } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

const CALLERS = 16;
const CALLS_EACH = 12;

let gateway, mock;

beforeAll(async () => {
  mock = await startMock();
  gateway = await startGateway({
    servers: [mock.server('mock')],
    policies: [{ id: 'all', match: {}, effect: 'allow' }],
  });
}, 180_000);

afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

// A caller has its answer before its run closes, so nothing but the worker keeps open runs from piling up.
test('runs close as fast as callers start them', async () => {
  await Promise.all(
    Array.from({ length: CALLERS }, async (_, caller) => {
      for (let call = 0; call < CALLS_EACH; call++)
        await gateway.agent().submit('mock', 'append', { text: `${caller}.${call}` }, { wait: 80 });
    }),
  );
  expect(mock.effects('append')).toHaveLength(CALLERS * CALLS_EACH);

  const { workflow } = await gateway.temporal();
  const completed = "ExecutionStatus = 'Completed'";
  await eventually(async () => (await workflow.count(completed)).count >= CALLERS * CALLS_EACH);
  const runs = [];
  for await (const run of workflow.list({ query: completed })) runs.push(run);
  const openAt = (time) => runs.filter((run) => run.startTime <= time && time < run.closeTime).length;
  expect(Math.max(...runs.map((run) => openAt(run.startTime)))).toBeLessThan(5 * CALLERS);
}, 180_000);
