// Real gateways, with one real oidc-provider that knows the people and another that guards the server.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolListChangedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { decodeJwt } from 'jose';
import { chromiumPath, launchChromium, newPage } from '../support/browser.mjs';
import {
  postgresBin,
  runCli,
  spawnCli,
  startGateway,
  startPostgres,
  startTemporal,
  tempFolder,
  until,
} from '../support/gateway.js';
import { startProvider } from '../support/oidc.mjs';
import { SCOPES, startProtectedUpstream } from '../support/protected-upstream.mjs';
import { writeSigningKey } from '../support/signing-key.mjs';

const policies = [
  { id: 'asks', match: { if: "'ask' in args" }, effect: 'pending' },
  { id: 'rest', match: {}, effect: 'allow' },
];
let vendor, notes, temporal;

beforeAll(async () => {
  [vendor, temporal] = await Promise.all([startProvider({ scopes: SCOPES }), startTemporal()]);
  notes = await startProtectedUpstream(vendor);
});
afterAll(() => Promise.all([vendor, notes, temporal].map((part) => part?.stop())));

const usersOf = (text) => notes.effects.filter((effect) => effect.text === text).map(({ user }) => user);

(chromiumPath ? describe : describe.skip)('one person, with no oidc (needs Chromium)', () => {
  let gateway, browser;
  const config = (oauth) => ({
    temporal: { address: temporal.address, task_queue: 'solo' },
    servers: [{ ...notes.server('notes'), oauth }],
    policies,
  });
  const doctor = () => runCli(['doctor'], { cwd: gateway.folder });

  beforeAll(async () => {
    [gateway, browser] = await Promise.all([startGateway(config(undefined)), launchChromium()]);
  });
  afterAll(() => Promise.all([gateway?.stop(), browser?.close()]));

  test('doctor tells them to set oauth, and then to log in', async () => {
    expect((await doctor()).stdout).toContain('set `oauth: {}`');
    await gateway.reload(config({}));
    expect(await doctor()).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('`countersign login notes`'),
    });
  });

  test('the agent is told of the sign-in, cannot do it itself, and sees the tools after `login`', async () => {
    let changes = 0;
    const prepare = (client) =>
      client.setNotificationHandler(ToolListChangedNotificationSchema, () => void changes++);
    const client = await gateway.mcp(undefined, { prepare });
    const link = `${gateway.url}/#/accounts`;
    expect((await client.listTools()).tools[0]).toMatchObject({
      name: 'notes__sign_in',
      description: expect.stringContaining(link),
    });
    const refused = await client.callTool({ name: 'notes__sign_in', arguments: {} });
    expect(refused).toMatchObject({ isError: true, content: [{ text: expect.stringContaining(link) }] });
    expect((await gateway.agent().post('/v1/accounts/login', { server: 'notes' })).status).toBe(403);

    const login = spawnCli(['login', 'notes'], { cwd: gateway.folder });
    const [url] = await until(() => /http:\S+\/oauth\/start\/\S+(?=\n)/.exec(login.output.both));
    expect((await vendor.browser('alice').visit(url)).body).toContain('notes is connected');
    expect(await login.exited).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('notes is connected'),
    });
    expect((await vendor.browser('bob').visit(url)).body).toContain('used already');

    await until(() => changes > 0);
    expect((await client.listTools()).tools[0].name).toBe('notes__append');
    await client.callTool({ name: 'notes__append', arguments: { text: 'solo' } });
    expect(usersOf('solo')).toEqual(['alice']);
    expect((await doctor()).code).toBe(0);
  });

  test('after `logout`, the link in a failed call leads to the dashboard, which connects and disconnects', async () => {
    const append = async (text) =>
      (await gateway.agent().submit('notes', 'append', { text }, { wait: 60 })).body;
    expect((await gateway.cli(['logout', 'notes'])).stdout).toBe(
      'notes is disconnected for the agent local.\n',
    );
    const failed = await append('by the page');
    expect(failed).toMatchObject({ status: 'failed', executed: 'no' });

    const page = await newPage(browser);
    await page.goto(failed.login_url);
    await page.getByLabel('Approver token').fill(gateway.approverToken());
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.getByRole('button', { name: 'Connect', exact: true }).click();
    await page.getByLabel('Name').fill('bob');
    await page.getByRole('button', { name: 'Continue' }).click();
    await page.getByRole('link', { name: 'Connected accounts' }).click();
    await page.getByText('Connected', { exact: true }).waitFor();
    await page.getByRole('navigation').getByRole('link', { name: 'Accounts' }).waitFor();
    await append('by the page');
    expect(usersOf('by the page')).toEqual(['bob']);

    await page.getByRole('button', { name: 'Disconnect' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Disconnect' }).click();
    await page.getByText('Needs a sign-in').waitFor();
    expect(await append('after')).toMatchObject({ executed: 'no', login_url: failed.login_url });
  });
});

(postgresBin ? describe : describe.skip)('a team, on two nodes (needs PostgreSQL)', () => {
  const folder = tempFolder();
  const tokens = {};
  const requests = [];
  let idp, postgres, nodes;

  beforeAll(async () => {
    [idp, postgres] = await Promise.all([startProvider(), startPostgres()]);
    const [signing_key, secrets_key] = [writeSigningKey(folder), join(folder, 'secrets.key')];
    writeFileSync(secrets_key, 'k'.repeat(44));
    const config = {
      ledger: await postgres.createDatabase(),
      signing_key,
      secrets_key,
      temporal: { address: temporal.address },
      oidc: { ...idp.oidc, agents: { audience: 'https://gate.example.com' } },
      servers: [notes.server('notes', { per: 'user' }, { reads: 'direct' })],
      approvers: ['admin', 'voter'].map((name) => ({
        name,
        token: `${name}-token-for-tests`,
        roles: [name],
      })),
      rights: [
        { roles: ['admin'], can: ['see', 'vote', 'admin'] },
        { roles: ['voter'], can: ['see', 'vote'] },
      ],
      policies,
    };
    nodes = await Promise.all([startGateway(config), startGateway(config)]);
    idp.allowGateway(...nodes.map(({ url }) => url));
    for (const user of ['alice', 'bob'])
      tokens[user] = await idp.token(user, { audience: 'https://gate.example.com' });
  }, 180_000);

  afterAll(async () => {
    await Promise.all((nodes ?? []).map((node) => node.stop()));
    await Promise.all([idp?.stop(), postgres?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  });

  async function call(user, tool, args, { wait = 60, node = nodes[0] } = {}) {
    const { body } = await node.as(tokens[user]).submit('notes', tool, args, { wait });
    requests.push(body);
    return body;
  }
  const linkFor = async (user) =>
    (await nodes[0].as(tokens[user]).post('/v1/accounts/login', { server: 'notes' })).body.url;
  const accounts = async (who = nodes[0].approver()) => (await who.get('/v1/accounts')).body.items;
  // Refused ones count too.
  const refreshes = () => vendor.requests.filter((path) => path === '/token').length;

  /** Signs in for a token of three seconds, and gives the way to wait until it has expired. */
  async function signInBriefly(user) {
    vendor.lifetime = 3;
    await vendor.browser(user).visit(await linkFor(user));
    return async () => {
      const { exp } = decodeJwt(vendor.issued.at(-1).access_token);
      vendor.lifetime = 3600;
      await sleep(Math.max(0, (exp + 1) * 1000 - Date.now()));
    };
  }

  test('a link that someone else opens connects nothing', async () => {
    const failed = await call('alice', 'append', { text: 'early' });
    expect(failed).toMatchObject({
      status: 'failed',
      executed: 'no',
      login_url: expect.stringContaining('user=alice'),
    });
    const issued = vendor.issued.length;
    const opened = await vendor.browser('bob').visit(failed.login_url);
    expect([opened.response.status, opened.body]).toEqual([
      403,
      expect.stringContaining('made for someone else'),
    ]);

    // Nor does the provider's own address, which alice could take from her browser and hand to bob.
    const { url } = await vendor.browser('alice').visit(failed.login_url, { stopAt: `${vendor.issuer}/` });
    expect((await vendor.browser('bob').visit(url)).body).toContain('another browser');
    expect([await accounts(), vendor.issued.length]).toEqual([[], issued]);
  });

  test('two users make the same call: two effects, each under their own token', async () => {
    const made = {};
    for (const user of ['alice', 'bob']) {
      await vendor.browser(user).visit((await call(user, 'append', { text: 'same' })).login_url);
      made[user] = await call(user, 'append', { text: 'same' });
    }
    expect(usersOf('same')).toEqual(['alice', 'bob']);
    const bob = nodes[1].as(tokens.bob);
    expect((await bob.get(`/v1/actions/${made.alice.id}`)).status).toBe(404);
    expect(await accounts(bob)).toMatchObject([{ holder: { name: 'bob' }, state: 'connected' }]);
    expect((await bob.post('/v1/accounts/logout', { server: 'notes', user: 'alice' })).status).toBe(403);
    expect(await accounts()).toHaveLength(2);
    expect(await accounts(nodes[0].approver('voter'))).toEqual([]);
  });

  test('twenty calls on two nodes meet an expired token: one refresh', async () => {
    const expiry = await signInBriefly('alice');
    await expiry();
    // A slow provider, so that both nodes come to the token while it is being renewed.
    const { RefreshToken } = vendor.provider;
    const find = RefreshToken.find.bind(RefreshToken);
    jest
      .spyOn(RefreshToken, 'find')
      .mockImplementationOnce((...args) => sleep(1500).then(() => find(...args)));
    const before = refreshes();
    const ended = await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        call('alice', n < 10 ? 'whoami' : 'append', { text: 'many', n }, { node: nodes[n % 2] }),
      ),
    );
    expect(ended.map(({ status }) => status)).toEqual(Array(20).fill('succeeded'));
    expect([refreshes() - before, usersOf('many').length]).toEqual([1, 10]);
  });

  test('a grant that is revoked while a call waits gives `executed: no` and a new link', async () => {
    const expiry = await signInBriefly('bob');
    const { id } = await call('bob', 'append', { text: 'revoked', ask: true }, { wait: 0 });
    await nodes[0].waitForStatus(id, 'pending');
    vendor.revoke('bob');
    await expiry();
    await nodes[1].approver().approve(id);
    const failed = await nodes[0].waitForStatus(id, 'failed');
    expect([failed.executed, failed.sent_at, usersOf('revoked')]).toEqual(['no', null, []]);
    await vendor.browser('bob').visit(failed.login_url);
    expect(await call('bob', 'append', { text: 'back' })).toMatchObject({ status: 'succeeded' });
  });

  test('a scope that turns out to be lacking at the send gives a link too', async () => {
    const failed = await call('bob', 'wipe', { text: 'all' });
    expect(failed).toMatchObject({
      status: 'failed',
      executed: 'no',
      reason: expect.stringContaining('notes:admin'),
    });
    await vendor.browser('bob').visit(failed.login_url);
    await call('bob', 'wipe', { text: 'all' });
    expect(usersOf('all')).toEqual(['bob']);
  });

  test('a call that is approved after its token has expired and the gateway has restarted runs once', async () => {
    await nodes[1].kill('SIGTERM');
    const expiry = await signInBriefly('alice');
    const { id } = await call('alice', 'append', { text: 'overnight', ask: true }, { wait: 0 });
    await nodes[0].waitForStatus(id, 'pending');
    await Promise.all([nodes[0].restart(), expiry()]);
    const before = refreshes();
    await nodes[0].approver().approve(id);
    await nodes[0].waitForStatus(id, 'succeeded');
    expect([usersOf('overnight'), refreshes() - before]).toEqual([['alice'], 1]);
    expect(notes.calls.filter(({ text }) => text === 'overnight')).toHaveLength(1);
  });

  test("no token is in a log, Temporal, a receipt, an answer or the ledger, and no caller's went upstream", async () => {
    const [node] = nodes;
    const { workflow } = await node.temporal();
    const runs = requests
      .filter(({ tool }) => tool !== 'whoami')
      .map(({ hash }) => workflow.getHandle(hash).fetchHistory());
    const decoded = (_key, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
    const histories = JSON.stringify(await Promise.all(runs), function (key, value) {
      return key === 'data' && typeof value === 'string'
        ? Buffer.from(value, 'base64').toString()
        : decoded(key, value);
    });
    const { items } = (await node.approver().get('/v1/log/entries')).body;
    const receipts = items.map(({ payload }) => Buffer.from(payload, 'base64').toString()).join();
    const tables = await Promise.all(
      ['secrets', 'requests', 'payloads', 'events'].map((table) => node.sql(`select * from ${table}`)),
    );
    const places = [histories, receipts, JSON.stringify(tables), JSON.stringify(requests)];
    for (const place of places) expect(place).toContain(requests[0].id);
    const everything = [
      ...places,
      ...nodes.map((each) => each.logs()),
      JSON.stringify(await accounts()),
    ].join();
    const issued = vendor.issued.flatMap(({ access_token, refresh_token }) => [access_token, refresh_token]);
    expect([...issued, ...Object.values(tokens)].filter((token) => everything.includes(token))).toEqual([]);
    expect(notes.calls.filter(({ token }) => !issued.includes(token))).toEqual([]);
  });
});
