// The real service, engine and ledger under more than they can take. The test stands in for Temporal.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { startLedgers } from '../support/ledger-rig.js';
import { eventually } from '../support/processes.mjs';
import { serverNamed, startService } from '../support/service-rig.js';

const ALLOW = { policies: [{ id: 'all', match: {}, effect: 'allow' }] };
const never = () => new Promise(() => undefined);
const until = (check) => eventually(check, { everyMs: 5 });

let ledgers;
let leaving = new AbortController();
beforeAll(async () => (ledgers = await startLedgers()));
afterEach(() => (leaving.abort(), void (leaving = new AbortController())));
afterAll(() => ledgers.stop());

async function start(settings = {}) {
  const { ledger } = await ledgers.fresh({}, Date.now);
  const restart = () => startService(ledger, { ...ALLOW, ...settings });
  const node = restart();
  const submit = async (agent, server, tool, args, waitMs = 60_000) =>
    node.gate.submit(await node.as(agent), { server, tool, args }, { waitMs, gone: leaving.signal });
  const store = async (args) => (await submit('ci-bot', 'pay', 'charge', args, 0)).value.request;
  /** Runs each new request, as Temporal would. */
  const runAll = () =>
    ledger.feed.wakes.on(({ record, isNew }) => isNew && void node.steps.advance(record.hash));
  return { ledger, node, restart, submit, store, runAll };
}

test('callers on a hung server take no place from another server or agent', async () => {
  const servers = [serverNamed('pay'), serverNamed('mail', { reads: 'direct' })];
  const { node, submit, runAll } = await start({ servers, limits: { in_flight: 4 } });
  runAll();
  node.upstream.answer = ({ args }) => (args.hang ? never() : 'done');
  for (const n of [1, 2, 3, 4]) void submit('ci-bot', 'pay', 'charge', { hang: n });
  await until(() => node.upstream.calls.length === 4);

  expect(await submit('ci-bot', 'pay', 'charge', {})).toMatchObject({ code: 'overloaded' });
  expect(node.upstream.calls).toHaveLength(4);
  for (const call of [
    ['ci-bot', 'mail', 'look'],
    ['ci-bot', 'mail', 'charge'],
    ['other-bot', 'pay', 'charge'],
  ])
    expect((await submit(...call, {})).value.request.status).toBe('succeeded');
});

test('callers behind a pause are not in progress, and past limits.waiting are answered at once', async () => {
  const { ledger, submit, runAll } = await start({ limits: { in_flight: 1, waiting: 3 } });
  runAll();
  await ledger.setPaused(true, 'dev-1');
  const heard = [];
  let held = 0;
  ledger.feed.changes.on(({ record }) => record?.heldUntil && held++);
  for (const n of [1, 2, 3]) {
    void submit('ci-bot', 'pay', 'charge', { n }).then((answer) => heard.push(answer));
    await until(() => held === n);
    await sleep(5);
  }
  expect((await submit('ci-bot', 'pay', 'look', {})).value.request.status).toBe('succeeded');
  expect((await submit('ci-bot', 'pay', 'charge', { n: 4 })).value.request).toMatchObject({ held: true });
  expect(heard).toEqual([]);
});

test('large requests that a restart finds are worked on within limits.bytes_in_flight, and small ones pass them', async () => {
  const { ledger, store, restart } = await start({ limits: { bytes_in_flight: 1_000_000 } });
  const large = [];
  for (const n of [1, 2, 3, 4, 5, 6]) large.push(await store({ n, text: 'x'.repeat(100_000) }));
  const small = await store({ n: 0 });

  const node = restart();
  const { promise: released, resolve: release } = withResolvers();
  node.upstream.answer = ({ args }) => (args.text ? released : 'done');
  for (const { hash } of large) void node.steps.advance(hash);
  await until(() => node.upstream.calls.length >= 2);
  expect((await node.drive(small)).status).toBe('succeeded');
  await sleep(50);
  expect(node.upstream.calls.map(({ args }) => args.n > 0)).toEqual([true, true, false]);

  release('done');
  for (const { id } of large) await until(async () => (await ledger.loadRecord(id)).status === 'succeeded');
  expect(node.upstream.calls).toHaveLength(7);
});

function withResolvers() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}

test.each(['judge', 'execute'])(
  'a request whose step "%s" ends the process each time fails with a receipt, and one beside it runs',
  async (step) => {
    const { ledger, node: first, store } = await start();
    const [deadly, beside] = [await store({ deadly: true }), await store({})];
    if (step === 'execute') for (const { id } of [deadly, beside]) await first.steps.perform('judge', id);
    let deaths = 0;
    const sent = [];

    /** A process that dies on reading the deadly arguments. Nothing that it has begun ever ends. */
    async function life() {
      await sleep(2);
      const { promise: died, resolve: die } = withResolvers();
      async function loadPayload(id) {
        if (id === deadly.id) die(true);
        // Slow enough to be under way at the death, unless it has the process to itself.
        return (await Promise.race([died, sleep(100)])) ? never() : ledger.loadPayload(id);
      }
      const isSpared = deaths === 3;
      const node = startService(isSpared ? ledger : { ...ledger, loadPayload }, ALLOW);
      node.upstream.calls = sent;
      const steps = Promise.all([deadly, beside].map(({ id }) => node.steps.perform(step, id)));
      if (await Promise.race([died, steps.then(() => false)])) deaths++;
      return node;
    }
    let node;
    for (let lives = 0; lives < 4; lives++) node = await life();

    expect(await ledger.loadRecord(deadly.id)).toMatchObject({
      status: 'failed',
      executed: 'no',
      reason: expect.stringContaining('stopped 3 times'),
      receipt: expect.any(Number),
    });
    const ran = await node.drive(beside);
    expect([ran.status, ran.tries]).toEqual(['succeeded', undefined]);
    expect(sent.map(({ args }) => args)).toEqual([{}]);
  },
);

test('tries that the process outlives are not held against a request', async () => {
  const { ledger, store } = await start();
  const request = await store({});
  await sleep(2);
  const failing = startService({ ...ledger, loadPayload: () => Promise.reject(new Error('down')) }, ALLOW);
  for (let tries = 0; tries < 5; tries++)
    await expect(failing.steps.perform('judge', request.id)).rejects.toThrow('down');
  expect((await startService(ledger, ALLOW).drive(request)).status).toBe('succeeded');
});

test('a probe that falls due on a stopping node fails, so that its run pauses before the next try', async () => {
  const { ledger } = await ledgers.fresh({}, Date.now);
  const closing = new AbortController();
  const confirm = { call: { tool: 'look' }, happened: 'True' };
  const settings = { ...ALLOW, timing: { probe: '1ms' }, tools: [{ match: { tool: 'charge' }, confirm }] };
  const node = startService(ledger, settings, { closing: closing.signal });
  const { request } = (
    await node.gate.submit(
      await node.as('ci-bot'),
      { server: 'pay', tool: 'charge', args: {} },
      { waitMs: 0 },
    )
  ).value;
  await node.steps.perform('judge', request.id);
  await ledger.claim(await ledger.loadRecord(request.id), { sendWithinMs: 1, charges: [], mask: String });
  await ledger.abandonClaim(await ledger.loadRecord(request.id), 1);
  await sleep(5);

  closing.abort();
  await expect(node.steps.perform('confirm', request.id)).rejects.toThrow('This node is stopping');
  expect(node.upstream.calls).toEqual([]);
});
