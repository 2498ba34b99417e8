import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { until } from '../support/gateway.js';
import { ExactNumber, stringifyJson } from '../../src/core/json.js';
import { cleanUp, fakeCaller, jsonOf, mockedUpstreams, ROUTE } from '../support/upstream-rig.js';

const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';

describe.each([
  ['stdio', []],
  ['http', []],
  ['http', ['--sse']],
])('over %s %j', (transport, flags) => {
  let rig;
  beforeAll(async () => {
    rig = await mockedUpstreams(transport, {
      flags,
      limits: { result_bytes: 6_000_000, bytes_in_flight: 1_000_000 },
    });
  });
  afterAll(cleanUp);

  const lostAtOnce =
    transport === 'stdio'
      ? ['exit', 'bad_json']
      : ['reset', 'cut', 'empty_sse', 'bad_json', 'wrong_id', 'redirect'].concat(
          [400, 421, 429, 502].map((status) => ({ kind: 'status', status })),
        );

  test.each(lostAtOnce)(
    '%j after the effect is lost, well before the timeout, and sent once',
    async (fault) => {
      const note = JSON.stringify(fault);
      const reply = await rig.call('charge', { amount: 1, note, fault });
      expect(reply).toEqual({ kind: 'lost', cause: expect.any(String) });
      expect((await rig.call('list_keys')).kind).toBe('result');
      expect(rig.mock.calls('charge', { note })).toHaveLength(1);
    },
  );

  test('errors and isError results come back as they are', async () => {
    expect(await rig.call('charge', { amount: 1, fault: { kind: 'rpc_error', code: -32000 } })).toEqual({
      kind: 'rpc_error',
      error: { code: -32000, message: 'Scripted error' },
    });
    const result = { content: [{ type: 'hologram', depth: 3 }], isError: true, novel: { a: 1 } };
    expect(await rig.call('reply', { result })).toEqual({ kind: 'result', result });
  });

  test('a write that times out is not cancelled, even when its caller goes, and its late reply is kept', async () => {
    const caller = fakeCaller();
    const reply = await rig.call(
      'charge',
      { amount: 2, fault: { after: 'late' } },
      { timeoutMs: 1000, caller },
    );
    expect(reply).toMatchObject({ kind: 'lost', cause: 'no reply came within 1s' });
    caller.leave();
    rig.mock.openGate('late');
    expect(jsonOf(await reply.late)).toMatchObject({ amount: 2 });
    expect(rig.mock.notices('notifications/cancelled')).toEqual([]);
  });

  test('a read is cancelled when its caller goes', async () => {
    const caller = fakeCaller();
    const reply = rig.call('echo', { note: 'slow', fault: 'stall' }, { harmless: true, caller });
    await until(() => rig.mock.calls('echo', { note: 'slow' }).length);
    caller.leave();
    expect((await reply).kind).toBe('lost');
    await until(() => rig.mock.notices('notifications/cancelled').length === 1);
  });

  test('a read that times out says so with `late`, and is not listened for', async () => {
    const { late } = await rig.call('echo', { fault: 'stall' }, { harmless: true, timeoutMs: 500 });
    expect(await late).toEqual({ kind: 'lost', cause: 'no reply came within 500ms' });
  });

  test('large integers keep their digits both ways', async () => {
    const id = new ExactNumber('9007199254740993');
    expect(jsonOf(await rig.call('echo', { id })).raw).toContain('"id":9007199254740993');
    const reply = await rig.call('reply', { result: { id: 'raw:9007199254740995' } });
    expect(stringifyJson(reply.result)).toBe('{"id":9007199254740995}');
  });

  test('3 MB goes out and 5 MB comes back; a reply past the limit spoils only its own call', async () => {
    const reply = await rig.call('echo', { text: 'é'.repeat(1_250_000) });
    expect(jsonOf(reply).args.text === 'é'.repeat(1_250_000)).toBe(true);
    const [over, under] = await Promise.all([
      rig.call('blob', { bytes: 6_000_001 }),
      rig.call('blob', { bytes: 5_999_000 }),
    ]);
    expect(over).toEqual({ kind: 'lost', cause: expect.stringContaining('limits.result_bytes') });
    expect(under.result.content[0].text).toHaveLength(5_999_000);
  });

  test('replies that together pass limits.bytes_in_flight all arrive whole', async () => {
    const replies = await Promise.all([1, 2, 3, 4].map(() => rig.call('blob', { bytes: 2_000_000 })));
    expect(replies.map((reply) => reply.result?.content[0].text.length)).toEqual(Array(4).fill(2_000_000));
  });

  test("traceparent and the caller's _meta go along, and what describes the first hop does not", async () => {
    const meta = {
      mine: 1,
      progressToken: 'theirs',
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    };
    const seen = jsonOf(await rig.call('echo', {}, { traceparent: TRACEPARENT, meta }));
    expect(seen.meta).toEqual({ mine: 1, traceparent: TRACEPARENT });
    expect(seen.headers?.traceparent).toBe(transport === 'http' ? TRACEPARENT : undefined);
    expect(jsonOf(await rig.call('echo', {}, { traceparent: 'a\r\nb: c' })).meta).toBeUndefined();
  });
});

describe('what certainly did not arrive', () => {
  afterEach(cleanUp);

  test.each(['stdio', 'http'])('over %s, sendBy passes while the handshake is made', async (transport) => {
    const { call, mock } = await mockedUpstreams(transport);
    const reply = call('charge', { amount: 1 }, { sendBy: Date.now() + 50 });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
    expect(await reply).toEqual({
      kind: 'not_sent',
      cause: 'the time allowed for sending had passed',
      code: 'too_late',
    });
    await call('list_keys');
    expect(mock.calls('charge')).toEqual([]);
  });

  test('a write that waits behind a full pipe does not leave after sendBy', async () => {
    const { call, mock } = await mockedUpstreams('stdio');
    const { pid } = jsonOf(await call('echo'));
    process.kill(pid, 'SIGSTOP');
    const large = call('append', { text: 'x'.repeat(2_000_000) });
    const sendBy = Date.now() + 200;
    const queued = call('charge', { amount: 1 }, { sendBy });
    await until(() => Date.now() > sendBy);
    process.kill(pid, 'SIGCONT');
    expect([(await large).kind, (await queued).kind]).toEqual(['result', 'not_sent']);
    expect(mock.calls('charge')).toEqual([]);
  });

  test('a closed port is not_sent; after a restart the session is made anew and the write arrives once', async () => {
    const { call, mock, upstreams } = await mockedUpstreams('http');
    await upstreams.describe(ROUTE);
    await mock.kill();
    expect(await call('charge', { amount: 1 })).toMatchObject({ kind: 'not_sent' });
    expect(upstreams.states()).toMatchObject([{ state: 'down', problem: expect.stringMatching(/base_url/) }]);
    await mock.start();
    expect((await call('charge', { amount: 1 })).kind).toBe('result');
    expect(mock.effects()).toHaveLength(1);
    expect(upstreams.states()).toEqual([{ name: 'mock', state: 'up', connections: 1 }]);
  });

  test('404 for the session means one new handshake and one resend; 401 and 403 mean none', async () => {
    const { call, mock } = await mockedUpstreams('http');
    mock.failNext({ kind: 'status', status: 404, commit: false });
    expect((await call('charge', { amount: 1 })).kind).toBe('result');
    expect([mock.notices('initialize').length, mock.effects().length]).toEqual([2, 1]);
    for (const status of [401, 403, 404]) {
      const reply = await call('charge', {
        amount: status,
        fault: { kind: 'status', status, commit: false },
      });
      expect(reply.kind).toBe('not_sent');
      expect(mock.calls('charge', { amount: status })).toHaveLength(status === 404 ? 2 : 1);
    }
  });

  test('listening for a late reply ends after timing.late_reply', async () => {
    const { call } = await mockedUpstreams('stdio', { timing: { late_reply: '50ms' } });
    const reply = await call('charge', { amount: 1, fault: 'wrong_id' }, { timeoutMs: 50 });
    expect(await reply.late).toEqual({ kind: 'lost', cause: 'no late reply came' });
  });
});
