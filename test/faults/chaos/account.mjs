// The upstream that needs OAuth, and its provider, which rotates refresh tokens and ends a grant if one is used twice.
import { startProvider } from '../../support/oidc.mjs';
import { SCOPES, startProtectedUpstream } from '../../support/protected-upstream.mjs';

const TOKEN_SECONDS = 8;
const REFUSES_EVERY = 25;

export async function startAccount() {
  const idp = await startProvider({ scopes: SCOPES, lifetime: TOKEN_SECONDS });
  const upstream = await startProtectedUpstream(idp);
  const [effects, refreshes] = [[], []];
  upstream.effects = {
    push({ tool, ...args }) {
      // A 401 for a token that has not expired forces a renewal under a claim.
      if (effects.push({ tool, args, at: Date.now() }) % REFUSES_EVERY === 1) upstream.nextStatuses.push(401);
    },
  };
  function noteRefresh({ oidc }) {
    const token = oidc?.params?.refresh_token;
    if (token) refreshes.push({ token, at: Date.now() });
  }
  idp.provider.on('grant.success', noteRefresh).on('grant.error', noteRefresh);

  return {
    upstream,
    effects,
    /** Each refresh token that was presented, and when. */
    refreshes,
    /** Connects the account as its owner would, unless it is connected. Says whether it had to. */
    async signIn(api) {
      const { body } = await api.get('/v1/accounts');
      if (body.items.some(({ state }) => state === 'connected')) return false;
      const link = await api.post('/v1/accounts/login', { server: 'notes' });
      const page = await idp.browser('alice').visit(link.body.url);
      if (!page.response.ok) throw new Error(`The sign-in ended with HTTP ${page.response.status}.`);
      return true;
    },
    stop: () => Promise.all([upstream.stop(), idp.stop()]),
  };
}
