import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startGateway, until } from '../support/gateway.js';
import { startFaultRig } from './rig.js';

let rig;
beforeAll(async () => {
  rig = await startFaultRig();
});
afterAll(() => rig?.stop());

async function restart() {
  expect((await rig.gateway.exited).signal).toBe('SIGKILL');
  await rig.gateway.start();
}

/** The client tries again, as real ones do, and must get the same request and cause nothing new. */
async function expectRecovery(charge, id, status, effects) {
  expect((await rig.ended(id)).status).toBe(status);
  expect(await charge.submit()).toMatchObject({ id, status });
  expect([charge.arrivals(), charge.effects()]).toEqual([effects, effects]);
  expect((await rig.receipts(id)).map((receipt) => receipt.status)).toEqual([status]);
}

test.each([
  ['after admission', 'after', 'received', 'succeeded', 1],
  ['before the claim', 'before', 'executing', 'succeeded', 1],
  ['after the claim', 'after', 'executing', 'ambiguous', 0],
  ['before the record', 'before', 'succeeded', 'ambiguous', 1],
  ['after the record', 'after', 'succeeded', 'succeeded', 1],
])('SIGKILL %s', async (_step, when, committed, status, effects) => {
  const charge = rig.action('http', 'charge', { amount: 5 });
  await rig.setTrap(when, committed);
  await charge.submit().catch(() => undefined);
  await restart();
  await expectRecovery(charge, await rig.newestId(), status, effects);
});

test('SIGKILL after the vote, before Temporal has heard of it', async () => {
  const charge = rig.action('stdio', 'charge', { amount: 5, ask: true });
  await rig.setTrap('after', 'approved');
  const { id } = await charge.hold();
  await expect(rig.gateway.approver().approve(id)).rejects.toThrow();
  await restart();
  await expectRecovery(charge, id, 'succeeded', 1);
});

test('SIGKILL after the send, over both transports, with another request still pending', async () => {
  const waiting = rig.action('stdio', 'charge', { amount: 5, ask: true });
  const pending = await waiting.hold();
  const sent = ['http', 'stdio'].map((server) => rig.action(server, 'charge', { amount: 5, fault: 'stall' }));
  const requests = await Promise.all(sent.map((charge) => charge.submit({ wait: 0 })));
  await until(() => sent.every((charge) => charge.effects()));
  await rig.gateway.kill();
  await restart();
  for (const [index, charge] of sent.entries())
    await expectRecovery(charge, requests[index].id, 'ambiguous', 1);
  await rig.approve(pending.id);
  await expectRecovery(waiting, pending.id, 'succeeded', 1);
});

test('a frozen sender that wakes late sends nothing new, and reports the reply that it was owed', async () => {
  const { gateway } = rig;
  const owed = rig.action('http', 'charge', { amount: 5, fault: { before: 'thaw' } });
  const owedId = (await owed.submit({ wait: 0 })).id;
  await until(owed.arrivals);
  const unsent = rig.action('http', 'charge', { amount: 5 });
  await rig.setTrap('after', 'executing', 'SIGSTOP');
  const frozenCall = unsent.submit().catch(() => undefined);
  await rig.sprung();
  const id = await rig.newestId();
  const address = `127.0.0.1:${gateway.temporalServer.port}`;
  const signing_key = join(gateway.state, 'keys/receipts.pem');
  let node;
  try {
    node = await startGateway({
      ...gateway.config,
      ledger: gateway.ledger,
      signing_key,
      temporal: { address },
    });
    for (const each of [id, owedId]) {
      expect((await rig.ended(each, node)).status).toBe('ambiguous');
      expect((await rig.resolve(each, 'no', node)).body.executed).toBe('no');
    }
    owed.mock.openGate('thaw');
    expect((await unsent.submit({ node })).status).toBe('succeeded');
  } finally {
    process.kill(gateway.pid, 'SIGCONT');
    await node?.stop();
  }
  await frozenCall;
  await gateway.waitForStatus(owedId, 'succeeded');
  expect((await rig.action('http', 'charge', { amount: 1 }).submit()).status).toBe('succeeded');
  expect([unsent.arrivals(), owed.arrivals(), (await rig.view(id)).executed]).toEqual([1, 1, 'no']);
}, 180_000);

test('SIGTERM lets a write in flight finish, and records it', async () => {
  const charge = rig.action('stdio', 'charge', { amount: 5, fault: { after: 1000 } });
  const { id } = await charge.submit({ wait: 0 });
  await until(charge.effects);
  await rig.gateway.kill('SIGTERM');
  expect(await rig.gateway.sql(`select status from requests where id = '${id}'`)).toEqual([
    { status: 'succeeded' },
  ]);
});
