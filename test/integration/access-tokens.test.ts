import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { decodeJwt, UnsecuredJWT } from 'jose';
import { checkIdentity } from '../../src/config/check-identity.js';
import { suspectedLoosening } from '../../src/config/loosening.js';
import { configSchema } from '../../src/config/schema.js';
import { createIdentities } from '../../src/service/identities.js';
import { newKey, startProvider } from '../support/oidc.mjs';

const GATE = 'https://gate.example.com';
const STATIC = { name: 'ci-bot', token: 'static.token.of-ci-bot' };

let idp;
let configs = 0;

/** The service's own check, with a provider that has fetched nothing yet. */
function recogniser(agents: object = {}, oidc: object = {}) {
  const config = configSchema.parse({
    public_url: GATE,
    agents: [STATIC, { name: 'desk-agent', env: 'prod' }],
    oidc: { ...idp.oidc, scopes: [`unused-${configs++}`], agents, ...oidc },
  });
  const { authenticate } = createIdentities({
    ledger: { findGrant: () => undefined },
    rules: () => ({ config }),
  } as any);
  return async (token?: string): Promise<any> => authenticate(token, { loopback: true });
}

const now = () => Math.floor(Date.now() / 1000);
const claims = (more = {}) => ({
  iss: idp.issuer,
  aud: GATE,
  sub: 'alice',
  azp: 'desk-agent',
  exp: now() + 600,
  ...more,
});
const skipAhead = (ms: number) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + ms);

/** What the provider really gives a client after a sign-in. */
async function idTokenFor(client_id: string): Promise<string> {
  const redirect_uri = `${idp.issuer}/unused`;
  idp.addClient({
    client_id,
    client_secret: 'secret',
    redirect_uris: [redirect_uri],
    token_endpoint_auth_method: 'client_secret_post',
  });
  const query = new URLSearchParams({ client_id, redirect_uri, response_type: 'code', scope: 'openid' });
  const { url } = await idp.browser('alice').visit(`${idp.issuer}/auth?${query}`, { stopAt: redirect_uri });
  const code = new URL(url).searchParams.get('code');
  const body = new URLSearchParams({
    grant_type: 'authorization_code',
    code,
    redirect_uri,
    client_id,
    client_secret: 'secret',
  });
  return ((await (await fetch(`${idp.issuer}/token`, { method: 'POST', body })).json()) as any).id_token;
}

beforeAll(async () => {
  idp = await startProvider({ users: { alice: { groups: ['agents'] }, bob: {} } });
});
afterEach(() => {
  jest.restoreAllMocks();
  idp.down = false;
});
afterAll(() => idp.stop());

describe('an access token', () => {
  test.each(['', '/', '/mcp', '/mcp/pay'])(
    'is taken for the audience "%s" under public_url',
    async (path) => {
      const token = await idp.token('alice', { audience: GATE + path });
      expect((await recogniser()(token)).value).toMatchObject({
        name: 'desk-agent',
        user: 'alice',
        env: 'prod',
        endsAt: decodeJwt(token).exp * 1000,
      });
    },
  );

  test.each<[string, () => Promise<string> | string, string]>([
    ['another audience', () => idp.token('alice', { audience: 'https://other.example.com' }), 'audience'],
    [
      'an audience that only starts alike',
      () => idp.token('alice', { audience: `${GATE}.example.org` }),
      'audience',
    ],
    ['another path on the host', () => idp.token('alice', { audience: `${GATE}/wiki` }), 'audience'],
    ['no audience', () => idp.sign(claims({ aud: undefined })), 'audience'],
    ['another issuer', () => idp.sign(claims({ iss: 'https://other.example.com' })), 'another issuer'],
    ['another key under the same id', () => idp.sign(claims(), { key: newKey().privateKey }), 'not signed'],
    ['an unknown key', () => idp.sign(claims(), { kid: 'unknown' }), 'not signed'],
    ['no algorithm', () => new UnsecuredJWT(claims()).encode(), 'algorithm'],
    [
      'the public key as a shared secret',
      () =>
        idp.sign(claims(), {
          alg: 'HS256',
          key: Buffer.from(idp.keys[0].publicKey.export({ type: 'spki', format: 'pem' })),
        }),
      'algorithm',
    ],
    ['an end one second ago', () => idp.sign(claims({ exp: now() - 1 })), 'expired'],
    ['no end', () => idp.sign(claims({ exp: undefined })), '"exp"'],
    ['a start in the future', () => idp.sign(claims({ nbf: now() + 300 })), 'not valid yet'],
    ["the gateway's own ID token", () => idTokenFor('countersign'), 'ID token'],
    ['an ID token with our audience and a nonce', () => idp.sign(claims({ nonce: 'n' })), 'ID token'],
    [
      'an ID token for its client and for us',
      () => idp.sign(claims({ aud: ['desk-agent', GATE] })),
      'ID token',
    ],
    ['the type of a logout token', () => idp.sign(claims(), { typ: 'logout+jwt' }), 'another kind'],
    ['a binding to a key', () => idp.sign(claims({ cnf: { jkt: 'x' } })), 'bound to a key'],
    ['only the shape of a JWT', () => 'a.b.c', 'well-formed'],
  ])('is refused with %s', async (_what, make, why) => {
    const recognise = recogniser();
    expect((await recognise(await idp.sign(claims()))).ok).toBe(true);
    expect(await recognise(await make())).toMatchObject({
      code: 'unauthenticated',
      message: expect.stringContaining(why),
    });
  });

  test("is not the ID token of a client that is named like the gateway's audience", async () => {
    expect(await recogniser({ audience: 'gate' })(await idTokenFor('gate'))).toMatchObject({ ok: false });
  });

  test('ends at its expiry, though it was remembered', async () => {
    const [recognise, token] = [recogniser(), await idp.token('alice', { audience: GATE, lifetime: 30 })];
    expect((await recognise(token)).ok).toBe(true);
    skipAhead(31_000);
    expect((await recognise(token)).message).toContain('expired');
  });

  test.each<[string, object, object, object, string]>([
    ['`if` does not hold', { if: "'agents' in claims.groups" }, {}, { groups: ['other'] }, 'oidc.agents.if'],
    ['`if` cannot be worked out', { if: "'banned' not in claims.groups" }, {}, {}, 'oidc.agents.if'],
    ['it names an agent with a static token', {}, {}, { azp: 'ci-bot' }, 'has a static token'],
    ['it names no agent', {}, {}, { azp: undefined }, 'oidc.agents.name'],
    ['the name holds a control character', {}, {}, { sub: 'alice\0bob' }, 'oidc.user'],
    [
      'the email is not verified',
      {},
      { user: 'claims.email' },
      { email: 'b@example.com', email_verified: false },
      'not verified',
    ],
    [
      'the name is made from an email that is not verified',
      {},
      { user: 'lower(claims.email)' },
      { email: 'B@example.com', email_verified: false },
      'not verified',
    ],
  ])('is forbidden when %s', async (_when, agents, oidc, more, why) => {
    expect(await recogniser(agents, oidc)(await idp.sign(claims(more)))).toMatchObject({
      code: 'forbidden',
      message: expect.stringContaining(why),
    });
  });
});

describe('the provider', () => {
  test('may rotate its keys, and a withdrawn one stops counting', async () => {
    const recognise = recogniser();
    const old = await idp.token('alice', { audience: GATE });
    expect((await recognise(old)).ok).toBe(true);
    idp.rotateKeys();
    skipAhead(61_000);
    expect((await recognise(await idp.token('alice', { audience: GATE }))).ok).toBe(true);
    expect((await recognise(old)).message).toContain('not signed');
  });

  test('fails closed while it is down, leaves static tokens working, and may come back', async () => {
    const [recognise, token] = [recogniser(), await idp.token('alice', { audience: GATE })];
    const down = { code: 'unavailable', message: expect.stringContaining(`provider at ${idp.issuer}`) };
    idp.down = true;
    expect(await recognise(token)).toMatchObject(down);
    expect((await recognise(STATIC.token)).value.name).toBe('ci-bot');
    expect((await recognise(undefined)).code).toBe('unauthenticated');
    idp.down = false;
    skipAhead(2000);
    expect((await recognise(token)).ok).toBe(true);
    idp.down = true;
    skipAhead(6 * 60_000);
    expect(await recognise(token)).toMatchObject(down);
  });

  test('is not asked once for each made-up key id', async () => {
    const recognise = recogniser();
    const tokens = await Promise.all([1, 2, 3, 4, 5].map((kid) => idp.sign(claims(), { kid: String(kid) })));
    skipAhead(0);
    idp.requests.length = 0;
    for (const token of tokens) await recognise(token);
    expect(idp.requests).toEqual(['/.well-known/openid-configuration', '/jwks']);
  });
});

describe('the config', () => {
  const oidc = {
    issuer: 'https://login.example.com',
    client_id: 'gate',
    client_secret: '0123456789abcdef',
    agents: {},
    approvers: {},
  };
  const parse = (settings: object) => configSchema.parse({ public_url: GATE, oidc, ...settings });

  test.each<[object, string]>([
    [{ oidc: { ...oidc, issuer: 'http://login.example.com' } }, 'expected https'],
    [{ oidc: { ...oidc, user: 'email' } }, 'claims.NAME'],
    [{ oidc: { ...oidc, agents: { audience: 'gate' } } }, 'an ID token would pass'],
    [{ oidc: { issuer: oidc.issuer, approvers: {} } }, 'needs oidc.client_id'],
    [{ oidc: undefined, agents: [{ name: 'a' }] }, 'needs a token'],
    [{ rights: [{ roles: ['a'], can: ['pause'], match: { server: 'pay' } }] }, 'whole gateway'],
  ])('refuses %j', (settings, why) => {
    expect([...checkIdentity(parse(settings))].map(({ message }) => message)).toEqual([
      expect.stringContaining(why),
    ]);
  });

  test.each<[string, object]>([
    ['oidc', { oidc: undefined }],
    ['oidc.agents', { oidc: { ...oidc, agents: undefined } }],
    ['oidc.approvers', { oidc: { ...oidc, approvers: undefined } }],
    ['rights', { rights: undefined }],
  ])('that has lost %s is not reloaded at once', (key, change) => {
    const rights = [{ roles: ['a'], can: ['see'] }];
    const [before, after] = [{ rights }, { rights, ...change }].map((each): any => ({
      config: parse(each),
      texts: new Map(),
    }));
    expect(suspectedLoosening(before, after)).toBe(`The config has lost its ${key}`);
  });
});
