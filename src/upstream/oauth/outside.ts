import type { OAuthServer } from '../../config/oauth.js';
import { fetchOutside } from '../../net/fetch.js';
import { ProxyError } from '../../net/proxy.js';
import { shownAddress, whyUnsafe } from './addresses.js';

export const PROVIDER_MS_MAX = 15_000;

/** Its message is the gateway's own words. What a provider answers may hold a token, and is never repeated. */
export class OAuthProblem extends Error {
  constructor(
    message: string,
    /** The provider's error code, such as `invalid_grant`. */
    readonly refusal?: string,
  ) {
    super(message);
  }
}

export const errorCode = (code: unknown): string =>
  typeof code === 'string' && /^[a-z_]{1,40}$/i.test(code) ? code : 'no code';

export const noAnswer = (url: URL, error: unknown): OAuthProblem =>
  new OAuthProblem(
    `${shownAddress(url.origin)} could not be reached (${error instanceof ProxyError ? error.message : errorCode((error as NodeJS.ErrnoException).code)})`,
  );

export async function assertSafe(address: string | URL, server: OAuthServer): Promise<URL> {
  const url = URL.parse(String(address));
  if (!url) throw new OAuthProblem('its OAuth metadata names something that is not an address');
  const why = await whyUnsafe(url, server).catch((error: unknown) => {
    throw noAnswer(url, error);
  });
  if (why === undefined) return url;
  const shown = shownAddress(`${url.protocol}//${url.host}`);
  throw new OAuthProblem(`its OAuth metadata names ${shown}, which ${why}`);
}

/** A `fetch` for one exchange with a provider: each address is checked, and all share one deadline. */
export function checkedFetch(server: OAuthServer) {
  const signal = AbortSignal.timeout(PROVIDER_MS_MAX);
  return async (address: string | URL, init?: RequestInit): Promise<Response> => {
    const url = await assertSafe(address, server);
    return fetchOutside(url, { ...init, signal }).catch((error: unknown) => {
      throw noAnswer(url, error);
    });
  };
}
