// Every exchange with a provider. Loaded on first use, since the library is large.
import { createPrivateKey } from 'node:crypto';
import {
  createPrivateKeyJwtAuth,
  exchangeAuthorization,
  fetchToken,
  InsecureTokenEndpointError,
  IssuerMismatchError,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  registerClient,
  RegistrationRejectedError,
  selectClientAuthMethod,
  startAuthorization,
} from '@modelcontextprotocol/client';
import { baseUrl } from '../../config/listen.js';
import type { OAuthServer } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import { CALLBACK_PATH, clientMetadata, clientMetadataUrl } from './client-metadata.js';
import { type Provider, scopesIn } from './discovery.js';
import { assertSafe, checkedFetch, errorCode, OAuthProblem } from './outside.js';

export { discover, readChallenge, scopesIn } from './discovery.js';

const OFFLINE = 'offline_access';
const RENEW_EARLY_MS = 60_000;
const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'];

/** What tokens are asked for under. */
export interface Terms {
  provider: Provider;
  /** Absent for a client from the config, whose secret may be changed there. */
  client?: OAuthClientInformationMixed;
  scopes: string[];
}

export interface Tokens {
  access: string;
  refresh?: string;
  /** Both are absent if the provider gave no lifetime. */
  renewAt?: number;
  expiresAt?: number;
  /** Absent if the provider did not say. */
  granted?: string[];
}

/** A sign-in between the browser's leaving and its return. */
export interface Authorization extends Terms {
  verifier: string;
  redirectUri: string;
}

function signingWith(clientId: string, pem: string) {
  try {
    const key = createPrivateKey(pem);
    const privateKey = key.export({ type: 'pkcs8', format: 'pem' }).toString();
    const alg = key.asymmetricKeyType === 'rsa' ? 'RS256' : 'ES256';
    return createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg });
  } catch {
    throw new OAuthProblem('`oauth.private_key` is not the text of an unencrypted PEM key');
  }
}

function optionsFor(server: OAuthServer, { provider: { metadata, resource }, client }: Terms) {
  const { client_id = '', client_secret, private_key } = server.oauth;
  return {
    metadata,
    resource,
    clientInformation: client ?? { client_id, client_secret },
    addClientAuthentication: private_key === undefined ? undefined : signingWith(client_id, private_key),
    fetchFn: checkedFetch(server),
  };
}

function problemOf(error: unknown): OAuthProblem {
  if (error instanceof OAuthProblem) return error;
  if (error instanceof OAuthError)
    return new OAuthProblem(`its provider gave no token (${errorCode(error.code)})`, errorCode(error.code));
  if (error instanceof IssuerMismatchError)
    return new OAuthProblem('the answer came from another provider than the one that was asked');
  if (error instanceof InsecureTokenEndpointError)
    return new OAuthProblem("its provider's token endpoint is not an https:// address");
  return new OAuthProblem('its provider answered with something that is not a token');
}

async function tokensFrom(asking: Promise<OAuthTokens>): Promise<Tokens> {
  const askedAt = Date.now();
  const { access_token, refresh_token, expires_in, scope } = await asking.catch((error: unknown) => {
    throw problemOf(error);
  });
  if (!/^[!-~]+$/.test(access_token))
    throw new OAuthProblem('its provider gave a token that HTTP cannot carry');
  const lifeMs = (expires_in ?? 0) * 1000;
  return {
    access: access_token,
    refresh: refresh_token,
    ...(lifeMs > 0 && {
      expiresAt: askedAt + lifeMs,
      renewAt: askedAt + lifeMs - Math.min(RENEW_EARLY_MS, lifeMs / 2),
    }),
    ...(scope && { granted: scopesIn(scope) }),
  };
}

/** Each sign-in registers anew: a provider may have dropped an older client, or hold it to its first scopes. */
async function clientFor(
  config: Config,
  server: OAuthServer,
  { issuer, metadata }: Provider,
  scope?: string,
) {
  if (server.oauth.client_id !== undefined) return undefined;
  const document = clientMetadataUrl(config);
  if (document && metadata?.client_id_metadata_document_supported && !server.oauth.register)
    return { client_id: document };
  const remedy = `register a client there with the redirect URI ${baseUrl(config)}${CALLBACK_PATH}, and set \`oauth.client_id\``;
  if (metadata && !metadata.registration_endpoint)
    throw new OAuthProblem(`its provider takes no registrations; ${remedy}`);
  const supported = metadata?.token_endpoint_auth_methods_supported ?? AUTH_METHODS;
  const method = AUTH_METHODS.find((each) => supported.includes(each));
  return registerClient(issuer, {
    metadata,
    clientMetadata: { ...clientMetadata(config), token_endpoint_auth_method: method },
    scope,
    fetchFn: checkedFetch(server),
  }).catch((error: unknown) => {
    if (error instanceof OAuthProblem) throw error;
    const status = error instanceof RegistrationRejectedError ? ` (HTTP ${error.status})` : '';
    throw new OAuthProblem(`its provider did not register the gateway${status}; ${remedy}`);
  });
}

/** Where to send the browser, and what to remember until it returns. */
export async function authorize(
  config: Config,
  server: OAuthServer,
  { provider, scopes }: Terms,
  state: string,
): Promise<{ url: string; authorization: Authorization }> {
  const { issuer, metadata } = provider;
  // Some providers do PKCE without saying so. An operator who names the issuer vouches for it.
  const methods = metadata?.code_challenge_methods_supported ?? (server.oauth.issuer ? ['S256'] : []);
  if (metadata && !(methods.includes('S256') && metadata.response_types_supported.includes('code')))
    throw new OAuthProblem('its provider does not say that it offers the code flow with PKCE (S256)');
  if (metadata) await assertSafe(metadata.authorization_endpoint, server);
  // With no scope at all, the provider grants its defaults, which asking for this one alone would lose.
  const offline = scopes.length > 0 && metadata?.scopes_supported?.includes(OFFLINE) ? [OFFLINE] : [];
  const scope = [...new Set([...scopes, ...offline])].join(' ') || undefined;
  const terms = { provider, scopes, client: await clientFor(config, server, provider, scope) };
  const redirectUri = baseUrl(config) + CALLBACK_PATH;
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
    ...optionsFor(server, terms),
    redirectUrl: redirectUri,
    scope,
    state,
  });
  return { url: authorizationUrl.href, authorization: { ...terms, verifier: codeVerifier, redirectUri } };
}

export const exchange = (server: OAuthServer, begun: Authorization, code: string, iss: string | undefined) =>
  tokensFrom(
    exchangeAuthorization(begun.provider.issuer, {
      ...optionsFor(server, begun),
      authorizationCode: code,
      iss,
      codeVerifier: begun.verifier,
      redirectUri: begun.redirectUri,
    }),
  );

export const refresh = (server: OAuthServer, terms: Terms, refreshToken: string) =>
  tokensFrom(refreshAuthorization(terms.provider.issuer, { ...optionsFor(server, terms), refreshToken }));

export function clientCredentials(server: OAuthServer, terms: Terms): Promise<Tokens> {
  const { clientInformation, addClientAuthentication, ...options } = optionsFor(server, terms);
  const scope = terms.scopes.join(' ');
  const asker: Partial<OAuthClientProvider> = {
    clientMetadata: { redirect_uris: [] },
    clientInformation: () => ({
      ...clientInformation,
      issuer: options.metadata?.issuer ?? terms.provider.issuer,
    }),
    prepareTokenRequest: () =>
      new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
    addClientAuthentication,
  };
  return tokensFrom(fetchToken(asker as OAuthClientProvider, terms.provider.issuer, options));
}

/** RFC 7009. False where the provider offers no such thing, or did not confirm it. */
export async function revoke(server: OAuthServer, terms: Terms, tokens: Tokens): Promise<boolean> {
  const { metadata, clientInformation: client, addClientAuthentication, fetchFn } = optionsFor(server, terms);
  const endpoint = metadata && 'revocation_endpoint' in metadata && metadata.revocation_endpoint;
  if (typeof endpoint !== 'string') return false;
  const { client_id, client_secret = '' } = client;
  const headers = new Headers();
  const body = new URLSearchParams({ token: tokens.refresh ?? tokens.access });
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  if (addClientAuthentication) await addClientAuthentication(headers, body, endpoint, metadata);
  else if (method === 'client_secret_basic')
    headers.set(
      'authorization',
      `Basic ${btoa([client_id, client_secret].map(encodeURIComponent).join(':'))}`,
    );
  else {
    body.set('client_id', client_id);
    if (method === 'client_secret_post') body.set('client_secret', client_secret);
  }
  return (await fetchFn(endpoint, { method: 'POST', headers, body })).ok;
}
