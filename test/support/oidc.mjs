/**
 * The real `oidc-provider` on loopback, in this process: an identity provider, or an upstream's authorization server.
 *
 *   const idp = await startProvider({ users: { alice: { groups: ['finance'] } } });   // afterAll(() => idp.stop())
 *   const gateway = await startGateway({ oidc: { ...idp.oidc, agents: {}, approvers: { roles: 'claims.groups' } } });
 *   idp.allowGateway(gateway.url);
 *   const token = await idp.token('alice', { audience: gateway.url });
 *   const { response } = await idp.browser('alice').visit(link);
 *
 * Every resource gets JWT access tokens. Clients may register, and refresh tokens rotate. `users` and `lifetime` may be
 * changed at any time. `issued` lists each answer of the token endpoint as `{grant, user, client, ...tokens}`.
 */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { createLocalJWKSet, jwtVerify, SignJWT } from 'jose';
import Provider from 'oidc-provider';

const GATEWAY_CLIENT = { client_id: 'countersign', client_secret: 'gateway-secret-0123456789abcdef' };
const DAY_SECONDS = 86_400;
const SIGN_IN_FORM = `<!doctype html><html lang="en"><title>Provider</title>
<form method="post"><label>Name <input name="user"></label><button>Continue</button></form>`;

export function newKey() {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const about = { kid: randomUUID(), alg: 'RS256', use: 'sig' };
  const [jwk, publicJwk] = [privateKey, publicKey].map((key) => ({
    ...key.export({ format: 'jwk' }),
    ...about,
  }));
  return { privateKey, publicKey, kid: about.kid, jwk, publicJwk };
}

/** The package's own store is shared by all providers of a process, and forgets. */
const adapterOver = (rows) => (model) => {
  const own = () => [...rows].filter(([key]) => key.startsWith(`${model}:`));
  return {
    upsert: async (id, payload) => void rows.set(`${model}:${id}`, payload),
    find: async (id) => rows.get(`${model}:${id}`),
    findByUid: async (uid) => own().find(([, row]) => row.uid === uid)?.[1],
    consume: async (id) => void (rows.get(`${model}:${id}`).consumed = Math.floor(Date.now() / 1000)),
    destroy: async (id) => void rows.delete(`${model}:${id}`),
    revokeByGrantId: async (id) => own().forEach(([key, row]) => row.grantId === id && rows.delete(key)),
  };
};

function configurationOf(idp, rows, { scopes = [], features, ...more }) {
  const claimsOf = (user) => ({ ...idp.users[user], sub: user });
  return {
    adapter: adapterOver(rows),
    jwks: { keys: idp.keys.map(({ jwk }) => jwk) },
    cookies: { keys: ['cookie-key-0123456789abcdef'], names: cookieNames(new URL(idp.issuer).port) },
    scopes: ['openid', 'offline_access', ...scopes],
    claims: { openid: ['sub'], profile: ['name', 'groups'], email: ['email', 'email_verified'] },
    conformIdTokenClaims: false,
    findAccount: (_context, user) => idp.users[user] && { accountId: user, claims: () => claimsOf(user) },
    extraTokenClaims: (_context, token) => idp.users[token.accountId],
    issueRefreshToken: (_context, client) => client.grantTypeAllowed('refresh_token'),
    expiresWithSession: () => false,
    rotateRefreshToken: true,
    clientBasedCORS: () => false,
    renderError: (context, out) => void (context.body = JSON.stringify(out)),
    ttl: {
      AccessToken: () => idp.lifetime,
      ClientCredentials: () => idp.lifetime,
      ...Object.fromEntries(
        ['IdToken', 'RefreshToken', 'Grant', 'Session', 'Interaction'].map((kind) => [kind, DAY_SECONDS]),
      ),
    },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: scopes.join(' '),
          accessTokenFormat: 'jwt',
        }),
      },
      ...features,
    },
    ...more,
  };
}

// A browser sends a cookie to every port of a host.
const cookieNames = (port) =>
  Object.fromEntries(['session', 'interaction', 'resume'].map((name) => [name, `_${name}_${port}`]));

/** Asks for a name and no password, and consents to whatever the client wants. */
async function interact(provider, request, response) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(request, response);
  if (prompt.name === 'login') {
    if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(SIGN_IN_FORM);
    const accountId = new URLSearchParams(await text(request)).get('user');
    return provider.interactionFinished(
      request,
      response,
      accountId ? { login: { accountId } } : { error: 'access_denied' },
    );
  }
  const grant =
    (grantId && (await provider.Grant.find(grantId))) ||
    new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  const { missingOIDCScope = [], missingResourceScopes = {} } = prompt.details;
  grant.addOIDCScope(missingOIDCScope.join(' '));
  for (const [resource, scopes] of Object.entries(missingResourceScopes))
    grant.addResourceScope(resource, scopes.join(' '));
  return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
}

/** Follows redirects with cookies, as a browser does, and gives `user` to any provider's form. '' refuses there. */
function browserOf(user) {
  const cookies = new Map();
  const cookie = () => [...cookies].map((pair) => pair.join('=')).join('; ');
  /** Ends before an address that starts with `stopAt`, with no `response`. */
  async function visit(start, { stopAt } = {}) {
    let [url, init] = [String(start), {}];
    while (!(stopAt && url.startsWith(stopAt))) {
      const response = await fetch(url, { ...init, redirect: 'manual', headers: { cookie: cookie() } });
      for (const line of response.headers.getSetCookie()) {
        const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
        if (value) cookies.set(name, value);
        else cookies.delete(name);
      }
      const [location, body] = [response.headers.get('location'), await response.text()];
      if (location) [url, init] = [new URL(location, url).href, {}];
      else if (body === SIGN_IN_FORM) init = { method: 'POST', body: new URLSearchParams({ user }) };
      else return { url, response, body };
    }
    return { url };
  }
  return { visit, cookie };
}

/** Options: `users` (name to claims), `lifetime` (seconds), `scopes` (of resources), and any of oidc-provider's own. */
export async function startProvider({ users = { alice: {}, bob: {} }, lifetime = 3600, ...options } = {}) {
  const rows = new Map();
  let handle;
  const server = createServer((request, response) => {
    idp.requests.push(request.url);
    if (idp.down) return response.writeHead(503).end();
    if (!request.url.startsWith('/interaction/')) return handle(request, response);
    interact(idp.provider, request, response).catch((error) => response.writeHead(400).end(String(error)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;

  function build() {
    idp.provider = new Provider(issuer, configurationOf(idp, rows, options));
    idp.provider.on('grant.success', ({ oidc, body }) =>
      idp.issued.push({
        grant: oidc.params.grant_type,
        user: oidc.account?.accountId,
        client: oidc.client.clientId,
        ...body,
      }),
    );
    handle = idp.provider.callback();
  }

  const idp = {
    issuer,
    users,
    lifetime,
    /** While true, every request gets a 503. */
    down: false,
    keys: [newKey()],
    issued: [],
    requests: [],
    /** The start of a gateway's `oidc` section. */
    oidc: { issuer, ...GATEWAY_CLIENT },
    browser: browserOf,

    /** Adds or replaces a client, as an administrator would. */
    addClient: (metadata) => void rows.set(`Client:${metadata.client_id}`, metadata),

    /** Registers the gateways at these addresses, for signing people in. */
    allowGateway: (...urls) =>
      idp.addClient({ ...GATEWAY_CLIENT, redirect_uris: urls.map((url) => `${url}/sign-in/callback`) }),

    /** An access token that the provider makes, with no sign-in. */
    async token(user, { audience, client = 'desk-agent', lifetime: expiresIn = idp.lifetime, scope } = {}) {
      const resourceServer = new idp.provider.ResourceServer(audience, {
        audience,
        scope: scope ?? '',
        accessTokenFormat: 'jwt',
      });
      const holder = new idp.provider.Client({
        client_id: client,
        client_secret: 'unused',
        redirect_uris: [issuer],
      });
      return new idp.provider.AccessToken({
        accountId: user,
        client: holder,
        expiresIn,
        scope,
        resourceServer,
      }).save();
    },

    /** A JWT with just these claims, for tokens that this provider would never make. */
    sign: (claims, { key = idp.keys[0].privateKey, ...header } = {}) =>
      new SignJWT(claims).setProtectedHeader({ alg: 'RS256', kid: idp.keys[0].kid, ...header }).sign(key),

    /** For an upstream: the claims of a valid access token, else undefined. */
    verify: (token, audience) =>
      jwtVerify(token ?? '', createLocalJWKSet({ keys: idp.keys.map(({ publicJwk }) => publicJwk) }), {
        issuer,
        audience,
      }).then(
        ({ payload }) => payload,
        () => undefined,
      ),

    /** Ends a user's grants, so that their refresh tokens fail. */
    revoke(user) {
      for (const [key, row] of rows)
        if (/^(Grant|RefreshToken):/.test(key) && row.accountId === user) rows.delete(key);
    },

    /** Signs with a new key, and withdraws the old ones. */
    rotateKeys() {
      idp.keys = [newKey()];
      build();
    },

    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  build();
  return idp;
}
