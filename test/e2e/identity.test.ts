import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { decodeJwt } from 'jose';
import { hashJson } from '../../src/core/hash.js';
import { ROUTES } from '../../src/gateway/rest/router.js';
import { member } from '../support/gated-mock.js';
import { eventually, runCli, startGateway, until } from '../support/gateway.js';
import { wire } from '../support/mcp-clients.js';
import { startMock } from '../support/mock-upstream.js';
import { startProvider } from '../support/oidc.mjs';
import { dashboardAs, startLogin } from '../support/sign-in.js';
import { clickOn, startSlack } from '../support/slack.js';

const ON_REQUESTS = ['see', 'vote', 'resolve', 'repeat', 'undo', 'withdraw'];
const ROLES = ['finance', 'auditor', 'sre', 'support', 'guest'];

let idp, slack, mock, gateway, config, alice, bob;

const tokenOf = (user: string, more = {}) => idp.token(user, { audience: gateway.url, ...more });
const signedIn = (user: string) => dashboardAs(idp, gateway, user);
const refund = (charge: string, more = {}) => ({ charge, amount: 10, ...more });

async function pending(caller, args: object, server = 'pay') {
  const { body } = await caller.submit(server, 'refund', args, { wait: 0 });
  return gateway.waitForStatus(body.id, 'pending');
}

beforeAll(async () => {
  const staff = (...groups) => ({ groups: ['staff', ...groups] });
  const users = {
    alice: staff('finance'),
    bob: staff('finance'),
    carol: staff('finance'),
    root: staff(),
    outsider: {},
  };
  [idp, slack, mock] = await Promise.all([
    startProvider({ users: { ...users, ...Object.fromEntries(ROLES.map((role) => [role, staff(role)])) } }),
    startSlack(),
    startMock(),
  ]);
  const asks = (id, approvals) => ({
    id,
    match: { if: `args.rule == '${id}'` },
    effect: 'pending',
    approvals,
  });
  config = {
    servers: [mock.server('pay', { connection: 'shared' }), mock.server('desk')],
    slack: slack.config,
    oidc: { ...idp.oidc, agents: {}, approvers: { roles: 'claims.groups', if: "'staff' in claims.groups" } },
    approvers: [
      member('root', { roles: ['root'] }),
      { name: 'carol', roles: ['finance'], slack: 'U1' },
      { name: 'auditor', roles: ['auditor'], slack: 'U2' },
    ],
    rights: [
      { roles: ['root'], can: [...ON_REQUESTS, 'pause', 'admin'] },
      { roles: ['finance'], can: ON_REQUESTS, match: { server: 'pay' } },
      { roles: ['auditor'], can: ['see'] },
      { roles: ['sre'], can: ['pause', 'admin'] },
      { roles: ['support'], can: ON_REQUESTS, match: { server: 'd[a-e]s?' } },
      { roles: ['support'], can: ['see'], match: { user: 'bob', server: 'p[x-z]y' } },
    ],
    approvals: { max_prompts: { count: 1000, per: '1m' } },
    policies: [
      { id: 'not-bob', match: { tool: 'append', user: 'b*' }, effect: 'deny' },
      { id: 'own-key', match: { tool: 'delete' }, effect: 'allow', deny: 'args.key != user' },
      asks('two', { roles: ['finance'], quorum: 2 }),
      asks('others', { not_owner: true }),
      asks('token', { channels: ['api', 'token'], quorum: 2 }),
      { id: 'refunds', match: { tool: 'refund' }, effect: 'pending' },
      { id: 'rest', match: {}, effect: 'allow' },
    ],
    tools: [
      { match: { tool: 'charge', if: 'args.order' }, effect_key: '{{ args.order }}' },
      { match: { tool: 'refund' }, target: '{{ args.charge }}' },
      { match: { tool: ['get', 'put'] }, target: '{{ args.key }}' },
      {
        match: { tool: 'put' },
        context: {
          was: { call: { tool: 'get', args: { key: '{{ args.key }}' } }, optional: true, pin: 'seen' },
        },
      },
    ],
  };
  gateway = await startGateway(config);
  idp.allowGateway(gateway.url);
  [alice, bob] = [gateway.as(await tokenOf('alice')), gateway.as(await tokenOf('bob'))];
  await until(() => slack.sockets().length);
}, 150_000);
afterAll(() => Promise.all([gateway?.stop(), idp?.stop(), slack?.stop(), mock?.stop()]));

describe('a client with no token', () => {
  test.each(['', '/mcp', '/mcp/pay'])('is pointed to the provider from "%s"', async (path) => {
    const { status, headers } = await gateway.as().post(path || '/v1/actions');
    const metadata = `${gateway.url}/.well-known/oauth-protected-resource${path}`;
    expect([status, headers.get('www-authenticate')]).toEqual([
      401,
      `Bearer realm="countersign", resource_metadata="${metadata}"`,
    ]);
    expect(await (await fetch(metadata)).json()).toMatchObject({
      resource: gateway.url + path,
      authorization_servers: [idp.issuer],
    });
  });
});

describe('two users of one agent', () => {
  test.each([[{}], [{ idempotency_key: 'same' }]])(
    "get an effect each, and no sight of the other's (%j)",
    async (more) => {
      const args = { amount: 5, note: JSON.stringify(more) };
      const answers = [];
      for (const caller of [alice, bob, alice])
        answers.push((await caller.submit('pay', 'charge', args, more)).body);
      expect(answers.map(({ user, duplicate }) => [user, duplicate])).toEqual([
        ['alice', false],
        ['bob', false],
        ['alice', true],
      ]);
      const effects = mock.effects('charge', args);
      expect(new Set(effects.map(({ pid }) => pid)).size).toBe(2);
      expect(effects).toHaveLength(2);
      expect((await bob.get(`/v1/actions/${answers[0].id}`)).status).toBe(404);
      expect(new Set((await bob.get('/v1/actions')).body.items.map(({ user }) => user))).toEqual(
        new Set(['bob']),
      );
      expect((await bob.get('/v1/actions?user=alice')).body.items).toEqual([]);
    },
  );

  test('share an effect key', async () => {
    const args = { amount: 5, order: 'o_1' };
    await alice.submit('pay', 'charge', args);
    expect((await bob.submit('pay', 'charge', args)).body).toMatchObject({ status: 'denied', result: null });
    expect(mock.effects('charge', args)).toHaveLength(1);
  });

  test('share no rejection and no permit', async () => {
    const rejected = await pending(alice, refund('ch_no'));
    await gateway.approver().reject(rejected.id);
    expect((await pending(bob, refund('ch_no'))).id).not.toBe(rejected.id);

    const permit = {
      agent: 'desk-agent',
      server: 'pay',
      tool: 'refund',
      args: refund('ch_ahead'),
      expires: '1h',
    };
    const carol = await signedIn('carol');
    expect((await carol.send('POST', '/v1/permits', permit)).body.detail).toContain('name the `user`');
    await carol.send('POST', '/v1/permits', { ...permit, user: 'alice' });
    await gateway.reload({ ...config, limits: { depth: 100 } });
    await pending(bob, permit.args);
    expect((await alice.submit('pay', 'refund', permit.args)).body.status).toBe('succeeded');
  });

  test('share no standing approval', async () => {
    const order = {
      agent: 'desk-agent',
      server: 'pay',
      tool: 'refund',
      if: "args.charge == 'ch_standing'",
      expires: '1h',
    };
    const carol = await signedIn('carol');
    expect((await carol.send('POST', '/v1/standing', order)).body.detail).toContain('name the `user`');
    await carol.send('POST', '/v1/standing', { ...order, user: 'alice' });
    await pending(bob, refund('ch_standing'));
    expect((await alice.submit('pay', 'refund', refund('ch_standing'))).body.status).toBe('succeeded');
  });

  test('share no pin', async () => {
    await alice.submit('pay', 'put', { key: 'plan', value: 'one' });
    await bob.submit('pay', 'put', { key: 'plan', value: 'two' });
    expect((await alice.submit('pay', 'put', { key: 'plan', value: 'three' })).body.status).toBe('stale');
  });

  test('share no MCP session', async () => {
    const client = await gateway.mcp('pay', { token: await tokenOf('alice') });
    const ping = async (user) => {
      const peer = wire(gateway, 'pay', { token: await tokenOf(user), session: client.transport.sessionId });
      return (await peer.open('POST', { jsonrpc: '2.0', id: 1, method: 'ping' })).status;
    };
    expect([await ping('alice'), await ping('bob')]).toEqual([200, 404]);
  });

  test('are told apart by `match` and by expressions', async () => {
    const statusOf = async (caller, tool, args) => (await caller.submit('pay', tool, args)).body.status;
    expect([
      await statusOf(alice, 'append', { text: 'a' }),
      await statusOf(bob, 'append', { text: 'a' }),
    ]).toEqual(['succeeded', 'denied']);
    mock.writeFromOutside('put', { key: 'alice', value: '' });
    expect([
      await statusOf(bob, 'delete', { key: 'alice' }),
      await statusOf(alice, 'delete', { key: 'alice' }),
    ]).toEqual(['denied', 'succeeded']);
  });
});

test('a grant keeps the user of its access token, and ends with it', async () => {
  const token = await tokenOf('alice', { lifetime: 600 });
  const terms = { name: 'helper', allow: [{ server: 'pay', tool: '*' }], expires: '8h' };
  const { body: grant } = await gateway.as(token).post('/v1/grants', terms);
  expect(Date.parse(grant.expires_at)).toBe(decodeJwt(token).exp * 1000);
  await gateway.reload({ ...config, limits: { depth: 101 } });
  expect((await gateway.as(grant.token).submit('pay', 'list_keys')).body).toMatchObject({
    status: 'succeeded',
    user: 'alice',
  });
  expect((await bob.get('/v1/grants')).body.items).toEqual([]);
  expect((await bob.delete(`/v1/grants/${grant.id}`)).status).toBe(404);
});

describe('someone who signs in', () => {
  test('counts once in a quorum with their Slack click, by the roles that they had, and is in the receipt', async () => {
    const { id, hash } = await pending(alice, refund('ch_two', { rule: 'two' }));
    const carol = await signedIn('carol');
    expect((await carol.approve(id)).status).toBe(200);
    await slack.interact(clickOn(await until(() => slack.cardOf(id)), 'approve', 'U1'));
    await until(() => slack.ephemerals.some(({ text }) => text.includes('carol has already approved')));

    await carol.send('DELETE', '/dashboard/session');
    expect((await carol.get('/v1/me')).status).toBe(401);
    await gateway.reload({ ...config, approvers: config.approvers.filter(({ name }) => name !== 'carol') });
    await (await signedIn('bob')).approve(id);
    await gateway.waitForStatus(id, 'succeeded');
    await gateway.reload(config);

    const [{ payload }] = (await gateway.approver().get(`/v1/actions/${id}/receipts`)).body.items;
    const signed_in = { issuer: idp.issuer, roles: ['staff', 'finance'] };
    expect(JSON.parse(Buffer.from(payload, 'base64').toString()).predicate).toMatchObject({
      user: 'alice',
      approvals: [
        { by: 'carol', signed_in },
        { by: 'bob', signed_in },
      ],
    });
    const { action } = (await gateway.approver().get(`/v1/actions/${id}/action`)).body;
    expect([action.user, hashJson(action)]).toEqual(['alice', hash]);
  });

  test('counts once in a quorum with the confirmation in their own client', async () => {
    const client = await gateway.mcp('pay', { token: await tokenOf('alice') });
    const { content } = await client.callTool({
      name: 'refund',
      arguments: refund('ch_self', { rule: 'token' }),
    });
    const confirmation = JSON.parse(/\{"id".*?\}/.exec(content[0].text)[0]);
    const { id } = confirmation;
    expect((await (await signedIn('alice')).approve(id)).status).toBe(200);
    const again = await client.callTool({ name: 'countersign_confirm', arguments: confirmation });
    expect(mock.effects('refund', { charge: 'ch_self' })).toEqual([]);
    expect(again.content[0].text).toContain('alice has already approved');
    await (await signedIn('bob')).approve(id);
    await gateway.waitForStatus(id, 'succeeded');
  });

  test('loses what they approved ahead when the config no longer makes them an approver', async () => {
    const carol = await signedIn('carol');
    const terms = { agent: 'desk-agent', user: 'alice', server: 'pay', tool: 'refund', expires: '1h' };
    const given = [
      await carol.send('POST', '/v1/permits', { ...terms, args: refund('ch_permit') }),
      await carol.send('POST', '/v1/standing', { ...terms, if: "args.charge == 'ch_removed_maker'" }),
    ];
    expect(given.map(({ status }) => status)).toEqual([201, 201]);
    const approvers = { ...config.oidc.approvers, if: "claims.sub != 'carol'" };
    await gateway.reload({ ...config, oidc: { ...config.oidc, approvers } });
    try {
      for (const charge of ['ch_permit', 'ch_removed_maker']) {
        expect((await alice.submit('pay', 'refund', refund(charge), { wait: 1 })).body.approvals).toEqual([]);
        expect(mock.effects('refund', { charge })).toEqual([]);
      }
    } finally {
      await gateway.reload(config);
    }
  });

  test('has no vote left once the config names another provider, as a removed approver has none', async () => {
    const { id } = await pending(alice, refund('ch_moved', { rule: 'two' }));
    await (await signedIn('bob')).approve(id);
    await gateway.reload({ ...config, oidc: { ...config.oidc, issuer: `${idp.issuer}/other` } });
    try {
      await slack.interact(clickOn(await until(() => slack.cardOf(id)), 'approve', 'U1'));
      await eventually(async () => {
        const { body } = await gateway.approver().get(`/v1/actions/${id}`);
        expect(body.approvals).toHaveLength(2);
      });
      expect((await gateway.approver().get(`/v1/actions/${id}`)).body.status).toBe('pending');
    } finally {
      await gateway.reload(config);
    }
  });

  test('may not approve their own call under not_owner', async () => {
    const { id } = await pending(alice, refund('ch_own', { rule: 'others' }));
    expect((await (await signedIn('alice')).approve(id)).body.detail).toContain('made this call for alice');
    expect((await (await signedIn('bob')).approve(id)).status).toBe(200);
  });

  test('is turned away unless their claims meet `if`, also after a change to it', async () => {
    await expect(signedIn('outsider')).rejects.toThrow('outsider is not an approver');
    await expect(signedIn('')).rejects.toThrow('access_denied');
    const guest = await signedIn('guest');
    await gateway.reload({
      ...config,
      oidc: { ...config.oidc, approvers: { if: "'finance' in claims.groups" } },
    });
    expect((await guest.get('/v1/me')).status).toBe(401);
    await gateway.reload(config);
  });

  test('must finish in the browser that began, and needs both halves afterwards', async () => {
    const callback = `${gateway.url}/sign-in/callback`;
    const { url } = await idp
      .browser('alice')
      .visit(`${gateway.url}/sign-in/dashboard`, { stopAt: callback });
    const other = idp.browser('bob');
    expect((await other.visit(url)).body).toContain('began in another browser');
    expect(other.cookie()).toBe('');
    const { cookie, ...proof } = (await signedIn('alice')).headers;
    for (const half of [{ cookie }, proof]) expect((await gateway.as().get('/v1/me', half)).status).toBe(401);
  });

  test("in a terminal has only the roles of their claims, under a configured approver's name too", async () => {
    const env = { COUNTERSIGN_URL: gateway.url, XDG_STATE_HOME: join(gateway.folder, 'home') };
    const codeFor = async ({ link }) => /csc_[\w-]+/.exec((await idp.browser('root').visit(link)).body)[0];
    const login = await startLogin(env);
    login.child.stdin.write(`${await codeFor({ link: login.link.replace(/\w{64}$/, '0'.repeat(64)) })}\n`);
    await until(() => login.output.stderr.includes('not for this terminal'));
    login.child.stdin.write(` ${await codeFor(login)}\r\n`);
    expect((await login.exited).stdout).toContain('as root, with the roles staff.');
    expect((await runCli(['pause'], { env })).stderr).toContain('This takes the right "pause"');

    const folder = join(env.XDG_STATE_HOME, 'countersign/logins');
    const token = readFileSync(join(folder, readdirSync(folder)[0]), 'utf8').trim();
    expect((await gateway.as(token).post('/dashboard/session')).status).toBe(401);
    expect(JSON.stringify(await gateway.sql('select * from sign_ins')) + gateway.logs()).not.toContain(token);
    await runCli(['logout'], { env });
    expect([readdirSync(folder), (await gateway.as(token).get('/v1/me')).status]).toEqual([[], 401]);
  });
});

describe('rights', () => {
  const people: Record<string, any> = {};
  let id: string;
  const permit = { agent: 'desk-agent', user: 'alice', server: 'pay', tool: 'refund', expires: '1s' };
  const done = {
    requests: ['none'],
    root: '/',
    changes: { added: [], changed: [], removed: [], git: [] },
    left: [],
    warnings: [],
  };

  // The request is a rejected one on `pay`, so 409 and 400 mean that the rights let the caller through.
  // prettier-ignore
  const TABLE: [route: string, statuses: number[], input?: object | string][] = [
    //                   finance auditor sre support guest
    ['getRequest',       [200, 200, 404, 404, 404]],
    ['listReceipts',     [200, 200, 404, 404, 404]],
    ['listEvents',       [200, 200, 404, 404, 404]],
    ['getAction',        [200, 200, 404, 404, 404]],
    ['exportReceipts',   [200, 200, 404, 404, 404]],
    ['ctrlStatus',       [200, 200, 404, 404, 404]],
    ['approve',          [409, 403, 404, 404, 404]],
    ['reject',           [409, 403, 404, 404, 404]],
    ['ctrlApprove',      [400, 403, 404, 404, 404]],
    ['ctrlDeny',         [400, 403, 404, 404, 404]],
    ['permit',           [201, 403, 403, 403, 403], permit],
    ['giveStanding',     [201, 403, 403, 403, 403], { ...permit, if: 'False' }],
    ['previewStanding',  [200, 403, 403, 403, 403], { ...permit, expires: undefined }],
    ['revokeStanding',   [404, 404, 404, 404, 404]],
    ['resolve',          [409, 403, 404, 404, 404], { executed: 'no', note: 'Looked' }],
    ['repeat',           [202, 403, 404, 404, 404], { wait: 0 }],
    ['undo',             [409, 403, 404, 404, 404]],
    ['planUndo',         [409, 403, 404, 404, 404]],
    ['recordUndo',       [200, 403, 404, 404, 404], { step: 'one', done }],
    ['withdraw',         [409, 403, 404, 404, 404]],
    ['pause',            [403, 403, 200, 403, 403]],
    ['resume',           [403, 403, 200, 403, 403]],
    ['listGrants',       [403, 403, 200, 403, 403]],
    ['revoke',           [403, 403, 404, 403, 403]],
    ['listBudgets',      [403, 200, 200, 403, 403]],
    ['listEntries',      [403, 403, 200, 403, 403]],
    ['inclusionProof',   [403, 403, 200, 403, 403], '?index=0&size=1'],
    ['consistencyProof', [403, 403, 200, 403, 403], '?from=1&to=1'],
    ['listToolChanges',  [403, 403, 200, 403, 403], '?server=pay'],
    ['acceptTools',      [403, 403, 200, 403, 403], { server: 'pay' }],
    ['exportRequests',   [403, 403, 200, 403, 403], '?format=csv'],
    ['logout',           [403, 403, 404, 403, 403], { server: 'pay', user: 'bob' }],
    ['login',            [400, 400, 400, 400, 400], { server: 'pay' }],
    // These answer everyone, with what that person may see.
    ['listRequests',     [200, 200, 200, 200, 200]],
    ['ctrlRequests',     [200, 200, 200, 200, 200]],
    ['ctrlPending',      [200, 200, 200, 200, 200]],
    ['listSteps',        [200, 200, 200, 200, 200], '?session=one'],
    ['listStanding',     [200, 200, 200, 200, 200]],
    ['votes',            [200, 200, 200, 200, 200], { vote: 'reject', items: [{ id: 'none', hash: 'none' }] }],
    ['listAccounts',     [200, 200, 200, 200, 200]],
    ['observed',         [200, 200, 200, 200, 200]],
    ['overview',         [200, 200, 200, 200, 200]],
    ['me',               [200, 200, 200, 200, 200]],
  ];

  beforeAll(async () => {
    for (const role of ROLES) people[role] = await signedIn(role);
    ({ id } = await pending(alice, refund('ch_table')));
    await gateway.approver().reject(id);
  });

  test('the table has every route that an approver can call', () => {
    const routes = ROUTES.filter(({ who }) => who === 'approver' || who === 'either').map(({ name }) => name);
    expect(TABLE.map(([name]) => name).sort()).toEqual(routes.sort());
  });

  test.each(TABLE.map((row) => [row[0], row] as const))('%s', async (_name, [name, statuses, input]) => {
    const { method, path } = ROUTES.find((route) => route.name === name);
    const address = path.replace(':id', id) + (typeof input === 'string' ? input : '');
    const answers = [];
    for (const role of ROLES)
      answers.push(
        await people[role].send(method.toUpperCase(), address, typeof input === 'object' ? input : undefined),
      );
    expect(answers.map(({ status }) => status)).toEqual(statuses);
  });

  test('hide requests from lists and counts', async () => {
    await pending(bob, refund('ch_desk'), 'desk');
    const all = await eventually(async () => {
      const { items } = (await gateway.approver().get('/v1/actions?limit=500')).body;
      expect(items.filter(({ status }) => ['received', 'approved', 'executing'].includes(status))).toEqual(
        [],
      );
      return items;
    });
    const servers = { finance: ['pay'], auditor: ['pay', 'desk'], sre: [], support: ['desk'], guest: [] };
    for (const role of ROLES) {
      const theirs = all.filter(({ server }) => servers[role].includes(server));
      const having = (status) => theirs.filter((each) => each.status === status).length;
      const read = async (path) => (await people[role].get(path)).body;
      expect((await read('/v1/actions?limit=500')).items.map((each) => each.id)).toEqual(
        theirs.map((each) => each.id),
      );
      expect([(await read('/requests')).length, (await read('/pending')).length]).toEqual([
        theirs.length,
        having('pending'),
      ]);
      const overview = await read('/v1/overview');
      const succeeded = overview.hours.reduce((sum, { outcomes }) => sum + (outcomes.succeeded ?? 0), 0);
      expect([overview.pending, succeeded]).toEqual([having('pending'), having('succeeded')]);
    }
  });

  test('give no permit for a call that its maker may not see', async () => {
    await gateway.reload({ ...config, rights: [...config.rights, { roles: ['guest'], can: ['vote'] }] });
    const { status } = await people.guest.send('POST', '/v1/permits', permit);
    await gateway.reload(config);
    expect(status).toBe(403);
  });

  test('hide an earlier attempt on the same target', async () => {
    const rights = [...config.rights, { roles: ['guest'], can: ['see'], match: { user: 'bob' } }];
    await gateway.reload({ ...config, rights });
    const [first, second] = [
      await pending(alice, refund('ch_earlier')),
      await pending(bob, refund('ch_earlier')),
    ];
    expect(second.earlier).toMatchObject([{ id: first.id }]);
    for (const path of [`/v1/actions/${second.id}`, '/v1/actions']) {
      const { text } = await people.guest.get(path);
      expect([text.includes(second.id), text.includes(first.id)]).toEqual([true, false]);
    }
    await gateway.reload(config);
  });

  test('keep the live feed silent', async () => {
    const leave = new AbortController();
    const heard = { finance: '', support: '' };
    for (const role of Object.keys(heard)) {
      const { body } = await fetch(`${gateway.url}/dashboard/feed`, {
        headers: people[role].headers,
        signal: leave.signal,
      });
      const sink = new WritableStream({ write: (text) => void (heard[role] += text) });
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => undefined);
    }
    for (const count of [1, 2]) {
      await alice.submit('pay', 'list_keys');
      await until(() => heard.finance.split('change').length > count);
    }
    expect(heard.support).not.toContain('change');
    await alice.submit('desk', 'list_keys');
    await until(() => heard.support.includes('change'));
    leave.abort();
  });

  test('hold in Slack', async () => {
    const request = await pending(alice, refund('ch_slack'));
    await slack.interact(clickOn(await until(() => slack.cardOf(request.id)), 'approve', 'U2'));
    await until(() => slack.ephemerals.some(({ text }) => text.includes('takes the right "vote"')));
    expect(await gateway.waitForStatus(request.id, 'pending')).toMatchObject({ approvals: [] });
  });
});

test("a waiting call does not run under a static agent that has taken its agent's name", async () => {
  const { id } = await pending(alice, refund('ch_taken'));
  await gateway.reload({ ...config, agents: [member('desk-agent')] });
  expect((await alice.get('/v1/me')).body.detail).toContain('has a static token');
  await gateway.approver().approve(id);
  await gateway.waitForStatus(id, 'denied');
  expect(mock.effects('refund', { charge: 'ch_taken' })).toEqual([]);
});
