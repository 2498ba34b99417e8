import type { OidcConfig } from '../config/identity-schema.js';
import type { Result } from '../core/result.js';
import { ok } from '../core/result.js';
import { checkAccessToken, keysOf } from './access-tokens.js';
import { arrive, depart } from './code-flow.js';
import { discover, providerDown } from './discovery.js';

const METADATA_AGE_MS_MAX = 3_600_000;
const RETRY_MS = 1000;

export type Provider = ReturnType<typeof createProvider>;

/** The identity provider that `oidc` names. It is first asked when it is needed, so a gateway starts without it. */
export function createProvider(oidc: OidcConfig) {
  async function read() {
    const configuration = await discover(oidc);
    const metadata = configuration.serverMetadata();
    return { configuration, issuer: metadata.issuer, keys: keysOf(metadata) };
  }
  type Known = Awaited<ReturnType<typeof read>>;

  let known: Promise<Result<Known>> | undefined;
  let askAgainAt = 0;

  async function using<T>(use: (found: Known) => Promise<Result<T>>): Promise<Result<T>> {
    if (!known || Date.now() >= askAgainAt) {
      askAgainAt = Date.now() + METADATA_AGE_MS_MAX;
      known = read().then(ok, (error: unknown) => {
        askAgainAt = Date.now() + RETRY_MS;
        return providerDown(oidc, error);
      });
    }
    const found = await known;
    return found.ok ? use(found.value) : found;
  }

  return {
    /** Whether its metadata can be read. */
    reach: () => using(() => Promise.resolve(ok(undefined))),
    checkAccessToken: (token: string, audience: string) =>
      using(({ issuer, keys }) => checkAccessToken(token, { oidc, issuer, audience, keys })),
    depart: (trip: Parameters<typeof depart>[2]) =>
      using(({ configuration }) =>
        depart(configuration, oidc, trip).then(ok, (error) => providerDown(oidc, error)),
      ),
    arrive: (trip: Parameters<typeof arrive>[2]) =>
      using(({ configuration }) => arrive(configuration, oidc, trip)),
  };
}
