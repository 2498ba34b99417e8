import {
  createRemoteJWKSet,
  customFetch,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
} from 'jose';
import type { ServerMetadata } from 'openid-client';
import type { OidcConfig } from '../config/identity-schema.js';
import { ok, refuse, type Refusal, type Result } from '../core/result.js';
import { fetchOutside } from '../net/fetch.js';
import type { Claims } from './claims.js';
import { PROVIDER_TIMEOUT_MS, providerDown } from './discovery.js';

/** Only algorithms with a public key: with a shared secret, whoever can check a token can make one. */
const ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => family + bits)),
  'EdDSA',
  'Ed25519',
];
const KEYS_AGE_MS_MAX = 5 * 60_000;
/** Tokens with made-up key ids cannot make the gateway ask the provider more often than this. */
const KEYS_COOLDOWN_MS = 1000;
const CLOCK_SKEW_SECONDS = 60;
const MCP_ENDPOINT = /^(?:\/mcp(?:\/[^/?#]+)?)?\/?$/;
const ACCESS_TOKEN_TYPE = /^(?:application\/)?at\+jwt$/i;

export interface AccessToken {
  claims: Claims;
  expiresAt: number;
}

const invalid = (why: string): Refusal => refuse('unauthenticated', `The access token was refused: ${why}.`);
const EXPIRED = invalid('it has expired');

export function keysOf({ jwks_uri, issuer }: ServerMetadata): JWTVerifyGetKey {
  if (!jwks_uri) throw new Error('its metadata has no jwks_uri');
  if (issuer.startsWith('https:') && !jwks_uri.startsWith('https:'))
    throw new Error('its jwks_uri is not https');
  return createRemoteJWKSet(new URL(jwks_uri), {
    cacheMaxAge: KEYS_AGE_MS_MAX,
    cooldownDuration: KEYS_COOLDOWN_MS,
    timeoutDuration: PROVIDER_TIMEOUT_MS,
    [customFetch]: fetchOutside,
  });
}

/** Undefined where the fault is not the token's. */
function refusalFor(error: unknown): Refusal | undefined {
  if (error instanceof errors.JWTExpired) return EXPIRED;
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.claim === 'iss') return invalid('it is from another issuer');
    return invalid(
      error.claim === 'nbf' ? 'it is not valid yet' : `its "${error.claim}" claim is missing or wrong`,
    );
  }
  if (error instanceof errors.JOSEAlgNotAllowed) return invalid('its algorithm is not one with a public key');
  const unsigned = [
    errors.JWSSignatureVerificationFailed,
    errors.JWKSNoMatchingKey,
    errors.JWKSMultipleMatchingKeys,
  ];
  if (unsigned.some((kind) => error instanceof kind))
    return invalid("it is not signed with one of the provider's keys");
  const malformed = [errors.JWSInvalid, errors.JWTInvalid, errors.JOSENotSupported];
  return malformed.some((kind) => error instanceof kind) ? invalid('it is not a well-formed JWT') : undefined;
}

const audiencesOf = ({ aud }: JWTPayload): string[] =>
  [aud].flat().filter((each) => typeof each === 'string');

/** Few providers mark access tokens as RFC 9068 asks, so an ID token is also told by what only it holds. */
function isAccessToken(claims: JWTPayload, type: string | undefined, ownClient: string | undefined): boolean {
  if (ACCESS_TOKEN_TYPE.test(String(type))) return true;
  if (!/^jwt$/i.test(type ?? 'jwt') || claims.typ === 'ID' || claims.token_use === 'id') return false;
  if ('scope' in claims || 'scp' in claims) return true;
  const isForClient = audiencesOf(claims).some((each) => each === ownClient || each === claims.azp);
  return !isForClient && !['nonce', 'at_hash', 'c_hash'].some((claim) => claim in claims);
}

export async function checkAccessToken(
  token: string,
  expected: { oidc: OidcConfig; issuer: string; audience: string; keys: JWTVerifyGetKey },
): Promise<Result<AccessToken>> {
  const { oidc, issuer, audience, keys } = expected;
  try {
    const { payload, protectedHeader } = await jwtVerify(token, keys, {
      issuer,
      algorithms: ALGORITHMS,
      requiredClaims: ['exp'],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    // The tolerance is for a token that is fresh from a provider whose clock is ahead, never for an expired one.
    const expiresAt = Math.floor((payload.exp ?? 0) * 1000);
    if (Date.now() >= expiresAt) return EXPIRED;
    if (!isAccessToken(payload, protectedHeader.typ, oidc.client_id))
      return invalid('it is an ID token, or of another kind');
    const root = audience.replace(/\/$/, '');
    if (
      !audiencesOf(payload).some(
        (each) => each.startsWith(root) && MCP_ENDPOINT.test(each.slice(root.length)),
      )
    )
      return invalid(`its audience is not ${audience}`);
    if ('cnf' in payload) return invalid('it is bound to a key, and only bearer tokens are taken');
    return ok({ claims: payload, expiresAt });
  } catch (error) {
    return refusalFor(error) ?? providerDown(oidc, error);
  }
}
