import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
} from '@modelcontextprotocol/client';
import type { OAuthServer } from '../../config/oauth.js';
import { fetchOutside } from '../../net/fetch.js';
import { shownAddress } from './addresses.js';
import { assertSafe, checkedFetch, noAnswer, OAuthProblem, PROVIDER_MS_MAX } from './outside.js';

/** Who issues a server's tokens. It is stored with each account, so a refresh token goes back only to its issuer. */
export interface Provider {
  issuer: string;
  /** Absent for a server of revision 2025-03-26 that publishes none, whose endpoints are at fixed paths. */
  metadata?: AuthorizationServerMetadata;
  resource: string;
}

export const scopesIn = (scope: string | undefined): string[] => scope?.split(' ').filter(Boolean) ?? [];

export const readChallenge = (header: string | undefined) =>
  extractWWWAuthenticateParams(new Response(null, { headers: { 'www-authenticate': header ?? '' } }));

/** Asks with no token for something that has no effect, to hear what the server wants. */
async function challengeOf({ base_url, transport, headers }: OAuthServer) {
  const post = { method: 'POST', body: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' };
  const response = await fetchOutside(base_url, {
    ...(transport === 'http' && post),
    headers: {
      ...headers,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
    },
    signal: AbortSignal.timeout(PROVIDER_MS_MAX),
  }).catch((error: unknown) => {
    // An event stream that is open to anyone never ends.
    if (transport === 'http') throw noAnswer(new URL(base_url), error);
  });
  return readChallenge(response?.headers.get('www-authenticate') ?? undefined);
}

async function describeResource(server: OAuthServer, address: URL, resourceMetadataUrl: URL | undefined) {
  const fetchChecked = checkedFetch(server);
  let status = 0;
  const fetchFn: typeof fetchChecked = async (...request) => {
    const response = await fetchChecked(...request);
    status = response.status;
    return response;
  };
  return discoverOAuthProtectedResourceMetadata(address, { resourceMetadataUrl }, fetchFn).catch(
    (error: unknown) => {
      if (error instanceof OAuthProblem) throw error;
      if (resourceMetadataUrl || status >= 500)
        throw new OAuthProblem(`its protected resource metadata cannot be read (HTTP ${status})`);
      return undefined;
    },
  );
}

const sameIssuer = (a: string, b: string) => a.replace(/\/$/, '') === b.replace(/\/$/, '');

function chooseIssuer({ oauth: { issuer } }: OAuthServer, named: string[], own: URL): string {
  if (issuer === undefined) return named[0] ?? `${own.origin}/`;
  const found = named.length === 0 ? issuer : named.find((each) => sameIssuer(each, issuer));
  if (found !== undefined) return found;
  throw new OAuthProblem(`it names the provider ${shownAddress(named.join(', '))}, not \`oauth.issuer\``);
}

async function describeProvider(server: OAuthServer, issuer: string) {
  await assertSafe(issuer, server);
  // Some providers of many tenants publish one name for all. An operator who names the issuer vouches for it.
  const skipIssuerValidation = server.oauth.issuer !== undefined;
  return discoverAuthorizationServerMetadata(issuer, {
    fetchFn: checkedFetch(server),
    skipIssuerValidation,
  }).catch((error: unknown) => {
    if (error instanceof OAuthProblem) throw error;
    const what =
      error instanceof IssuerMismatchError
        ? 'names another issuer; if you trust that provider, set `oauth.issuer` to it'
        : 'cannot be read';
    throw new OAuthProblem(`the metadata of its provider ${shownAddress(issuer)} ${what}`);
  });
}

/** Finds the server's provider, and the scopes that the server suggests. */
export async function discover(server: OAuthServer): Promise<{ provider: Provider; scopes: string[] }> {
  // A query may hold a key, which is no business of the provider's.
  const { origin, pathname } = new URL(server.base_url);
  const own = new URL(origin + pathname);
  const challenge = await challengeOf(server);
  const described = await describeResource(server, own, challenge.resourceMetadataUrl);
  const resource = described?.resource ?? own.href;
  if (!checkResourceAllowed({ requestedResource: own, configuredResource: resource }))
    throw new OAuthProblem(`it asks for tokens that are meant for another server, ${shownAddress(resource)}`);
  const named = described?.authorization_servers ?? [];
  const issuer = chooseIssuer(server, named, own);
  const metadata = await describeProvider(server, issuer);
  if (!metadata && named.length > 0)
    throw new OAuthProblem(`its provider ${shownAddress(issuer)} publishes no metadata`);
  const scopes = challenge.scope ? scopesIn(challenge.scope) : (described?.scopes_supported ?? []);
  return { provider: { issuer, metadata, resource }, scopes };
}
