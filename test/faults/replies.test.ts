import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { until } from '../support/gateway.js';
import { startFaultRig, TRANSPORTS } from './rig.js';

const probe = (settle?) => ({
  call: { tool: 'list_effects', args: { where: { ref: '{{ args.ref }}' } } },
  happened: 'len(result.json) > 0',
  settle,
});

let rig;
beforeAll(async () => {
  rig = await startFaultRig({
    tools: [
      { match: { tool: 'refund' }, no_effect_if: "'No such charge' in result.text" },
      { match: { tool: 'keyed_charge' }, idempotency_arg: 'idempotency_key' },
      { match: { tool: 'order' }, confirm: probe('1s') },
      { match: { tool: 'move' }, confirm: probe() },
    ],
  });
});
afterAll(() => rig?.stop());

const status = (code, commit = true) => ({ kind: 'status', status: code, commit });
const rpcError = (code, commit = true) => ({ kind: 'rpc_error', code, commit });

function struck(server, fault, tool = 'charge', args: object = { amount: 5 }) {
  const action = rig.action(server, tool, args);
  action.mock.failNext(fault, tool);
  return action;
}

describe.each(TRANSPORTS)('what a reply means, over %s', (server) => {
  const http = server === 'http';
  const hasty = `${server}_hasty`;

  test('a complete result is succeeded', async () => {
    const charge = rig.action(server, 'charge', { amount: 5 });
    const { id, ...request } = await charge.submit();
    expect(request).toMatchObject({ status: 'succeeded', executed: 'yes', duplicate: false });
    expect([charge.effects(), (await rig.receipts(id)).length]).toEqual([1, 1]);
  });

  test.each([
    ...[-32700, -32600, -32601].map((code) => rpcError(code, false)),
    ...(http ? [status(401, false), status(403, false)] : []),
  ])('%j certainly did not run, so the same call may be made again', async (fault) => {
    const charge = struck(server, fault);
    expect(await charge.submit()).toMatchObject({ status: 'failed', executed: 'no' });
    expect(await charge.submit()).toMatchObject({ status: 'succeeded', duplicate: false });
    expect([charge.arrivals(), charge.effects()]).toEqual([2, 1]);
  });

  test.each(['is_error', rpcError(-32602)])('%j is failed, with the effect unknown', async (fault) => {
    const charge = struck(server, fault);
    expect(await charge.submit()).toMatchObject({ status: 'failed', executed: 'unknown' });
    expect(charge.arrivals()).toBe(1);
  });

  test('an error for which no_effect_if holds did not run', async () => {
    const refund = rig.action(server, 'refund', { charge: 'missing', amount: 1 });
    expect(await refund.submit()).toMatchObject({ status: 'failed', executed: 'no' });
    expect(await refund.submit()).toMatchObject({ status: 'failed', executed: 'no', duplicate: false });
    const other = struck(server, 'is_error', 'refund', { charge: 'ch_1', amount: 1 });
    expect(await other.submit()).toMatchObject({ status: 'failed', executed: 'unknown' });
  });

  test.each([
    'bad_json',
    rpcError(-32603),
    rpcError(-32000),
    ...(http
      ? ['reset', 'cut', 'empty_sse', 'wrong_id', 'redirect', ...[421, 429, 502].map((code) => status(code))]
      : ['exit']),
  ])('%j is ambiguous with no wait for the timeout, and is never sent again', async (fault) => {
    const charge = struck(server, fault);
    const first = await charge.submit();
    expect(first).toMatchObject({ status: 'ambiguous', executed: 'unknown' });
    expect(await charge.submit()).toMatchObject({ id: first.id, status: 'ambiguous' });
    expect((await rig.action(server, 'list_keys').submit()).status).toBe('succeeded');
    expect([charge.arrivals(), charge.effects()]).toEqual([1, 1]);
  });

  test.each(['stall', ...(http ? [] : ['wrong_id'])])('%s is ambiguous at the timeout', async (fault) => {
    const charge = struck(hasty, fault);
    expect(await charge.submit()).toMatchObject({ status: 'ambiguous', executed: 'unknown' });
    await until(charge.effects);
    expect([(await charge.submit()).status, charge.arrivals()]).toEqual(['ambiguous', 1]);
  });

  test('the model is told that the outcome is unknown, and not to try again', async () => {
    const answer = await struck(server, 'bad_json').callTool(await rig.gateway.mcp(server));
    expect(answer).toMatchObject({ isError: true, status: 'ambiguous', executed: 'unknown' });
    expect(answer.text).toMatch(/do not (repeat|retry|send|call|try)/i);
    expect(answer.text).toContain(answer.id);
  });

  test('a read, and a tool that the upstream dedupes, are sent again after a lost reply', async () => {
    const read = struck(server, 'bad_json', 'list_keys', {});
    expect([(await read.submit()).status, read.arrivals()]).toEqual(['succeeded', 2]);
    const keyed = struck(server, 'bad_json', 'keyed_charge');
    const { id } = await keyed.submit();
    await rig.gateway.waitForStatus(id, 'succeeded');
    const keys = keyed.mock.calls('keyed_charge', { ref: keyed.ref }).map(({ args }) => args.idempotency_key);
    expect([keys, keyed.effects()]).toEqual([[id, id], 1]);
  });

  test('a late reply settles the request, with a second receipt', async () => {
    const charge = struck(hasty, { after: 'late' });
    const { id, status: first } = await charge.submit();
    charge.mock.openGate('late');
    const { result } = await rig.gateway.waitForStatus(id, 'succeeded');
    expect([first, JSON.parse(result.content[0].text).amount, charge.arrivals()]).toEqual([
      'ambiguous',
      5,
      1,
    ]);
    const [before, after] = await rig.receipts(id);
    expect(after).toMatchObject({
      executed: 'yes',
      supersedes: before.log_index,
      settled_by: { type: 'late_reply' },
    });
  });

  test('a late reply overrules a person who said that it did not run', async () => {
    const charge = struck(hasty, { before: 'slow' });
    const { id } = await charge.submit();
    expect((await rig.resolve(id, 'no')).body).toMatchObject({ status: 'failed', executed: 'no' });
    charge.mock.openGate('slow');
    await rig.gateway.waitForStatus(id, 'succeeded');
    expect((await rig.receipts(id)).map(({ executed }) => executed)).toEqual(['unknown', 'no', 'yes']);
    expect([(await charge.submit()).id, charge.effects()]).toEqual([id, 1]);
  });

  test('a probe proves that it happened', async () => {
    const order = struck(server, 'bad_json', 'order', { item: 'tea' });
    const { id } = await order.submit();
    await rig.gateway.waitForStatus(id, 'succeeded');
    expect((await rig.receipts(id)).at(-1)).toMatchObject({ executed: 'yes', settled_by: { type: 'probe' } });
    expect([(await order.submit()).id, order.effects()]).toEqual([id, 1]);
  });

  test('a probe proves that it did not, but only after settle and send_by, and never without settle', async () => {
    const fault = { kind: 'bad_json', commit: false };
    const unsettled = await struck(server, fault, 'move', { from: 'a', to: 'b' }).submit();
    const order = struck(server, fault, 'order', { item: 'tea' });
    const { id } = await order.submit();
    const { executed, evidence } = await rig.gateway.waitForStatus(id, 'failed');
    const [, settled] = await rig.receipts(id);
    expect([executed, settled.settled_by.type]).toEqual(['no', 'probe']);
    expect(Date.parse(settled.ended_at)).toBeGreaterThan(Date.parse(evidence.send_by));
    expect(evidence.probes).toBeGreaterThan(1);
    expect([(await order.submit()).status, order.effects()]).toEqual(['succeeded', 1]);
    const still = await rig.view(unsettled.id);
    expect([still.status, still.evidence.probes > 0]).toEqual(['ambiguous', true]);
  });

  test('a named person settles it, once, and an agent cannot', async () => {
    const charge = struck(server, 'bad_json');
    const { id } = await charge.submit();
    const verdict = { executed: 'yes', note: 'Trust me' };
    expect((await rig.gateway.agent().post(`/v1/actions/${id}/resolve`, verdict)).status).toBe(403);
    expect((await rig.resolve(id, 'yes')).body).toMatchObject({ status: 'succeeded', executed: 'yes' });
    expect((await rig.resolve(id, 'no')).status).toBe(409);
    expect((await rig.receipts(id))[1].settled_by).toEqual({
      type: 'person',
      name: 'dev-1',
      note: 'Checked',
    });
    expect([(await charge.submit()).id, charge.effects()]).toEqual([id, 1]);
  });

  test("3 MB of arguments and a 5 MB result work, and stay out of Temporal's history", async () => {
    const append = rig.action(server, 'append', { text: 'y'.repeat(3_000_000), reply_bytes: 5_000_000 });
    const { hash, result } = await append.submit();
    expect([result.content[0].text.length, append.effects()]).toEqual([5_000_000, 1]);
    const run = (await rig.gateway.temporal()).workflow.getHandle(hash);
    await run.result();
    expect((await run.describe()).historySize).toBeLessThan(50_000);
  });
});

test('with the port closed nothing runs; once it is open the same call runs, on a new session', async () => {
  const charge = rig.action('http', 'charge', { amount: 5 });
  await rig.mocks.http.kill();
  const refused = await charge.submit();
  await rig.mocks.http.start();
  expect(refused).toMatchObject({ status: 'failed', executed: 'no' });
  expect([(await charge.submit()).status, charge.effects()]).toEqual(['succeeded', 1]);
  const afterLostSession = struck('http', status(404, false));
  expect([(await afterLostSession.submit()).status, afterLostSession.effects()]).toEqual(['succeeded', 1]);
});

test.each(TRANSPORTS)(
  'an upstream over %s that is killed in mid-call comes back, and the call does not',
  async (server) => {
    const charge = struck(server, 'stall');
    const answer = charge.submit();
    const { pid } = await until(() => charge.mock.effects('charge', { ref: charge.ref })[0]);
    if (server === 'http') await charge.mock.kill();
    else process.kill(pid, 'SIGKILL');
    expect((await answer).status).toBe('ambiguous');
    await charge.mock.start();
    expect((await rig.action(server, 'charge', { amount: 1 }).submit()).status).toBe('succeeded');
    expect([(await charge.submit()).status, charge.arrivals()]).toEqual(['ambiguous', 1]);
  },
);
