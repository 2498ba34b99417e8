import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Context } from '@temporalio/activity';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { findTemporalCli } from '../../workers/temporal/find-cli.js';
import { eventually, ROOT } from '../support/gateway.js';

const HISTORIES = join(ROOT, 'test/fixtures/histories');
const workflowBundle = { codePath: join(ROOT, 'dist/workflow-bundle.js') };

let env;
beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const path = await findTemporalCli(pino({ level: 'silent' }));
  env = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'existing-path', path } },
  });
});
afterAll(() => env?.teardown());

const task = (step) => ({ step, requestId: 'r1', timeoutMs: 60_000, heartbeatMs: 60_000 });
const agenda = (status, tasks = [], waitMs = null) => ({
  latest: { requestId: 'r1', status },
  unsettled: ['succeeded', 'expired'].includes(status) && tasks.length === 0 ? 0 : 1,
  tasks: tasks.map(task),
  waitMs,
});

/** Runs the workflow against scripted steps, so that only its ordering and waiting are under test. */
async function run(activities, meanwhile = () => undefined) {
  const taskQueue = randomUUID();
  const worker = await Worker.create({
    connection: env.nativeConnection,
    taskQueue,
    workflowBundle,
    activities,
  });
  return worker.runUntil(async () => {
    const args = [{ searchable: false, status: 'received' }];
    const handle = await env.client.workflow.start('action', { taskQueue, workflowId: randomUUID(), args });
    await meanwhile(handle);
    return handle.result();
  });
}

test('a failed step is never retried blindly: the ledger is asked first', async () => {
  const steps = [];
  const advance = async () =>
    steps.push('advance') === 1 ? agenda('approved', ['execute']) : agenda('succeeded');
  const execute = async () => {
    steps.push('execute');
    throw new Error('The worker fell over');
  };
  expect(await run({ advance, execute })).toEqual({ requestId: 'r1', status: 'succeeded' });
  expect(steps).toEqual(['advance', 'execute', 'advance']);
});

test('the engine hears of a queue on which a step has timed out, and of no other failure', async () => {
  const heard = [];
  const on = (queue) => ({
    ...agenda('executing'),
    tasks: [{ ...task('execute'), heartbeatMs: 500, queue }],
  });
  const advance = async (_hash, silent) => {
    const { taskQueue } = Context.current().info;
    return [on(taskQueue), on('a dead node')][heard.push(silent) - 1] ?? agenda('succeeded');
  };
  await run({ advance, execute: () => Promise.reject(new Error('The ledger is down')) });
  expect(heard).toEqual([undefined, undefined, ['a dead node']]);
});

test('a slow Slack post holds up neither the timer nor the call', async () => {
  const posting = {};
  posting.promise = new Promise((resolve) => (posting.resolve = resolve));
  const agendas = [agenda('pending', ['notify'], 200), agenda('approved', ['notify', 'execute'])];
  const steps = [];
  const notify = async () => {
    await posting.promise;
    steps.push('notify');
    return agenda('succeeded');
  };
  const execute = async () => {
    steps.push('execute');
    posting.resolve();
    return agenda('succeeded', ['notify']);
  };
  await run({ advance: async () => agendas.shift() ?? agenda('succeeded'), notify, execute });
  expect(steps).toEqual(['execute', 'notify']);
});

test('a signal that lands during a step makes the run look again before it closes', async () => {
  const state = { looks: 0, executing: false, signalled: false };
  const advance = async () => (++state.looks === 1 ? agenda('approved', ['execute']) : agenda('expired'));
  const execute = async () => {
    state.executing = true;
    await eventually(() => state.signalled);
    return agenda('succeeded');
  };
  const result = await run({ advance, execute }, async (handle) => {
    await eventually(() => state.executing);
    await handle.signal('ledgerChanged', { requestId: 'r2' });
    state.signalled = true;
  });
  expect(result.status).toBe('expired');
});

test.each(readdirSync(HISTORIES))(
  "the recorded history %s replays against today's workflow",
  async (file) => {
    const history = JSON.parse(readFileSync(join(HISTORIES, file), 'utf8'));
    expect(history.events.length).toBeGreaterThan(4);
    await Worker.runReplayHistory({ workflowBundle }, history);
  },
);
