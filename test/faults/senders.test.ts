// Two nodes on one ledger, each with the real engine. The test stands in for Temporal, which may run a step anywhere.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { compileRules } from '../../src/service/rules.js';
import { member } from '../support/gated-mock.js';
import { eventually } from '../support/gateway.js';
import { inProcessNode } from '../support/in-process-node.js';
import { startLedgers } from '../support/ledger-rig.js';
import { textReply } from '../support/rulebook.js';
import { serviceConfig, startService } from '../support/service-rig.js';

let ledgers;
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(() => ledgers.stop());

/** A refund that node `a` has sent, and that the upstream has not answered. */
async function slowRefund() {
  const { ledger } = await ledgers.fresh({}, Date.now);
  const rules = compileRules(serviceConfig({ policies: [{ id: 'all', match: {}, effect: 'allow' }] }));
  const answers = [];
  const upstreams = {
    describe: async () => ({ serverInfo: { name: 'pay' } }),
    listTools: async () => [{ name: 'refund' }],
    callTool: () => new Promise((resolve) => answers.push(() => resolve(textReply('done')))),
  };
  const nodeNamed = (ownQueue) =>
    inProcessNode(ledger, upstreams, () => rules, {
      placement: { ownQueue, queueFor: () => undefined, isHere: () => true },
    });
  const { gate, steps: a } = nodeNamed('a');
  const agent = (await gate.authenticate(member('ci-bot').token, { loopback: false })).value;
  const call = { server: 'pay', tool: 'refund', args: {} };
  const { id, hash } = (await gate.submit(agent, call, { waitMs: 0 })).value.request;
  await a.advance(hash);
  await eventually(() => answers.length === 1);
  const status = async () => (await ledger.loadRecord(id)).status;
  return { id, hash, a, b: nodeNamed('b').steps, restarted: nodeNamed('a').steps, answers, status };
}

test('a call that is still being sent is never given up, wherever its steps are repeated', async () => {
  const { id, hash, a, b, answers, status } = await slowRefund();
  const toSender = { tasks: [{ step: 'execute', requestId: id, queue: 'a' }] };
  expect(await b.advance(hash)).toMatchObject(toSender);
  expect(await b.advance(hash, undefined, ['c'])).toMatchObject(toSender);
  expect(await b.perform('execute', id)).toMatchObject(toSender);
  expect(await a.advance(hash, undefined, ['a'])).toMatchObject(toSender);
  expect(await status()).toBe('executing');

  const joined = a.perform('execute', id);
  answers[0]();
  expect(await joined).toMatchObject({ unsettled: 0, latest: { status: 'succeeded' } });
  expect(answers).toHaveLength(1);
});

test.each([
  ['its sender has gone silent', ({ b, hash }) => b.advance(hash, undefined, ['a'])],
  ['its sender has been restarted', ({ restarted, hash }) => restarted.advance(hash)],
])('a claim is given up, and not sent again, once %s', async (_when, look) => {
  const refund = await slowRefund();
  expect(await look(refund)).toMatchObject({ tasks: [], latest: { status: 'ambiguous' } });
  expect(refund.answers).toHaveLength(1);

  refund.answers[0]();
  await refund.a.idle();
  expect(await refund.status()).toBe('succeeded');
});

test('a late result is no news after a write that a slower clock has stamped as the earlier', async () => {
  let aheadMs = 0;
  const { ledger } = await ledgers.fresh({}, () => Date.now() + aheadMs);
  const service = startService(ledger, {
    policies: [
      { id: 'ask', match: { tool: 'look' }, effect: 'pending' },
      { id: 'rest', match: {}, effect: 'allow' },
    ],
  });
  const waiting = await service.call('look', {});
  aheadMs = 3000;
  expect((await service.vote(waiting)).status).toBe('succeeded');
  aheadMs = 0;
  expect((await service.call('charge', {})).status).toBe('succeeded');
  expect((await service.call('look', {})).id).not.toBe(waiting.id);
});
