import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { startGateway, until } from '../support/gateway.js';
import {
  AGENTS,
  call,
  connect,
  GENERATIONS,
  jsonOf,
  requestOf,
  textOf,
  wire,
} from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';

const APPROVE = { action: 'accept', content: { confirm: 'approve' } };
const DIALOG = { channels: ['elicitation', 'api'] };

let gateway, mock;
let items = 0;
/** Arguments that no other test uses. `rule` picks the policy. */
const order = (rule: string, more = {}) => ({ item: `item-${++items}`, rule, ...more });
const effects = ({ item }) => mock.effects('order', { item });
const asks = (rule: string, approvals: object) => ({
  id: rule,
  match: { if: `args.rule == '${rule}'` },
  effect: 'pending',
  approvals,
});
const pendingOf = ({ item }) =>
  until(async () =>
    (await gateway.approver().get('/v1/actions?status=pending')).body.items.find(
      ({ args }) => args.item === item,
    ),
  );

async function votesInReceipt(id: string) {
  const { items: receipts } = (await gateway.approver().get(`/v1/actions/${id}/receipts`)).body;
  return JSON.parse(Buffer.from(receipts.at(-1).payload, 'base64').toString()).predicate.approvals;
}

/** With its tools listed, so that the SDK checks each result against `order`'s output schema. */
async function validating(generation: string, options = {}) {
  const client = await connect(gateway, generation, 'shop', options);
  await client.listTools();
  return client;
}

beforeAll(async () => {
  mock = await startMock({ transport: 'http' });
  gateway = await startGateway({
    agents: AGENTS,
    servers: [mock.server('shop'), mock.server('hasty', { timeout: '1500ms' })],
    approvals: { hold: '200ms', max_prompts: { count: 1000, per: '1m' } },
    policies: [
      asks('held', { hold: '50s' }),
      asks('brief', {}),
      asks('expiring', { hold: '50s', expires: '500ms' }),
      asks('dialog', { ...DIALOG, hold: '50s' }),
      asks('brief-dialog', DIALOG),
      asks('dialog-only', { channels: ['elicitation'] }),
      asks('token', { channels: ['token'] }),
      asks('brief-token', { channels: ['token'] }),
      { id: 'never', match: { if: "args.rule == 'never'" }, effect: 'deny' },
      { id: 'all', match: {}, effect: 'allow' },
    ],
  });
}, 180_000);

afterAll(() => Promise.all([gateway?.stop(), mock?.stop()]));

describe.each(GENERATIONS)('a %s client', (generation) => {
  test('is held with progress, and gets the result when a person approves', async () => {
    const dialogs: unknown[] = [];
    const client = await validating(generation, {
      answer: async (question) => (dialogs.push(question), APPROVE),
    });
    const args = order('held');
    const progress: string[] = [];
    const options = { onprogress: ({ message }) => progress.push(message) };
    const held = client.callTool(
      { name: 'order', arguments: args },
      ...(generation === 'sessions' ? [undefined, options] : [options]),
    );
    const { id } = await pendingOf(args);
    await until(() => progress.find((message) => message.includes(id)));
    expect(effects(args)).toEqual([]);
    await gateway.approver().approve(id);
    expect((await held).structuredContent.item).toBe(args.item);
    expect([effects(args).length, dialogs]).toEqual([1, []]);
  });

  test('reads denied, expired, waiting and unknown as error results that pass its validation', async () => {
    const client = await validating(generation);
    const cases = {
      denied: order('never'),
      expired: order('expiring'),
      pending: order('brief'),
      ambiguous: order('all', { fault: 'reset' }),
    };
    await Promise.all(
      Object.entries(cases).map(async ([status, args]) => {
        const result = await call(client, 'order', args);
        expect([result.isError, result.structuredContent, requestOf(result).status]).toEqual([
          true,
          undefined,
          status,
        ]);
        expect(textOf(result)).toContain(requestOf(result).id);
      }),
    );
  });

  test('approves in its own dialog, which shows the action, and the receipt says so', async () => {
    const forms: any[] = [];
    const client = await validating(generation, {
      answer: async ({ params }) => (forms.push(params), APPROVE),
    });
    const args = order('dialog');
    const result = await call(client, 'order', args);
    expect([result.structuredContent.item, effects(args).length]).toEqual([args.item, 1]);
    expect(forms).toMatchObject([
      {
        message: expect.stringContaining(args.item),
        requestedSchema: {
          required: ['confirm'],
          properties: { confirm: { description: expect.stringContaining(args.item) } },
        },
      },
    ]);
    expect(await votesInReceipt(requestOf(result).id)).toMatchObject([
      { channel: 'elicitation', proof_of_person: false },
    ]);
  });

  test.concurrent.each([
    ['declines', { ...APPROVE, action: 'decline' }],
    ['cancels', { action: 'cancel' }],
    ['accepts an empty form', { action: 'accept', content: {} }],
  ])('that %s casts no vote, and a person can still approve', async (_what, reply) => {
    let asked = false;
    const client = await validating(generation, { answer: async () => ((asked = true), reply) });
    const args = order('dialog');
    let notices = 0;
    const options = { onprogress: () => asked && notices++ };
    const held = client.callTool(
      { name: 'order', arguments: args },
      ...(generation === 'sessions' ? [undefined, options] : [options]),
    );
    await until(() => notices);
    const { id, approvals } = await pendingOf(args);
    expect([approvals, effects(args)]).toEqual([[], []]);
    await gateway.approver().approve(id);
    expect(requestOf(await held).status).toBe('succeeded');
    expect(await votesInReceipt(id)).toMatchObject([{ channel: 'api', proof_of_person: true }]);
  });

  test('confirms with the token from the preview, once, and for that request only', async () => {
    const [client, stranger] = await Promise.all([
      validating(generation),
      validating(generation, { agent: 'other-bot' }),
    ]);
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('countersign_confirm');
    const [args, otherArgs] = [order('token'), order('token')];
    const [preview, other] = await Promise.all([args, otherArgs].map((each) => call(client, 'order', each)));
    const { id } = requestOf(preview);
    const [token] = /cst_[\w-]+/.exec(textOf(preview))!;
    for (const [who, confirmation] of [
      [client, { id, token: 'cst_guess' }],
      [client, { id: requestOf(other).id, token }],
      [stranger, { id, token }],
    ]) {
      expect((await call(who, 'countersign_confirm', confirmation)).isError).toBe(true);
    }
    expect(effects(args)).toEqual([]);
    expect(jsonOf(await call(client, 'countersign_confirm', { id, token })).item).toBe(args.item);
    expect((await call(client, 'countersign_confirm', { id, token })).isError).toBe(true);
    expect([effects(args).length, effects(otherArgs).length]).toEqual([1, 0]);
    expect(await votesInReceipt(id)).toMatchObject([{ channel: 'token', proof_of_person: false }]);
  });
});

test('a token is worth nothing once its request has expired, not even for the next attempt', async () => {
  const client = await validating('sessions');
  const args = order('brief-token');
  const preview = await call(client, 'order', args);
  const [token] = /cst_[\w-]+/.exec(textOf(preview))!;
  const { id } = requestOf(preview);
  await gateway.expire(id);
  const late = await call(client, 'countersign_confirm', { id, token });
  expect([late.isError, textOf(late)]).toEqual([true, expect.stringContaining('expired')]);
  const next = requestOf(await call(client, 'order', args));
  expect(next.id).not.toBe(id);
  expect((await call(client, 'countersign_confirm', { id: next.id, token })).isError).toBe(true);
  expect(effects(args)).toEqual([]);
});

describe('a dialog that stays open', () => {
  test('does not keep a person from releasing the call, and is then taken down', async () => {
    let dialog: AbortSignal | undefined;
    const answer = (_question, { signal }) => ((dialog = signal), new Promise(() => {}));
    const args = order('dialog');
    const held = call(await validating('sessions', { answer }), 'order', args);
    await until(() => dialog);
    await gateway.approver().approve((await pendingOf(args)).id);
    expect(requestOf(await held).status).toBe('succeeded');
    await until(() => dialog?.aborted);
  });

  test('leaves the action pending when the hold ends', async () => {
    const args = order('brief-dialog');
    const result = await call(
      await validating('sessions', { answer: () => new Promise(() => {}) }),
      'order',
      args,
    );
    expect([requestOf(result).status, effects(args)]).toEqual(['pending', []]);
  });

  test('can be answered only by the agent and for the tool that got its requestState, once', async () => {
    const params = { name: 'order', arguments: order('dialog') };
    const own = wire(gateway, 'shop');
    const { requestState, inputRequests } = (await own.statelessCall(params, { elicitation: {} })).result;
    const answered = {
      ...params,
      requestState,
      inputResponses: { [Object.keys(inputRequests)[0]]: APPROVE },
    };
    const stranger = wire(gateway, 'shop', { token: gateway.agentToken('other-bot') });
    for (const [who, change] of [
      [stranger, {}],
      [own, { name: 'charge' }],
      [own, { requestState: 'guess' }],
    ] as any) {
      expect(textOf((await who.statelessCall({ ...answered, ...change })).result)).toMatch(
        /did not use the input/,
      );
    }
    expect(effects(params.arguments)).toEqual([]);
    expect(requestOf((await own.statelessCall(answered)).result).status).toBe('succeeded');
    expect(textOf((await own.statelessCall(answered)).result)).toMatch(/did not use the input/);
    expect(effects(params.arguments)).toHaveLength(1);
  });
});

test('a client with no dialog is denied when the dialog is the only channel', async () => {
  expect(requestOf(await call(await validating('sessions'), 'order', order('dialog-only'))).status).toBe(
    'denied',
  );
});

test('an action approved after its client has left runs, and its result can be had by repeating the call or by id', async () => {
  const args = order('held');
  const leave = new AbortController();
  const body = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'order', arguments: args } };
  const held = await wire(gateway, 'shop').open('POST', body, {}, leave.signal);
  expect(held.headers.get('content-type')).toBe('text/event-stream');
  const { id } = await pendingOf(args);
  leave.abort();
  await gateway.approver().approve(id);
  await gateway.waitForStatus(id, 'succeeded');
  const client = await validating('sessions');
  expect(textOf(await call(client, 'order', args))).toContain(args.item);
  expect(jsonOf(await call(client, 'countersign_status', { id })).item).toBe(args.item);
  expect(effects(args)).toHaveLength(1);
});

test('a waiting call can be withdrawn, and a finished one repeated on purpose', async () => {
  const client = await validating('sessions');
  const waiting = requestOf(await call(client, 'order', order('brief')));
  expect(requestOf(await call(client, 'countersign_withdraw', { id: waiting.id })).status).toBe('withdrawn');
  const args = order('all');
  const { id } = requestOf(await call(client, 'order', args));
  expect(textOf(await call(client, 'countersign_repeat', { id }))).toContain('"reason"');
  const repeat = requestOf(await call(client, 'countersign_repeat', { id, reason: 'Two were wanted' }));
  await gateway.waitForStatus(repeat.id, 'pending');
  await gateway.approver().approve(repeat.id);
  await gateway.waitForStatus(repeat.id, 'succeeded');
  expect(effects(args)).toHaveLength(2);
});

test("a running call outlasts the hold, and only its server's timeout ends it", async () => {
  const client = await connect(gateway, 'sessions');
  const [slow, stalled] = await Promise.all([
    call(client, 'shop__order', order('all', { fault: { after: 1500 } })),
    call(client, 'hasty__order', order('all', { fault: 'stall' })),
  ]);
  expect([requestOf(slow).status, requestOf(stalled).status]).toEqual(['succeeded', 'ambiguous']);
});

test('a client that cancels a sent write and sends it again on a new session joins it', async () => {
  const args = order('all', { fault: { after: 'resent' } });
  const cancel = new AbortController();
  const first = (await validating('sessions')).callTool({ name: 'order', arguments: args }, undefined, {
    signal: cancel.signal,
  });
  await until(() => effects(args)[0]);
  cancel.abort();
  await expect(first).rejects.toThrow();
  const second = call(await validating('sessions'), 'order', args);
  mock.openGate('resent');
  expect(requestOf(await second).status).toBe('succeeded');
  expect(mock.calls('order', { item: args.item })).toHaveLength(1);
});

test('on SIGTERM a held call hears "waiting", and a sent write still gets its result', async () => {
  const client = await validating('sessions');
  const [waiting, running] = [order('held'), order('all', { fault: { after: 'stopping' } })];
  const [held, sent] = [call(client, 'order', waiting), call(client, 'order', running)];
  await Promise.all([pendingOf(waiting), until(() => effects(running)[0])]);
  const exited = gateway.kill('SIGTERM');
  expect(requestOf(await held).status).toBe('pending');
  mock.openGate('stopping');
  expect(requestOf(await sent).status).toBe('succeeded');
  expect((await exited).code).toBe(0);
});
