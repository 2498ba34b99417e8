// The real outbox and sender, and a real receiver that misbehaves. The test takes each turn in Temporal's place.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { receiverOf } from '../../src/core/webhooks.js';
import { deliverWebhooks } from '../../src/engine/webhooks.js';
import { startLedgers } from '../support/ledger-rig.js';
import { startService } from '../support/service-rig.js';

const DAY = 86_400_000;
const SECRET = `whsec_${Buffer.from('a secret for this test alone').toString('base64')}`;

let ledgers, server;
beforeAll(async () => {
  ledgers = await startLedgers();
  server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
});
afterEach(() => void jest.restoreAllMocks());
afterAll(() => (server.close().closeAllConnections(), ledgers.stop()));

async function createWorld() {
  const url = `http://127.0.0.1:${server.address().port}/hook?key=in-the-url`;
  const webhooks = [{ url, secret: SECRET, events: ['request.pending'] }];
  const realNow = Date.now;
  let skewMs = 0;
  jest.spyOn(Date, 'now').mockImplementation(() => realNow() + skewMs);
  const { ledger } = await ledgers.fresh({ webhooks }, () => Date.now());
  const service = startService(ledger, { policies: [{ id: 'ask', match: {}, effect: 'pending' }] });
  const logged = [];
  const log = (about, message) => logged.push({ ...about, message });
  const parts = {
    ledger,
    rules: () => ({ config: { webhooks }, eligible: { rolesOf: () => [] } }),
    links: { request: () => '', run: () => null },
    logger: { warn: log, error: log },
    closing: new AbortController().signal,
  };
  /** Takes one turn, and gives the ids of the requests that the receiver was told of. */
  async function turn(answer) {
    const told = [];
    server.removeAllListeners('request').on('request', async (request, response) => {
      told.push(JSON.parse(Buffer.concat(await request.toArray())).data.id);
      answer(response);
    });
    await deliverWebhooks(parts, receiverOf({ url }));
    return told;
  }
  const ask = async (amount) => (await service.call('refund', { amount })).id;
  return { ask, turn, logged, pass: (ms) => (skewMs += ms) };
}

const answering = (status, headers?) => (response) => response.writeHead(status, headers).end();

test.each([
  ['before it answers', () => undefined],
  ['in the middle of its answer', (response) => response.writeHead(200).write('wait')],
])('a receiver that hangs %s is cut off after 15 s, and gets the event again', async (_name, begin) => {
  const { ask, turn, logged, pass } = await createWorld();
  const id = await ask(1);
  const deadline = new AbortController();
  const timeout = jest.spyOn(AbortSignal, 'timeout').mockReturnValueOnce(deadline.signal);
  let closed;
  await turn((response) => {
    begin(response);
    closed = once(response, 'close');
    setTimeout(() => deadline.abort(), 50);
  });
  await closed;
  expect(timeout).toHaveBeenCalledWith(15_000);
  expect(logged).toMatchObject([{ problem: 'It did not answer in time' }]);
  pass(1000);
  expect([await turn(answering(204)), await turn(answering(204))]).toEqual([[id], []]);
});

test('a redirect is not followed, and an event that is refused holds back no other', async () => {
  const { ask, turn, pass } = await createWorld();
  const [first, second] = [await ask(1), await ask(2)];
  expect(await turn(answering(307, { location: '/elsewhere' }))).toEqual([first]);
  pass(1000);
  expect(await turn(answering(200))).toEqual([second, first]);
});

test('an event is dropped after three days, a younger one is kept, and the log says so', async () => {
  const { ask, turn, logged, pass } = await createWorld();
  const old = await ask(1);
  pass(3 * DAY - 60_000);
  expect(await turn(answering(503))).toEqual([old]);
  expect(logged.filter(({ dropped }) => dropped)).toEqual([]);
  const young = await ask(2);
  pass(120_000);
  await turn(answering(503));
  expect(logged.at(-1)).toMatchObject({ dropped: 1, message: expect.stringContaining('three days') });
  pass(300_000);
  expect(await turn(answering(200))).toEqual([young]);
  expect(JSON.stringify(logged)).not.toContain('in-the-url');
});
