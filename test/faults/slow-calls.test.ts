// More slow calls to one server than get an activity each.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, test } from '@jest/globals';
import {
  eventually,
  postgresBin,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
} from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { startFaultRig } from './rig.js';
import { writeSigningKey } from '../support/signing-key.mjs';

const CALLS = 80;
const WATCHED = 64;
const PROBES_AT_ONCE = 16;
const RUNNING = "ExecutionStatus = 'Running'";

let rig;
afterEach(async () => {
  await rig?.stop();
  rig = undefined;
});

async function start(settings, server, tool, args) {
  rig = await startFaultRig(settings);
  return Array.from({ length: CALLS }, () => rig.action(server, tool, args));
}

async function send(actions) {
  for (const action of actions) await action.submit({ wait: 0 });
  await eventually(() => actions[0].mock.effects().length === CALLS);
}

const allAre = (status, node = rig.gateway) =>
  eventually(async () => {
    const rows = await node.sql('select status from requests');
    return rows.length === CALLS && rows.every((row) => row.status === status);
  });

/** How many open runs wait for an activity, once each waits for that or for a timer. */
async function runsWithActivity(node = rig.gateway) {
  const { workflow } = await node.temporal();
  const hashes = await node.sql('select hash from requests');
  return eventually(async () => {
    const waits = [];
    for (const { hash } of hashes) {
      const handle = workflow.getHandle(hash);
      const { pendingActivities, pendingWorkflowTask } = (await handle.describe()).raw;
      waits.push(pendingWorkflowTask ? undefined : pendingActivities.length);
    }
    return !waits.includes(undefined) && waits.filter(Boolean).length;
  });
}

async function signalsAt(node) {
  const { workflow } = await node.temporal();
  let signals = 0;
  for (const { hash } of await node.sql('select hash from requests')) {
    const { events } = await workflow.getHandle(hash).fetchHistory();
    signals += events.filter((event) => event.workflowExecutionSignaledEventAttributes).length;
  }
  return signals;
}

async function runsClose() {
  const { workflow } = await rig.gateway.temporal();
  await eventually(async () => (await workflow.count(RUNNING)).count === 0);
}

// No sweep comes to help, so a run that sleeps must be woken by its step.
const NO_SWEEP = { sweep: '1h' };

test('only so many hold an activity, and all end once and close their runs', async () => {
  const fault = { after: 'answer' };
  const actions = await start({ timing: NO_SWEEP }, 'http', 'charge', { amount: 5, fault });
  await send(actions);
  await eventually(async () => (await runsWithActivity()) === WATCHED);

  rig.mocks.http.openGate('answer');
  await allAre('succeeded');
  await runsClose();
  expect(actions.map((action) => action.arrivals())).toEqual(Array(CALLS).fill(1));
});

test('after SIGKILL all become ambiguous, and none is sent again', async () => {
  const actions = await start({}, 'http', 'charge', { amount: 5, fault: 'stall' });
  await send(actions);
  await eventually(async () => (await runsWithActivity()) === WATCHED);
  await rig.gateway.kill();
  await rig.gateway.start();
  await allAre('ambiguous');
  expect(actions.map((action) => action.arrivals())).toEqual(Array(CALLS).fill(1));
});

test('those that end while the gateway stops close their runs too', async () => {
  const fault = { after: 'answer' };
  await send(await start({ timing: NO_SWEEP }, 'http', 'charge', { amount: 5, fault }));
  await eventually(async () => (await runsWithActivity()) === WATCHED);
  const stopping = rig.gateway.kill('SIGTERM');
  await sleep(300);
  rig.mocks.http.openGate('answer');
  await stopping;
  await rig.gateway.start();
  await allAre('succeeded');
  await runsClose();
});

test('their probes go a few at a time, and settle all of them', async () => {
  const confirm = {
    call: { tool: 'list_effects', args: { where: { ref: '{{ args.ref }}' }, fault: { before: 'answer' } } },
    happened: 'len(result.json) > 0',
  };
  const settings = { timing: NO_SWEEP, tools: [{ match: { tool: 'charge' }, confirm }] };
  const actions = await start(settings, 'http', 'charge', { amount: 5, fault: 'cut' });
  await send(actions);
  await allAre('ambiguous');
  await eventually(async () => (await runsWithActivity()) === PROBES_AT_ONCE);
  expect(rig.mocks.http.calls('list_effects')).toHaveLength(PROBES_AT_ONCE);

  rig.mocks.http.openGate('answer');
  await allAre('succeeded');
  await runsClose();
  expect(rig.mocks.http.calls('charge')).toHaveLength(CALLS);
});

(postgresBin ? test : test.skip)(
  'another node leaves them alone while their sender lives, and ends them when it dies',
  async () => {
    const folder = tempFolder();
    const parts = await Promise.all([startPostgres(), startTemporal(), startMock({ transport: 'http' })]);
    const [postgres, temporal, mock] = parts;
    const config = {
      ledger: await postgres.createDatabase(),
      signing_key: writeSigningKey(folder),
      temporal: { address: temporal.address },
      timing: { sweep: '500ms', heartbeat: '4s' },
      servers: [mock.server('pay')],
      policies: [{ id: 'all', match: {}, effect: 'allow' }],
    };
    const nodes = [];
    try {
      const sender = await startGateway(config);
      nodes.push(sender);
      for (let amount = 1; amount <= CALLS; amount++)
        await sender.agent().submit('pay', 'charge', { amount, fault: 'stall' }, { wait: 0 });
      await eventually(
        async () => (await runsWithActivity(sender)) === WATCHED && mock.effects().length === CALLS,
      );
      const before = await signalsAt(sender);
      const other = await startGateway(config);
      nodes.push(other);
      await sleep(2000);
      expect(await signalsAt(other)).toBe(before);

      await sender.kill();
      await allAre('ambiguous', other);
      expect(mock.calls('charge')).toHaveLength(CALLS);
    } finally {
      await Promise.all(nodes.map((node) => node.stop()));
      await Promise.all(parts.map((part) => part.stop()));
      rmSync(folder, { recursive: true, force: true });
    }
  },
  180_000,
);
