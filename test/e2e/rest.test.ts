import { describe, expect, test } from '@jest/globals';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { createClient } from '../../src/sdk/index.js';
import { gatedMock, member } from '../support/gated-mock.js';
import { eventually, until } from '../support/gateway.js';

const IN_FLIGHT = 8;

const rig = gatedMock({
  agents: [member('ci-bot'), member('other-bot')],
  approvers: [member('dev-1')],
  limits: { depth: 20, in_flight: IN_FLIGHT },
  approvals: { max_prompts: { count: 1000, per: '1m' } },
  policies: [
    { id: 'ask', match: { tool: 'refund' }, effect: 'pending' },
    { id: 'never', match: { tool: 'delete' }, effect: 'deny' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
});

const agent = () => rig.gateway.agent();
const approver = () => rig.gateway.approver();
const charge = (note: string, more?: object) => agent().submit('pay', 'charge', { amount: 1, note }, more);
const refund = (note: string, more = {}) => rig.pending('refund', { charge: note, amount: 1, note, ...more });
const codeOf = ({ status, body }) => [status, body.code];

describe('actions', () => {
  test('an allowed call runs once, and the same call again gets its result', async () => {
    const [first, second] = [await charge('once'), await charge('once')];
    expect(first).toMatchObject({
      status: 200,
      body: { status: 'succeeded', executed: 'yes', duplicate: false },
    });
    expect(second.body).toMatchObject({ id: first.body.id, duplicate: true, result: first.body.result });
    expect(rig.effects('once')).toBe(1);
  });

  test('a denial is an answer with a receipt, not an HTTP error', async () => {
    const { status, body } = await agent().submit('pay', 'delete', { key: 'a' });
    expect([status, body.status, body.policy_id]).toEqual([200, 'denied', 'never']);
    expect(await rig.receipts(body.id)).toMatchObject([{ status: 'denied', executed: 'no' }]);
    expect(rig.mock.calls('delete')).toEqual([]);
  });

  test('a held call is 202, and the typed client waits for its approval', async () => {
    const call = { server: 'pay', tool: 'refund', args: { charge: 'c', amount: 1, note: 'held' } };
    const { status, body } = await agent().post('/v1/actions', { ...call, wait: 0 });
    expect(status).toBe(202);
    const { url } = rig.gateway;
    const ended = createClient({ url, token: rig.gateway.agentToken() }).ended(body.id);
    await rig.gateway.waitForStatus(body.id, 'pending');
    expect(rig.effects('held')).toBe(0);
    await createClient({ url, token: rig.gateway.approverToken() }).approve(body.id, { hash: body.hash });
    expect(await ended).toMatchObject({ status: 'succeeded', approvals: [{ by: 'dev-1', channel: 'api' }] });
    expect(rig.effects('held')).toBe(1);
  });

  test('the Idempotency-Key header is the same key as the field', async () => {
    const call = { server: 'pay', tool: 'charge', args: { amount: 1, note: 'keyed' } };
    const send = (key: string, more = {}) =>
      agent().post('/v1/actions', { ...call, ...more }, { 'idempotency-key': key });
    const first = await charge('keyed', { idempotency_key: 'k1' });
    for (const key of ['k1', '"k1"']) expect((await send(key)).body.id).toBe(first.body.id);
    expect(codeOf(await send('k2', { idempotency_key: 'k3' }))).toEqual([400, 'invalid_request']);
    expect(codeOf(await send('k1', { args: { amount: 2, note: 'keyed' } }))).toEqual([
      409,
      'idempotency_key_reused',
    ]);
    expect(rig.effects('keyed')).toBe(1);
    await send('k2');
    expect(rig.effects('keyed')).toBe(2);
  });

  test('a valid traceparent reaches the upstream, and a malformed one is dropped', async () => {
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    async function seenUpstream(value: string) {
      const { body } = await agent().post(
        '/v1/actions',
        { server: 'pay', tool: 'echo' },
        { traceparent: value },
      );
      return JSON.parse(body.result.content[0].text).headers.traceparent;
    }
    expect(await seenUpstream(traceparent)).toBe(traceparent);
    expect(await seenUpstream(traceparent.replaceAll('a', '0'))).toBeUndefined();
  });

  test('a list pages through every request once, newest first', async () => {
    for (const key of ['a', 'b', 'c']) await agent().submit('pay', 'put', { key, value: 'v' });
    const first = (await agent().get('/v1/actions?status=&tool=put&limit=2&cursor=')).body;
    const second = (await agent().get(`/v1/actions?tool=put&limit=2&cursor=${first.next}`)).body;
    expect([...first.items, ...second.items].map(({ args }) => args.key)).toEqual(['c', 'b', 'a']);
    expect(second.next).toBeNull();
  });

  test('past limits.in_flight a call is refused at once, and runs when sent again later', async () => {
    const slow = { amount: 1, fault: { before: 'overload' } };
    const held = Array.from({ length: IN_FLIGHT }, (_, n) =>
      agent().submit('pay', 'charge', { ...slow, n, note: 'slow' }),
    );
    await until(() => rig.mock.calls('charge', { note: 'slow' }).length === IN_FLIGHT);
    const refused = await charge('one more');
    rig.mock.openGate('overload');
    await Promise.all(held);
    expect([...codeOf(refused), refused.headers.get('retry-after')]).toEqual([503, 'overloaded', '1']);
    expect(rig.effects('one more')).toBe(0);
    expect((await rig.gateway.as().get('/metrics')).text).toContain(
      'countersign_overload_refusals_total{limit="in_flight"} 1\n',
    );
    expect((await charge('one more')).body).toMatchObject({ status: 'succeeded', duplicate: false });
  });
});

describe('callers', () => {
  test("an agent can use none of the approvers' routes, and nobody any route without a token", async () => {
    const { id } = await refund('self');
    const { paths } = (await rig.gateway.as().get('/openapi.json')).body;
    const open: string[] = [];
    for (const [path, operations] of Object.entries<any>(paths)) {
      for (const [method, { description }] of Object.entries<any>(operations)) {
        const statusFor = async (token?: string) =>
          (await rig.gateway.as(token).send(method.toUpperCase(), path.replace('{id}', id))).status;
        if ((await statusFor()) !== 401 || (await statusFor('wrong')) !== 401) open.push(path);
        if (description === "Needs an approver's token.")
          expect(await statusFor(rig.gateway.agentToken())).toBe(403);
      }
    }
    expect(open.sort().join(' ')).toBe(
      '/healthz /metrics /openapi.json /readyz /v1/config-schema /v1/keys /v1/log/checkpoint /v1/sign-in /v1/sign-in',
    );
    for (const path of [`/v1/actions/${id}/approve`, `/approve/${id}`, '/v1/permits', '/v1/resume']) {
      expect(codeOf(await agent().post(path))).toEqual([403, 'forbidden']);
    }
    expect((await agent().get(`/v1/actions/${id}`)).body).toMatchObject({ status: 'pending', approvals: [] });
    expect(rig.effects('self')).toBe(0);
  });

  test("an agent can neither see nor touch another's request", async () => {
    const [waiting, done] = [await refund('private'), (await charge('private')).body];
    const other = rig.gateway.agent('other-bot');
    for (const { id } of [waiting, done]) {
      for (const part of ['', '/receipts', '/events'])
        expect((await other.get(`/v1/actions/${id}${part}`)).status).toBe(404);
      for (const verb of ['withdraw', 'repeat', 'undo'])
        expect((await other.post(`/v1/actions/${id}/${verb}`)).status).toBe(404);
    }
    for (const query of ['', 'agent=ci-bot', `q=${done.id}`])
      expect((await other.get(`/v1/actions?${query}`)).body.items).toEqual([]);
    expect(rig.effects('private')).toBe(1);
  });

  test('an approver cannot call tools', async () => {
    expect((await approver().submit('pay', 'charge', { amount: 1, note: 'approver' })).status).toBe(403);
    expect((await approver().post('/mcp/pay', { jsonrpc: '2.0', id: 1, method: 'ping' })).status).toBe(403);
    expect(rig.effects('approver')).toBe(0);
  });
});

describe('bad input', () => {
  const call = (fields: string) => `{"server":"pay","tool":"charge",${fields}}`;

  test.each([
    [call('"arguments":{}'), 400, 'invalid_request', 'arguments'],
    [call('"args":[1]'), 400, 'invalid_request', 'args'],
    [call('"wait":-1'), 400, 'invalid_request', 'wait'],
    ['null', 400, 'invalid_request', 'object'],
    ['{"server":"pay","tool":"a\\u0000"}', 400, 'invalid_request', 'tool'],
    ['{"server":"nowhere","tool":"charge"}', 404, 'unknown_server', 'nowhere'],
    [call('"args":{"amount":1e10000}'), 400, 'unsafe_number', 'exponent'],
    [call(`"args":{"amount":1,"a":${'['.repeat(22)}${']'.repeat(22)}}`), 400, 'too_deep', 'limits.depth'],
    [call('"args":{"amount":1,"a":"\\ud800"}'), 400, 'invalid_request', 'surrogate'],
  ])('%s is refused', async (body, status, code, cause) => {
    const before = rig.mock.calls().length;
    const answer = await agent().post('/v1/actions', body);
    expect([...codeOf(answer), answer.body.detail]).toEqual([status, code, expect.stringContaining(cause)]);
    expect(rig.mock.calls()).toHaveLength(before);
  });

  test.each([
    ['/v1/actions?status=waiting', 400],
    ['/v1/actions?stauts=pending', 400],
    ['/v1/actions?limit=0', 400],
    ['/v1/actions?cursor=nonsense', 400],
    ['/v1/actions/%00', 404],
    ['/v1/actions/%E0', 400],
    ['/v1/log/inclusion?index=5&size=2', 400],
    ['/v1/log/consistency?from=1&to=9007199254740991', 400],
    ['/v1/pause', 405],
    ['/v1/nothing', 404],
  ])('GET %s is %i', async (path, status) => {
    expect(await approver().get(path)).toMatchObject({
      status,
      body: { status, detail: expect.any(String) },
    });
  });
});

describe("ctrl's routes", () => {
  test('approve waits for the run, and names the holder of the token', async () => {
    const { id } = await refund('ctrl');
    const summary = { id, server: 'pay', tool: 'refund', env: 'dev', status: 'pending', risk_score: 0 };
    expect((await approver().get('/pending')).body[0]).toEqual({
      ...summary,
      created_at: expect.stringMatching(/:\d\dZ$/),
    });
    const answer = await approver().post(`/approve/${id}?db_path=other.db`, { approved_by: 'human' });
    expect([answer.body, rig.effects('ctrl')]).toEqual([{ ok: true, status: 'executed' }, 1]);
    expect((await approver().get(`/status/${id}`)).body).toMatchObject({
      request: {
        status: 'executed',
        arguments: { note: 'ctrl' },
        result_preview: expect.stringContaining('re_'),
      },
      decision: { decision: 'pending', policy_id: 'ask' },
    });
    expect((await approver().get('/requests?status=executed&limit=-3')).body).toMatchObject([{ id }]);
    expect((await approver().post(`/approve/${id}`)).status).toBe(400);
    expect(await rig.receipts(id)).toMatchObject([{ approvals: [{ by: 'dev-1' }] }]);
  });

  test('deny rejects, and a lost reply is not reported as executed or failed', async () => {
    const [denied, lost] = [await refund('ctrl deny'), await refund('ctrl lost', { fault: 'reset' })];
    expect((await approver().send('POST', `/deny/${denied.id}`)).body).toEqual({
      ok: true,
      status: 'denied',
    });
    expect((await approver().get('/requests?status=denied')).body[0].id).toBe(denied.id);
    expect(await approver().post(`/approve/${lost.id}`)).toMatchObject({
      status: 500,
      body: { status: 'ambiguous' },
    });
    expect([rig.effects('ctrl deny'), rig.effects('ctrl lost')]).toEqual([0, 1]);
  });
});

test('metrics count outcomes and duplicates, and hold nothing that an agent wrote', async () => {
  const scrape = async () => (await rig.gateway.as().get('/metrics')).text as string;
  const sum = (text: string, name: string) =>
    text
      .split('\n')
      .filter((line) => line.startsWith(`countersign_${name}`))
      .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
  const before = await scrape();
  await charge('agent-text');
  await charge('agent-text');
  await agent().submit('pay', 'agent-text');
  await agent().submit('pay', 'charge', { amount: 1, fault: 'reset' });
  await refund('agent-text');
  await eventually(
    async () => {
      const after = await scrape();
      const names = [
        'requests_total{server="pay",status="succeeded"',
        'request_duration_seconds_count{server="pay",status="succeeded"',
        'duplicates_prevented_total',
        'unknown_outcomes',
        'pending_requests',
      ];
      expect(names.map((name) => sum(after, name) - sum(before, name))).toEqual([1, 1, 1, 1, 1]);
      expect(sum(after, 'oldest_pending_seconds')).toBeGreaterThan(0);
      expect(after).not.toContain('agent-text');
    },
    { timeoutMs: 10_000 },
  );
});

test('every GET answers as /openapi.json describes it', async () => {
  const api = (await rig.gateway.as().get('/openapi.json')).body;
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(api, 'api');
  const { id } = (await charge('described')).body;
  const budgets = [{ id: 'calls', limit: 1, per: '1h' }];
  await agent().post('/v1/grants', {
    name: 'sub',
    allow: [{ server: '*', tool: '*' }],
    expires: '1h',
    budgets,
  });
  const queries = { '/v1/log/inclusion': '?index=0&size=1', '/v1/log/consistency': '?from=1&to=1' };
  for (const [path, { get }] of Object.entries<any>(api.paths).filter(([, { get }]) => get)) {
    const { status, headers, body } = await approver().get(path.replace('{id}', id) + (queries[path] ?? ''));
    expect([path, status]).toEqual([path, 200]);
    const [type, { schema }] = Object.entries<any>(get.responses[200].content)[0];
    expect(headers.get('content-type')).toContain(type);
    ajv.validate(schema.$ref ? { $ref: `api${schema.$ref}` } : schema, body);
    expect([path, ajv.errors]).toEqual([path, null]);
  }
});
