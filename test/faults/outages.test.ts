import { randomUUID } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { databaseFile } from '../../workers/temporal/ownership.js';
import { eventually, ledgerIsPostgres, until } from '../support/gateway.js';
import { startFaultRig } from './rig.js';

let rig;
beforeAll(async () => {
  rig = await startFaultRig();
});
afterAll(() => rig?.stop());

const charge = (args = {}) => rig.action('http', 'charge', { amount: 5, ...args });

/** One request at each stage of life. `survive` lets them go on, and checks that each ran once. */
async function requestsInEveryState() {
  const gate = randomUUID();
  const actions = [
    charge(),
    charge({ fault: 'reset' }),
    charge({ ask: true }),
    charge({ fault: { after: gate } }),
  ];
  const [done, unknown, waiting, running] = actions;
  const requests = [
    await done.submit(),
    await unknown.submit(),
    await waiting.hold(),
    await running.submit({ wait: 0 }),
  ];
  await until(running.effects);
  async function survive() {
    expect((await rig.approve(requests[2].id)).status).toBe('succeeded');
    running.mock.openGate(gate);
    await rig.gateway.waitForStatus(requests[3].id, 'succeeded');
    const again = await Promise.all(actions.map((action) => action.submit()));
    expect(again.map(({ id }) => id)).toEqual(requests.map(({ id }) => id));
    expect(again.map(({ status }) => status)).toEqual(['succeeded', 'ambiguous', 'succeeded', 'succeeded']);
    expect(actions.map((action) => action.arrivals())).toEqual([1, 1, 1, 1]);
  }
  return { requests, survive };
}

describe('Temporal', () => {
  test('resets every run to its start', async () => {
    const { requests, survive } = await requestsInEveryState();
    const temporal = await rig.gateway.temporal();
    for (const { hash } of requests) {
      const { events } = await temporal.workflow.getHandle(hash).fetchHistory();
      await temporal.workflowService.resetWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: hash },
        workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
        requestId: randomUUID(),
      });
    }
    await temporal.workflow.getHandle(requests[0].hash).result();
    await survive();
  });

  test.each(['terminate', 'cancel'])('is told to %s the open runs', async (verb) => {
    const { requests, survive } = await requestsInEveryState();
    const temporal = await rig.gateway.temporal();
    for (const { hash } of requests.slice(2)) await temporal.workflow.getHandle(hash)[verb]();
    await survive();
  });

  test('carries a forged signal, which approves nothing', async () => {
    const waiting = charge({ ask: true });
    const { id, hash } = await waiting.hold();
    const run = (await rig.gateway.temporal()).workflow.getHandle(hash);
    await run.signal('ledgerChanged', { requestId: id, status: 'approved', vote: 'approve' });
    await until(async () => {
      const { events } = await run.fetchHistory();
      const signalled = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
      return events.slice(signalled).some((event) => event.markerRecordedEventAttributes);
    });
    expect([(await rig.view(id)).status, waiting.arrivals()]).toEqual(['pending', 0]);
  });

  test.each(['is killed', 'is killed and its database deleted'])('%s', async (fate) => {
    const { survive } = await requestsInEveryState();
    const { pid } = rig.gateway.temporalServer;
    process.kill(pid, 'SIGSTOP');
    const meanwhile = charge();
    const admitted = await meanwhile.submit({ wait: 0.2 });
    if (fate.includes('deleted')) {
      const folder = dirname(databaseFile(rig.gateway.state));
      for (const file of readdirSync(folder)) rmSync(join(folder, file), { recursive: true });
    }
    process.kill(pid, 'SIGKILL');
    expect(admitted.status).toBe('received');
    await survive();
    expect([(await rig.ended(admitted.id)).status, meanwhile.arrivals()]).toEqual(['succeeded', 1]);
  });
});

describe('a ledger that cannot be written', () => {
  /** Has the database itself refuse these writes while `work` runs. */
  async function refusing(write, table, condition, work) {
    const sql = (text) => eventually(() => rig.gateway.sql(text));
    const head = `create trigger broken before ${write} on ${table} for each row when (${condition})`;
    await sql(
      ledgerIsPostgres
        ? `${head} execute function refuse_change()`
        : `${head} begin select raise(abort, 'disk is full'); end`,
    );
    try {
      return await work();
    } finally {
      await sql(`drop trigger broken${ledgerIsPostgres ? ` on ${table}` : ''}`);
    }
  }

  test('at admission: the caller is refused, and nothing is sent', async () => {
    const action = charge();
    const submit = () => rig.gateway.agent().submit('http', 'charge', action.args);
    const { status } = await refusing('insert', 'requests', 'true', submit);
    expect([status >= 500, action.arrivals()]).toEqual([true, 0]);
    expect([(await action.submit()).status, action.arrivals()]).toEqual(['succeeded', 1]);
  });

  test('at the claim: nothing is sent until it can be', async () => {
    const action = charge();
    const { id } = await refusing('update', 'requests', "new.status = 'executing'", async () => {
      const request = await action.submit({ wait: 2 });
      expect([request.executed, action.arrivals()]).toEqual(['no', 0]);
      return request;
    });
    expect([(await rig.ended(id)).status, action.arrivals()]).toEqual(['succeeded', 1]);
  });

  test('at the receipt: the call is not made again, and its reply is not thrown away', async () => {
    const action = charge();
    const { id } = await refusing('insert', 'receipts', 'true', async () => {
      await action.submit({ wait: 0 });
      await until(action.effects);
      const request = await action.submit({ wait: 1 });
      expect(request.status).toBe('executing');
      return request;
    });
    await rig.gateway.waitForStatus(id, 'succeeded');
    expect([action.arrivals(), (await rig.receipts(id)).at(-1).executed]).toEqual([1, 'yes']);
  });
});
