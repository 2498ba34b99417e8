// The upstream layer on a real ledger, with the real oidc-provider as the server's authorization server.
import { generateKeyPairSync } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { configSchema } from '../../src/config/schema.js';
import { openLedger } from '../../src/ledger/ledger.js';
import { createAccounts } from '../../src/upstream/oauth/accounts.js';
import { createUpstreams } from '../../src/upstream/upstreams.js';
import { eventually, tempFolder } from '../support/gateway.js';
import { openOAuthClient } from '../support/oauth-rig.mjs';
import { startProvider } from '../support/oidc.mjs';
import { SCOPES, startProtectedUpstream } from '../support/protected-upstream.mjs';
import { cleanUp, fakeCaller, onCleanUp } from '../support/upstream-rig.js';

const CALLBACK = 'http://127.0.0.1:8788/oauth/callback';
const SECRET = 'client-secret-0123456789';
let idp, notes, state, ledger;

beforeAll(async () => (idp = await startProvider({ scopes: SCOPES })));
afterAll(() => idp.stop());
beforeEach(async () => {
  Object.assign(idp, { issued: [], requests: [], down: false });
  notes = await startProtectedUpstream(idp);
  state = tempFolder();
  ledger = undefined;
  onCleanUp(() => rmSync(state, { recursive: true }));
  onCleanUp(() => notes.stop());
});
afterEach(() => (jest.restoreAllMocks(), cleanUp()));

async function node(oauth = {}, settings = {}) {
  // Two SQLite connections on one thread would wait for each other, so nodes share one.
  const product = {
    configSchema,
    openLedger: settings.secrets_key
      ? openLedger
      : (options) => (ledger ??= openLedger({ ...options, clock: () => Date.now() })),
    createAccounts,
    createUpstreams,
  };
  const client = await openOAuthClient(product, {
    state,
    servers: [notes.server('notes', oauth)],
    ...settings,
  });
  onCleanUp(() => client.close());
  return client;
}

const as = (user) => async (url) => (await idp.browser(user).visit(url, { stopAt: CALLBACK })).url;
const grants = (type) => idp.issued.filter(({ grant }) => grant === type);
const needsSignIn = (cause) => ({ kind: 'not_sent', code: 'sign_in', cause: expect.stringContaining(cause) });

async function signedIn(oauth = {}) {
  const client = await node(oauth);
  expect(await client.signIn(as('alice'))).toMatchObject({ ok: true });
  return client;
}

/** Tokens last an hour. The provider and the server judge by `new Date()`, so to them each token stays good. */
function pass(minutes) {
  const now = Date.now.getMockImplementation?.() ?? Date.now;
  jest.spyOn(Date, 'now').mockImplementation(() => now() + minutes * 60_000);
}

describe('signing in', () => {
  test('nothing is sent before it, and a client that waits hears of it from another node', async () => {
    const [one, two] = [await node(), await node()];
    expect(await one.call('append')).toMatchObject(needsSignIn('`countersign login notes`'));
    const listener = fakeCaller();
    one.upstreams.listen(one.route, listener);
    await two.signIn(as('alice'));
    await eventually(() =>
      listener.heard.some(({ method }) => method === 'notifications/tools/list_changed'),
    );
    await one.call('append', { n: 1 });
    expect(notes.effects).toEqual([{ tool: 'append', n: 1, user: 'alice' }]);
    expect(notes.calls).toHaveLength(1);
  });

  test('it asks with PKCE, for this server alone, and for the scope that the server names', async () => {
    const { value } = await (await node()).begin();
    expect(Object.fromEntries(new URL(value.url).searchParams)).toMatchObject({
      code_challenge_method: 'S256',
      resource: notes.url,
      scope: 'notes:use offline_access',
      redirect_uri: CALLBACK,
    });
  });

  test('it ends once, in the browser that began it, with the provider that was asked', async () => {
    const client = await node();
    const returning = async () => {
      const { value } = await client.begin();
      return [Object.fromEntries(new URL(await as('bob')(value.url)).searchParams), value.browser];
    };
    const [mixedUp, itsBrowser] = await returning();
    expect((await client.accounts.finish({ ...mixedUp, iss: notes.url }, itsBrowser)).message).toContain(
      'another provider',
    );
    const [callback, browser] = await returning();
    for (const other of [undefined, itsBrowser])
      expect((await client.accounts.finish(callback, other)).message).toContain('another browser');
    expect([idp.issued, await client.accounts.list()]).toEqual([[], []]);
    expect(await client.accounts.finish(callback, browser)).toMatchObject({ ok: true });
    expect(await client.accounts.finish(callback, browser)).toMatchObject({ ok: false });
    const late = await returning();
    pass(11);
    expect((await client.accounts.finish(...late)).message).toContain('expired');
  });

  test('a refusal at the provider is told', async () => {
    expect((await (await node()).signIn(as(''))).message).toContain('access_denied');
  });

  test('another account gets a session of its own, and signing out revokes it on every node', async () => {
    const [one, two] = [await signedIn(), await node()];
    await two.call('append');
    await one.signIn(as('bob'));
    await two.call('append');
    expect(notes.effects.map(({ user }) => user)).toEqual(['alice', 'bob']);
    expect(notes.sessions.size).toBe(2);
    const { refresh_token } = idp.issued.at(-1);
    expect(await idp.provider.RefreshToken.find(refresh_token)).toBeDefined();
    expect(await one.signOut()).toEqual({ revoked: true });
    expect(await idp.provider.RefreshToken.find(refresh_token)).toBeUndefined();
    expect(await two.call('append')).toMatchObject(needsSignIn('needs a sign-in'));
  });

  test('a scope that is lacking gives a link, which asks for the old scopes too', async () => {
    const client = await signedIn();
    expect(await client.call('wipe')).toMatchObject(needsSignIn('notes:admin'));
    expect(await client.accounts.list()).toMatchObject([{ state: 'needs_sign_in' }]);
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
    await client.signIn(as('alice'));
    await client.call('wipe');
    expect(notes.effects.map(({ tool }) => tool)).toEqual(['append', 'wipe']);
    expect(await client.accounts.list()).toMatchObject([{ state: 'connected', scopes: SCOPES }]);
  });

  test('a token does not follow its server to a new address', async () => {
    const client = await signedIn();
    const moved = await startProtectedUpstream(idp);
    onCleanUp(() => moved.stop());
    client.change({ servers: [moved.server('notes')] });
    expect(await client.call('append')).toMatchObject(needsSignIn('settings have changed'));
    expect(moved.calls).toEqual([]);
  });
});

describe('renewing', () => {
  test('twenty calls on two nodes cause one refresh, and the grant lives on', async () => {
    const nodes = [await signedIn(), await node()];
    pass(61);
    await Promise.all(Array.from({ length: 20 }, (_, n) => nodes[n % 2].call('append', { n })));
    expect([notes.effects.length, grants('refresh_token').length]).toEqual([20, 1]);
    pass(61);
    expect(await nodes[1].call('append')).toMatchObject({ kind: 'result' });
  });

  test('judging renews a token that is about to expire, and a claimed call does not stop to', async () => {
    const client = await signedIn();
    await client.upstreams.describe(client.route);
    pass(59.5);
    await client.call('append', {}, { sendBy: Date.now() + 5000 });
    expect(grants('refresh_token')).toHaveLength(0);
    await client.upstreams.describe(client.route);
    expect(grants('refresh_token')).toHaveLength(1);
  });

  test.each([
    [[401], 2, 1, { kind: 'result' }],
    [[401, 401], 2, 0, needsSignIn('even a renewed token')],
    [[401, 502], 2, 0, { kind: 'lost' }],
    [[403], 1, 0, { kind: 'not_sent', code: 'credentials' }],
    [[502], 1, 0, { kind: 'lost' }],
  ])('a call that meets %j is sent %i times, on one session', async (statuses, sends, effects, reply) => {
    const client = await signedIn();
    notes.nextStatuses = [...statuses];
    expect(await client.call('append')).toMatchObject(reply);
    expect([notes.calls.length, notes.effects.length, notes.sessions.size]).toEqual([sends, effects, 1]);
    expect(new Set(notes.calls.map(({ token }) => token)).size).toBe(sends);
  });

  test('a provider that is down costs no account, and one that has ended the grant is asked once', async () => {
    const client = await signedIn();
    idp.down = true;
    pass(59.5);
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
    pass(2);
    expect(await client.call('append')).toMatchObject({ kind: 'not_sent', code: 'unreachable' });
    idp.down = false;
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
    idp.revoke('alice');
    idp.requests = [];
    pass(61);
    for (const _ of [1, 2]) expect(await client.call('append')).toMatchObject(needsSignIn('has ended'));
    expect([idp.requests, notes.effects.length]).toEqual([['/token'], 2]);
  });

  test('the lock of a node that died runs out, and a renewal does not undo a sign-out', async () => {
    const client = await signedIn();
    const rows = client.ledger.secrets.of('account');
    const [stored] = await rows.all();
    expect([await rows.lock(stored, 30_000), await rows.lock(stored, 30_000)]).toEqual([true, false]);
    pass(61);
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
    const [renewed] = await rows.all();
    await client.signOut();
    await rows.replace(renewed, renewed.value);
    expect(await client.accounts.list()).toEqual([]);
  });
});

describe('clients from the config', () => {
  const machine = { grant_types: ['client_credentials'], redirect_uris: [], response_types: [] };
  const ownClient = { grant: 'client_credentials', client_id: 'machine', client_secret: SECRET };
  beforeAll(() => idp.addClient({ ...machine, client_id: 'machine', client_secret: SECRET }));

  test('client credentials need nobody, and grow only where the config sets no scopes', async () => {
    const limited = await node({ ...ownClient, scopes: ['notes:use'] });
    expect(await limited.call('wipe')).toMatchObject({ code: 'credentials' });
    const client = await node(ownClient);
    await Promise.all([client.call('append'), client.call('append')]);
    expect(grants('client_credentials')).toHaveLength(2);
    await client.call('wipe');
    expect(notes.effects.map(({ tool, user }) => `${user} ${tool}`)).toEqual([
      'machine append',
      'machine append',
      'machine wipe',
    ]);
  });

  test('a private key stands in for a secret', async () => {
    const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const jwks = { keys: [{ ...publicKey.export({ format: 'jwk' }) }] };
    idp.addClient({ ...machine, client_id: 'keyed', token_endpoint_auth_method: 'private_key_jwt', jwks });
    const private_key = privateKey.export({ type: 'sec1', format: 'pem' });
    const client = await node({ grant: 'client_credentials', client_id: 'keyed', private_key });
    await client.call('append');
    expect(notes.effects).toMatchObject([{ user: 'keyed' }]);
  });

  test('a wrong secret is named, and mended by a reload', async () => {
    const client = await node({ ...ownClient, client_secret: 'wrong' });
    expect((await client.call('append')).cause).toContain('invalid_client');
    client.change({ servers: [notes.server('notes', ownClient)] });
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
  });

  test('a secret is not shown to a provider that the server names later', async () => {
    const oauth = { client_id: 'ours', client_secret: SECRET };
    idp.addClient({
      ...oauth,
      redirect_uris: [CALLBACK],
      grant_types: ['authorization_code', 'refresh_token'],
    });
    const client = await signedIn(oauth);
    const other = await startProvider();
    onCleanUp(() => other.stop());
    notes.metadata = { authorization_servers: [other.issuer] };
    expect((await client.begin()).message).toContain(`belongs to ${idp.issuer}`);
    pass(61);
    expect(await client.call('append')).toMatchObject({ kind: 'result' });
    expect(other.requests.filter((path) => !path.includes('.well-known'))).toEqual([]);
    client.change({ servers: [notes.server('notes', { ...oauth, issuer: idp.issuer })] });
    expect((await client.begin()).message).toContain('not `oauth.issuer`');
  });
});

describe('what discovery is told', () => {
  /** A provider that is nothing but its metadata. */
  async function providerSaying(more) {
    const server = createServer((_request, response) =>
      response.end(
        JSON.stringify({
          issuer,
          authorization_endpoint: `${issuer}/auth`,
          token_endpoint: `${issuer}/token`,
          response_types_supported: ['code'],
          code_challenge_methods_supported: ['S256'],
          ...more,
        }),
      ),
    );
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
    onCleanUp(() => server.close());
    const issuer = `http://127.0.0.1:${server.address().port}`;
    notes.metadata = { authorization_servers: [issuer] };
  }

  test.each([
    [{ issuer: 'https://login.example.com' }, 'names another issuer'],
    [{ code_challenge_methods_supported: undefined }, 'PKCE'],
    [{ code_challenge_methods_supported: ['plain'] }, 'PKCE'],
    [{ authorization_endpoint: 'ftp://127.0.0.1/auth' }, 'not an https'],
    [{}, `redirect URI ${CALLBACK}`],
  ])('a provider that says %j is refused', async (metadata, cause) => {
    await providerSaying(metadata);
    expect((await (await node()).begin()).message).toContain(cause);
  });

  test('an address that fails the check is not called', async () => {
    await providerSaying({ registration_endpoint: `${idp.issuer.replace('//', '//me:pw@')}/reg` });
    expect((await (await node()).begin()).message).toContain('user name');
    expect(idp.requests).toEqual([]);
  });

  test("a server cannot ask for another's tokens", async () => {
    notes.metadata = { resource: `${idp.issuer}/mcp` };
    expect((await (await node()).begin()).message).toContain('meant for another server');
  });

  test('a gateway at an https:// address is its own client id, unless told to register', async () => {
    await providerSaying({ client_id_metadata_document_supported: true });
    const settings = { public_url: 'https://gate.example.com' };
    const { value } = await (await node({}, settings)).begin();
    expect(new URL(value.url).searchParams.get('client_id')).toBe(
      'https://gate.example.com/client-metadata.json',
    );
    expect((await (await node({ register: true }, settings)).begin()).message).toContain(
      'takes no registrations',
    );
  });
});

describe('what is stored', () => {
  test('no token is in the state folder or the log, and only the owner can read the key', async () => {
    const client = await signedIn();
    notes.nextStatuses = [401];
    await client.call('append');
    const files = readdirSync(state, { recursive: true }).map((name) => join(state, name));
    const kept = [
      ...client.logs,
      ...files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file)),
    ].join();
    const tokens = idp.issued.flatMap(({ access_token, refresh_token }) => [access_token, refresh_token]);
    expect(tokens).toHaveLength(4);
    expect(tokens.filter((token) => kept.includes(token))).toEqual([]);
    expect(statSync(join(state, 'keys/secrets.key')).mode & 0o777).toBe(0o600);
  });

  test.each([
    [
      'rpc_error',
      (header) => ({ error: { code: -32603, message: `No luck with ${header}`, data: { header } } }),
    ],
    ['result', (header) => ({ result: { content: [{ type: 'text', text: `No luck with ${header}` }] } })],
  ])('a token that the server quotes in its %s goes no further', async (kind, echo) => {
    const client = await signedIn();
    notes.nextEchoes = [echo];
    const reply = await client.call('append');
    expect(reply.kind).toBe(kind);
    expect(JSON.stringify(reply)).not.toContain(notes.calls[0].token);
    expect(JSON.stringify(reply)).toContain('No luck with Bearer [redacted]');
  });

  test("an account that is moved into another's row is of no use", async () => {
    const client = await signedIn();
    const database = new Database(join(state, 'ledger.db'));
    database.exec("update secrets set name = replace(name, 'local', 'other')");
    database.close();
    const reply = await client.upstreams.callTool(
      { ...client.route, agent: 'other' },
      { tool: 'append', args: {} },
    );
    expect(reply).toMatchObject(needsSignIn('secrets_key'));
  });

  test('a key reads the same however it is saved, and another key is told apart', async () => {
    const withKey = (text) => {
      const secrets_key = join(state, `${text.length}.key`);
      writeFileSync(secrets_key, text);
      return node({}, { secrets_key });
    };
    const key = 'k'.repeat(44);
    await (await withKey(key)).signIn(as('alice'));
    expect(await (await withKey(`\uFEFF${key}\r\n`)).call('append')).toMatchObject({ kind: 'result' });
    expect(await (await withKey(`${key}x`)).call('append')).toMatchObject(
      needsSignIn('another `secrets_key`'),
    );
    for (const text of ['short', Buffer.from(key, 'utf16le')])
      expect((await withKey(text)).ledger.secrets.assertKey).toThrow('32 or more characters');
    expect((await node({}, { secrets_key: join(state, 'absent') })).ledger.secrets.assertKey).toThrow(
      'openssl rand',
    );
  });
});
