// OpenID Connect's code flow with PKCE. What the second half needs travels in a sealed ticket, so any node can finish.
import { hkdfSync } from 'node:crypto';
import { EncryptJWT, jwtDecrypt } from 'jose';
import * as client from 'openid-client';
import type { OidcConfig } from '../config/identity-schema.js';
import { ok, refuse, type Result } from '../core/result.js';
import { shorten } from '../core/text.js';
import { type Claims, lacksClaims } from './claims.js';
import { causeOf } from './discovery.js';

const CAUSE_CHARS_MAX = 300;

interface Ticket {
  state: string;
  nonce: string;
  verifier: string;
  carried: unknown;
}

export interface Departure {
  /** Where to send the browser. */
  url: string;
  state: string;
  /** For that browser alone to keep, and to show when it comes back. */
  ticket: string;
}

const ticketKey = ({ client_secret = '', issuer }: OidcConfig) =>
  new Uint8Array(hkdfSync('sha256', client_secret, issuer, 'countersign sign-in ticket', 32));

export async function depart(
  provider: client.Configuration,
  oidc: OidcConfig,
  { callback, carried, withinMs }: { callback: string; carried: unknown; withinMs: number },
): Promise<Departure> {
  const [state, nonce, verifier] = [
    client.randomState(),
    client.randomNonce(),
    client.randomPKCECodeVerifier(),
  ];
  const url = client.buildAuthorizationUrl(provider, {
    redirect_uri: callback,
    scope: [...new Set(['openid', ...oidc.scopes])].join(' '),
    state,
    nonce,
    code_challenge: await client.calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
  });
  const ticket = await new EncryptJWT({ state, nonce, verifier, carried } satisfies Ticket)
    .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
    .setExpirationTime(new Date(Date.now() + withinMs))
    .encrypt(ticketKey(oidc));
  return { url: url.href, state, ticket };
}

/** `url` is the callback with the query that the browser brought. */
export async function arrive(
  provider: client.Configuration,
  oidc: OidcConfig,
  { url, ticket }: { url: URL; ticket: string },
): Promise<Result<{ claims: Claims; carried: unknown }>> {
  const opened = await jwtDecrypt<Ticket>(ticket, ticketKey(oidc), {
    keyManagementAlgorithms: ['dir'],
  }).catch(() => undefined);
  if (!opened)
    return refuse(
      'unauthenticated',
      'This sign-in began in another browser, took too long, or is already done. Start again.',
    );
  const { state, nonce, verifier, carried } = opened.payload;
  try {
    const tokens = await client.authorizationCodeGrant(provider, url, {
      expectedState: state,
      expectedNonce: nonce,
      pkceCodeVerifier: verifier,
    });
    const claims = tokens.claims();
    if (!claims) throw new Error('it gave no ID token');
    // Some providers keep groups out of the ID token.
    const asksMore = lacksClaims(claims, oidc) && provider.serverMetadata().userinfo_endpoint !== undefined;
    const more = asksMore ? await client.fetchUserInfo(provider, tokens.access_token, claims.sub) : {};
    return ok({ claims: { ...more, ...claims }, carried });
  } catch (error) {
    return refuse(
      'unauthenticated',
      `The identity provider did not sign you in (${shorten(causeOf(error), CAUSE_CHARS_MAX)}). Start again.`,
    );
  }
}
