import * as client from 'openid-client';
import type { OidcConfig } from '../config/identity-schema.js';
import { messageOf, refuse, type Refusal } from '../core/result.js';
import { fetchOutside } from '../net/fetch.js';

export const PROVIDER_TIMEOUT_MS = 5000;

/** The libraries wrap what went wrong, such as a refused connection or a status, in a general message. */
export function causeOf(error: unknown): string {
  if (error instanceof client.ResponseBodyError || error instanceof client.AuthorizationResponseError)
    return [error.error, error.error_description].filter(Boolean).join(': ');
  if (error instanceof client.WWWAuthenticateChallengeError)
    return `HTTP ${error.status}, so check oidc.client_id and oidc.client_secret`;
  const cause = error instanceof Error ? error.cause : undefined;
  if (cause instanceof Response) return `HTTP ${cause.status}`;
  return cause instanceof Error ? causeOf(cause) : messageOf(error);
}

export const providerDown = ({ issuer }: Pick<OidcConfig, 'issuer'>, error: unknown): Refusal =>
  refuse(
    'unavailable',
    `The identity provider at ${issuer} gave no usable answer (${causeOf(error)}), so nobody can be recognised by it. Nothing was sent. Static tokens still work.`,
  );

/** The provider's metadata, with the gateway's own client. Throws if it cannot be had. */
export async function discover(oidc: OidcConfig): Promise<client.Configuration> {
  const { client_id = 'countersign', client_secret } = oidc;
  const authenticate: client.ClientAuth = (server, ...rest) => {
    // Providers differ on how a secret is escaped in the Basic header, so the form is preferred.
    const inForm = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (inForm ? client.ClientSecretPost : client.ClientSecretBasic)(client_secret)(server, ...rest);
  };
  const issuer = new URL(oidc.issuer);
  return client.discovery(issuer, client_id, undefined, authenticate, {
    timeout: PROVIDER_TIMEOUT_MS / 1000,
    [client.customFetch]: (url, init) => fetchOutside(url, init),
    // The config allows plain HTTP only on loopback.
    execute: [
      client.enableNonRepudiationChecks,
      ...(issuer.protocol === 'http:' ? [client.allowInsecureRequests] : []),
    ],
  });
}
