import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { until } from '../support/gateway.js';
import { startFaultRig, TRANSPORTS } from './rig.js';

const WINDOWS = ['0s', '300ms', 'until_next_write'];

let rig;
beforeAll(async () => {
  rig = await startFaultRig({
    tools: [
      { match: { tool: 'put' }, target: 'key:{{ args.key }}' },
      { match: { tool: 'refund' }, effect_key: 'refund:{{ args.ref }}:{{ args.amount }}' },
      {
        match: { tool: 'order' },
        undo: { call: { tool: 'append', args: { text: 'cancel {{ result.json.id }}' } } },
      },
      ...WINDOWS.map((window) => ({ match: { tool: 'append', if: `args.text == '${window}'` }, window })),
    ],
  });
});
afterAll(() => rig?.stop());

const post = async (id, verb, body = {}) => rig.gateway.agent().post(`/v1/actions/${id}/${verb}`, body);

describe.each(TRANSPORTS)('an identical call, over %s', (server) => {
  let keys = 0;
  const once = (args = {}) => rig.action(server, 'charge', { amount: 5, ...args });
  const idempotent = (args = {}) => rig.action(server, 'put', { key: `key-${keys++}`, value: 'A', ...args });

  describe.each([
    ['once', once],
    ['idempotent', idempotent],
  ])('of kind %s', (kind, make) => {
    test('attaches to one that is executing', async () => {
      const action = make({ fault: { after: `attach-${kind}` } });
      const first = action.submit();
      await until(action.effects);
      const others = await Promise.all([1, 2, 3].map(() => action.submit({ wait: 0 })));
      action.mock.openGate(`attach-${kind}`);
      const { id, status } = await first;
      expect(others).toMatchObject(Array(3).fill({ id, status: 'executing' }));
      expect([status, action.arrivals()]).toEqual(['succeeded', 1]);
    });

    test('attaches to one that is pending, and later collects its result', async () => {
      const action = make({ ask: true });
      const { id } = await action.hold();
      expect(await action.submit({ wait: 0 })).toMatchObject({ id, status: 'pending' });
      await rig.approve(id);
      expect(await action.submit()).toMatchObject({ id, status: 'succeeded', result: { content: [{}] } });
      expect(action.effects()).toBe(1);
      expect((await action.submit({ wait: 0 })).id === id).toBe(kind === 'once');
    });

    test('gets the same rejection, under a new key too, and nobody is asked', async () => {
      const action = make({ ask: true });
      const { id } = await action.hold();
      await rig.gateway.approver().reject(id, { comment: 'Use staging' });
      for (const more of [{}, { idempotency_key: action.ref }]) {
        const reason = expect.stringContaining('Use staging');
        expect(await action.submit(more)).toMatchObject({ id, status: 'rejected', reason });
      }
      expect(action.arrivals()).toBe(0);
    });

    test('after a lost reply, is blocked only if it is once, and a new key does not help', async () => {
      const action = make();
      action.mock.failNext('bad_json');
      const { id } = await action.submit();
      const expected =
        kind === 'once' ? { id, status: 'ambiguous' } : { status: 'succeeded', duplicate: false };
      expect(await action.submit()).toMatchObject(expected);
      expect(await action.submit({ idempotency_key: action.ref })).toMatchObject(expected);
      expect(action.effects()).toBe(kind === 'once' ? 1 : 3);
    });

    test('after an error that may hide an effect, needs approval only if it is once', async () => {
      const action = make();
      action.mock.failNext('is_error');
      const failed = await action.submit();
      const again = await (kind === 'once' ? action.hold() : action.submit());
      expect(again.id).not.toBe(failed.id);
      expect([again.status, action.effects()]).toEqual(kind === 'once' ? ['pending', 1] : ['succeeded', 2]);
    });

    test('after a success, gets the stored result only if it is once', async () => {
      const action = make();
      const [first, second] = [await action.submit(), await action.submit()];
      expect(second).toMatchObject({ status: 'succeeded', duplicate: kind === 'once', result: first.result });
      expect(action.effects()).toBe(kind === 'once' ? 1 : 2);
    });

    test("is sent once under the caller's own key, and again under another", async () => {
      const action = make();
      const key = { idempotency_key: action.ref };
      const [first, second] = await Promise.all([action.submit(key), action.submit(key)]);
      expect([second.id, (await action.submit(key)).id, action.effects()]).toEqual([first.id, first.id, 1]);
      await expect(action.submit({ ...key, change: { note: 'x' } })).rejects.toThrow(
        'idempotency_key_reused',
      );
      await action.submit({ idempotency_key: `${action.ref}-2` });
      expect(action.effects()).toBe(2);
    });
  });

  test('a duplicate never looks, to the model, like a call that just ran', async () => {
    const client = await rig.gateway.mcp(server);
    const charge = once();
    const [first, second] = [await charge.callTool(client), await charge.callTool(client)];
    expect([first.duplicate, second.duplicate, charge.effects()]).toEqual([false, true, 1]);
    expect(second.text).toMatch(/nothing was sent/i);
    expect(second.text).toContain('countersign_repeat');
    expect(second.content.slice(1)).toEqual(first.content);
  });

  test('a client that times out and calls again on a new session joins the first call', async () => {
    const charge = once({ fault: { after: 'retry' } });
    const giveUp = new AbortController();
    const client = await rig.gateway.mcp(server);
    const first = client.callTool({ name: 'charge', arguments: charge.args }, undefined, {
      signal: giveUp.signal,
    });
    await until(charge.effects);
    giveUp.abort();
    await expect(first).rejects.toThrow();
    const second = charge.callTool(await rig.gateway.mcp(server));
    charge.mock.openGate('retry');
    expect([(await second).status, charge.arrivals()]).toEqual(['succeeded', 1]);
    expect(charge.mock.notices('notifications/cancelled')).toEqual([]);
  });

  test('write A, write B, write A ends with A, also when the first A was never collected', async () => {
    const put = idempotent({ ask: true });
    const first = await rig.approve((await put.hold()).id);
    await put.submit({ change: { value: 'B', ask: false } });
    const third = await put.hold();
    await rig.approve(third.id);
    expect(third.id).not.toBe(first.id);
    expect(put.mock.effects('put', { ref: put.ref }).map(({ args }) => args.value)).toEqual(['A', 'B', 'A']);
  });

  test('a newer write withdraws a pending one on the same target', async () => {
    const put = idempotent({ ask: true });
    const older = await put.hold();
    await rig.approve((await put.hold({ change: { value: 'B' } })).id);
    expect((await rig.view(older.id)).status).toBe('withdrawn');
    expect([(await rig.gateway.approver().approve(older.id)).status, put.effects()]).toEqual([409, 1]);
  });

  test('a read is never answered with old data, unless it was waiting', async () => {
    const read = rig.action(server, 'list_keys');
    await read.submit();
    expect([(await read.submit()).duplicate, read.arrivals()]).toEqual([false, 2]);
    const held = rig.action(server, 'list_keys', { ask: true });
    const { id } = await held.hold();
    expect((await held.submit({ wait: 0 })).id).toBe(id);
    await rig.approve(id);
    expect([(await held.submit()).id, held.arrivals()]).toEqual([id, 1]);
  });

  test('with window 0s repeats run, yet a lost reply still blocks', async () => {
    const press = rig.action(server, 'append', { text: '0s' });
    await press.submit();
    await press.submit();
    press.mock.failNext('bad_json');
    await press.submit();
    expect([(await press.submit()).status, press.effects()]).toEqual(['ambiguous', 3]);
  });

  test('it runs again once its window has ended, by time or by the next write', async () => {
    const timed = rig.action(server, 'append', { text: '300ms' });
    const first = await timed.submit();
    const second = await until(() => timed.submit().then((request) => !request.duplicate && request));
    expect(Date.parse(second.sent_at) - Date.parse(first.ended_at)).toBeGreaterThanOrEqual(300);
    const checkout = rig.action(server, 'append', { text: 'until_next_write' });
    await checkout.submit();
    expect((await checkout.submit()).duplicate).toBe(true);
    await once().submit();
    await checkout.submit();
    expect([timed.effects(), checkout.effects()]).toEqual([2, 2]);
  });

  test('it runs again once it has been undone', async () => {
    const order = rig.action(server, 'order', { item: 'tea' });
    const { id } = await order.submit();
    expect((await post(id, 'undo', { wait: 60 })).body.status).toBe('succeeded');
    expect([(await order.submit()).duplicate, order.effects()]).toEqual([false, 2]);
  });

  test('"5" does not pass for a new action beside 5', async () => {
    const charge = once();
    await charge.submit();
    expect([(await charge.submit({ change: { amount: '5' } })).status, charge.effects()]).toEqual([
      'denied',
      1,
    ]);
  });

  test('an effect key stops a reworded retry by another agent, until the first is known not to have run', async () => {
    const refund = rig.action(server, 'refund', { charge: 'ch_1', amount: 7 });
    refund.mock.failNext({ kind: 'bad_json', commit: false });
    const { id } = await refund.submit();
    const reworded = { agent: 'other-bot', change: { note: 'Second try' } };
    expect(await refund.submit(reworded)).toMatchObject({
      status: 'denied',
      reason: expect.stringContaining(id),
    });
    await rig.resolve(id, 'no');
    expect((await refund.submit(reworded)).status).toBe('succeeded');
    expect([(await refund.submit()).status, refund.effects()]).toEqual(['denied', 1]);
  });

  test('of eight wordings that race for one effect key, one runs; an approved repeat takes the key over', async () => {
    const refund = rig.action(server, 'refund', { charge: 'ch_1', amount: 8 });
    const requests = await Promise.all([...'abcdefgh'].map((note) => refund.submit({ change: { note } })));
    const ran = requests.filter(({ status }) => status !== 'denied');
    expect([ran.length, refund.effects()]).toEqual([1, 1]);
    const { body: repeat } = await post(ran[0].id, 'repeat', { reason: 'Twice', wait: 0 });
    await rig.gateway.waitForStatus(repeat.id, 'pending');
    expect([(await rig.approve(repeat.id)).status, refund.effects()]).toEqual(['succeeded', 2]);
  });

  test('a repeat needs approval, and asking for it again by tool, route or command adds nothing', async () => {
    const charge = once();
    const { id } = await charge.submit();
    const client = await rig.gateway.mcp(server);
    const asked = await client.callTool({
      name: 'countersign_repeat',
      arguments: { id, reason: 'Two seats' },
    });
    const repeatId = asked._meta['countersign/request'].id;
    const waiting = await rig.gateway.waitForStatus(repeatId, 'pending');
    expect(waiting.reason).toContain('It repeats a call that cannot be undone');
    expect(charge.effects()).toBe(1);
    await rig.approve(repeatId);
    expect((await post(id, 'repeat')).body.id).toBe(repeatId);
    expect(JSON.parse((await rig.gateway.cli(['repeat', id, '--json'])).stdout).id).toBe(repeatId);
    expect(charge.effects()).toBe(2);
  });

  test('a request can be withdrawn by tool or route until it is claimed', async () => {
    const charge = once({ ask: true, fault: { after: 'withdraw' } });
    const client = await rig.gateway.mcp(server);
    const first = await charge.hold();
    await client.callTool({ name: 'countersign_withdraw', arguments: { id: first.id } });
    const second = await charge.hold();
    expect((await post(second.id, 'withdraw')).body).toMatchObject({ status: 'withdrawn', executed: 'no' });
    expect([(await rig.gateway.approver().approve(first.id)).status, charge.arrivals()]).toEqual([409, 0]);
    const third = await charge.hold();
    await rig.gateway.approver().approve(third.id);
    await until(charge.effects);
    expect((await post(third.id, 'withdraw')).status).toBe(409);
    charge.mock.openGate('withdraw');
    expect([(await rig.ended(third.id)).status, charge.effects()]).toEqual(['succeeded', 1]);
  });
});
