import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { createClient, NotRunError, protect } from '../../src/sdk/index.js';
import { gatedMock, member } from '../support/gated-mock.js';
import { ROOT, until } from '../support/gateway.js';

const rig = gatedMock((mock) => ({
  servers: [
    mock.server('pay'),
    { name: 'app', transport: 'client', reads: 'direct' },
    { name: 'hasty', transport: 'client', timeout: '200ms', reads: 'direct' },
  ],
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1')],
  approvals: { hold: '0s', max_prompts: { count: 1000, per: '1m' } },
  timing: { sweep: '300ms' },
  policies: [
    { id: 'never', match: { if: 'context.forbidden' }, effect: 'deny' },
    { id: 'ask', match: { if: 'args.ask' }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  tools: [
    { match: { tool: 'shell' }, window: 'none', why_ask: 'It reaches {{ context.reach }}.' },
    { match: { if: "context.reach == 'read'" }, kind: 'read' },
    { match: { if: "context.reach == 'workspace'" }, kind: 'idempotent' },
    { match: { tool: 'erase' }, instead: { tool: 'move', args: {} } },
  ],
  budgets: [{ id: 'seats', match: { tool: 'seat' }, limit: 2, per: '1h' }],
}));

let serial = 0;
const unique = (more = {}) => ({ serial: serial++, ...more });
const submit = async (tool, args, { server = 'app', ...more } = {}) =>
  (await rig.gateway.agent().submit(server, tool, args, more)).body;
const act = (verb, { id }, body = {}, caller = rig.gateway.agent()) =>
  caller.post(`/v1/actions/${id}/${verb}`, body);
const sdk = () => createClient({ url: rig.gateway.url, token: rig.gateway.agentToken() });

describe('claim and report', () => {
  test('of ten racing claims one wins, and its report ends the request with a receipt', async () => {
    const request = await submit('send', unique(), { session: 'window-1', context: { to: 'a' } });
    expect(request).toMatchObject({ status: 'approved', executor: 'client', session: 'window-1' });
    expect((await act('claim', request, {}, rig.gateway.agent('other-bot'))).status).toBe(404);
    expect((await act('report', request, { executed: 'yes' })).body.code).toBe('not_claimed');
    const claims = await Promise.all(Array.from({ length: 10 }, () => act('claim', request)));
    expect(claims.map(({ status }) => status).sort()).toEqual([200, ...Array(9).fill(409)]);

    for (const executed of ['yes', true]) await act('report', request, { executed, result: { sent: 1 } });
    expect((await act('report', request, { executed: 'no' })).body.code).toBe('already_reported');
    expect(await rig.receipts(request.id)).toMatchObject([
      { status: 'succeeded', executor: 'client', session: 'window-1', pins: { to: expect.any(String) } },
    ]);
    expect(await submit('send', request.args)).toMatchObject({ duplicate: true, result: { sent: 1 } });
    const listed = await rig.gateway.approver().get('/v1/actions?session=window-1');
    expect(listed.body.items.map(({ id }) => id)).toEqual([request.id]);
    const run = (await rig.gateway.temporal()).workflow.getHandle(request.hash);
    expect(await run.result()).toEqual({ requestId: request.id, status: 'succeeded' });
  });

  test('nothing can be claimed while it is pending, paused, over budget or in another context', async () => {
    const held = await submit('send', unique({ ask: true }), { context: { head: 'a' } });
    expect((await act('claim', held)).status).toBe(409);
    await rig.gateway.approver().approve(held.id);
    await rig.gateway.approver().post('/v1/pause');
    expect((await act('claim', held)).body).toMatchObject({
      code: 'paused',
      detail: expect.stringMatching(/^dev-1 has paused all writes\. Claim/),
    });
    await rig.gateway.approver().post('/v1/resume');
    expect((await act('claim', held, { context: { head: 'b' } })).body.detail).toMatch(/stale.*head was "a"/);
    expect((await act('claim', held, { context: { head: 'a' } })).status).toBe(409);

    const seats = await Promise.all([1, 2, 3].map(() => submit('seat', unique())));
    const claims = await Promise.all(seats.map((seat) => act('claim', seat)));
    expect(claims.map(({ status }) => status).sort()).toEqual([200, 200, 409]);
  });

  test('with no report it is ambiguous and blocks its twin, until a late report settles it', async () => {
    const request = await submit('send', unique(), { server: 'hasty' });
    await act('claim', request);
    await rig.gateway.waitForStatus(request.id, 'ambiguous');
    expect(await submit('send', request.args, { server: 'hasty' })).toMatchObject({ id: request.id });
    expect((await act('report', request, { executed: 'no' })).body).toMatchObject({
      status: 'failed',
      executed: 'no',
    });
    expect((await submit('send', request.args, { server: 'hasty' })).status).toBe('approved');
  });

  test('a direct read has no run unless its report is overdue', async () => {
    const read = (server) => submit('shell', unique(), { server, context: { reach: 'read' } });
    const [reported, silent] = [await read('app'), await read('hasty')];
    for (const request of [reported, silent]) expect((await act('claim', request)).status).toBe(200);
    expect((await act('report', reported, { executed: 'yes' })).body).toMatchObject({
      status: 'succeeded',
      temporal_url: null,
    });
    await rig.gateway.waitForStatus(silent.id, 'failed');
    await expect((await rig.gateway.temporal()).workflow.getHandle(reported.hash).describe()).rejects.toThrow(
      /not found/,
    );
  });

  test('it is kept apart from servers that the gateway calls', async () => {
    const sent = await submit('charge', { amount: 1, note: 'apart', ask: true }, { server: 'pay' });
    expect((await act('claim', sent)).body.code).toBe('not_claimable');
    await expect(
      protect(sdk(), { server: 'pay', tool: 'charge' }, () => 1)({ amount: 2, note: 'apart' }),
    ).rejects.toThrow('transport: client');
    expect(rig.effects('apart')).toBe(0);
    expect((await submit('erase', unique())).status).toBe('denied');
    await expect(rig.gateway.mcp('app')).rejects.toThrow('There is no server');
    const { tools } = await (await rig.gateway.mcp()).listTools();
    expect(tools.filter(({ name }) => name.startsWith('app'))).toEqual([]);
  });
});

describe('window: none', () => {
  const shell = (args, reach, more = {}) => submit('shell', args, { context: { reach }, ...more });

  test('an ended request never answers its twin, but for a rejection that was not heard', async () => {
    const ran = await shell(unique(), 'outside');
    await act('claim', ran);
    await act('report', ran, { executed: 'unknown' });
    expect(await shell(ran.args, 'outside')).toMatchObject({ status: 'approved', duplicate: false });

    const held = await shell(unique({ ask: true }), 'outside');
    expect(held.reason).toContain('It reaches outside.');
    await rig.gateway.approver().reject(held.id);
    expect(await shell(held.args, 'outside')).toMatchObject({ id: held.id, status: 'rejected' });
    const again = await shell(held.args, 'outside', { session: 'a' });
    expect(again).toMatchObject({ status: 'pending', duplicate: false });
    await rig.gateway.approver().approve(again.id);
    expect((await shell(held.args, 'outside', { session: 'b' })).status).toBe('pending');
    expect(await shell(held.args, 'outside', { session: 'a' })).toMatchObject({
      id: again.id,
      status: 'approved',
    });
  });

  test.each([
    ['workspace', 'approved'],
    ['outside', 'pending'],
  ])('after a %s call that never reported, the same one is %s', async (reach, status) => {
    for (const server of ['app', 'hasty']) {
      const first = await shell(unique(), reach, { server });
      await act('claim', first);
      if (server === 'hasty') await rig.gateway.waitForStatus(first.id, 'ambiguous');
      const second = await shell(first.args, reach, { server });
      expect([second.status, second.reason?.includes(first.id) ?? false]).toEqual([
        status,
        status === 'pending',
      ]);
    }
  });
});

describe('protect', () => {
  function counted(options = {}, work = () => ({ done: true })) {
    const calls = [];
    const fn = protect(
      sdk(),
      { server: 'app', tool: 'send', ...options },
      (args) => (calls.push(args), work()),
    );
    return { calls, fn };
  }

  test('racing calls run the function once, and the others are told so', async () => {
    const { calls, fn } = counted();
    const args = unique();
    const ends = await Promise.allSettled([fn(args), fn(args), fn(args)]);
    expect(calls).toEqual([args]);
    const refused = ends.flatMap(({ reason }) => reason ?? []);
    expect(refused.map((error) => [error instanceof NotRunError, error.value])).toEqual(
      Array(2).fill([true, { done: true }]),
    );
    expect(refused[0].message).toMatch(/^DUPLICATE/);
  });

  test('under its own key, a repeat returns the first value', async () => {
    const { calls, fn } = counted({ idempotencyKey: ({ serial }) => `key-${serial}` });
    const args = unique();
    expect([await fn(args), await fn(args), calls.length]).toEqual([{ done: true }, { done: true }, 1]);
  });

  test('it waits through a restart, and runs what was approved though the object has changed', async () => {
    let waiting;
    const { calls, fn } = counted({ onWaiting: (request) => (waiting = request) });
    const args = unique({ ask: true, amount: 1 });
    const value = fn(args);
    await until(() => waiting);
    args.amount = 1000;
    await rig.gateway.restart();
    await rig.gateway.approver().approve(waiting.id);
    expect([await value, calls]).toMatchObject([{ done: true }, [{ amount: 1 }]]);
  });

  test('a denial runs nothing, and after an error the same call needs approval', async () => {
    const denied = counted({ context: () => ({ forbidden: true }) });
    await expect(denied.fn(unique())).rejects.toThrow('did NOT run');
    const onWaiting = ({ id }) => rig.gateway.approver().reject(id, { comment: 'It went out' });
    const failing = counted({ onWaiting }, () => Promise.reject(new Error('Timed out')));
    const args = unique();
    await expect(failing.fn(args)).rejects.toThrow('Timed out');
    await expect(failing.fn(args)).rejects.toThrow('It went out');
    expect([denied.calls.length, failing.calls.length]).toEqual([0, 1]);
  });
});

describe('the examples in the guide', () => {
  const guide = readFileSync(join(ROOT, 'docs/guides/own-tools.md'), 'utf8');

  async function run(program, language, file, ending) {
    const [, example] = new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, 's').exec(guide);
    writeFileSync(join(rig.gateway.folder, file), example + ending);
    const env = {
      ...process.env,
      COUNTERSIGN_URL: rig.gateway.url,
      COUNTERSIGN_TOKEN: rig.gateway.agentToken(),
    };
    return (await promisify(execFile)(program, [file], { cwd: rig.gateway.folder, env })).stdout;
  }

  test('LangChain: a model that repeats its call is told that nothing ran', async () => {
    const modules = join(rig.gateway.folder, 'node_modules');
    mkdirSync(modules);
    for (const name of ['@langchain', 'langchain', 'zod'])
      symlinkSync(join(ROOT, 'node_modules', name), join(modules, name));
    symlinkSync(ROOT, join(modules, 'countersign'));
    const printed = await run(
      process.execPath,
      'js',
      'agent.mjs',
      `
      const { createAgent, FakeToolCallingModel } = await import('langchain');
      const call = (id) => [{ name: 'refund', args: { charge: 'ch_js', amount: 5 }, id }];
      const model = new FakeToolCallingModel({ toolCalls: [call('1'), call('2'), []] });
      const tools = [refundTool(() => (console.log('ran'), 'Refunded'))];
      const { messages } = await createAgent({ model, tools }).invoke({ messages: ['Refund it'] });
      for (const { type, text } of messages) if (type === 'tool') console.log(text);`,
    );
    expect(printed).toMatch(/^ran\nRefunded\n.*DUPLICATE/);
  });

  test('Python: it runs once', async () => {
    const ending = `
for _ in range(2):
    try: protected("refund", {"charge": "ch_py"}, lambda charge: print("ran") or "Refunded")
    except RuntimeError as error: print(error)
`;
    expect(await run('python3', 'python', 'agent.py', ending)).toMatch(
      /^ran\nNot run now: .* is succeeded\n$/,
    );
  });
});
