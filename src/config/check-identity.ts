import { checkExpression, readsOf } from '../expr/index.js';
import type { OidcConfig } from './identity-schema.js';
import type { Path, Problem } from './problem.js';
import type { Settings } from './schema.js';

const LOOPBACK_NAME = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])$/;
const SECRET_CHARS_MIN = 16;

function* checkClaimExpressions({ user, agents, approvers }: OidcConfig): Generator<Problem> {
  const sources: [string | undefined, Path][] = [
    [user, ['oidc', 'user']],
    [agents?.name, ['oidc', 'agents', 'name']],
    [agents?.if, ['oidc', 'agents', 'if']],
    [approvers?.roles, ['oidc', 'approvers', 'roles']],
    [approvers?.if, ['oidc', 'approvers', 'if']],
  ];
  for (const [source, path] of sources) {
    if (source === undefined) continue;
    const cause = checkExpression(source);
    const unknown = [...readsOf(source)].find((read) => read.split('.')[0] !== 'claims');
    if (cause) yield { path, message: `${cause.message} (at character ${cause.offset + 1})` };
    else if (unknown) yield { path, message: `unknown name "${unknown}"; a claim is read as claims.NAME` };
  }
}

function* checkProvider(oidc: OidcConfig, { public_url }: Settings): Generator<Problem> {
  const { protocol, hostname } = new URL(oidc.issuer);
  if (protocol !== 'https:' && !LOOPBACK_NAME.test(hostname))
    yield { path: ['oidc', 'issuer'], message: 'expected https://, since the keys are fetched from there' };
  if ((oidc.client_id === undefined) !== (oidc.client_secret === undefined))
    yield { path: ['oidc'], message: 'client_id and client_secret go together' };
  else if (oidc.approvers && oidc.client_id === undefined)
    yield { path: ['oidc', 'approvers'], message: 'signing in needs oidc.client_id and oidc.client_secret' };
  if (oidc.client_secret !== undefined && oidc.client_secret.length < SECRET_CHARS_MIN)
    yield { path: ['oidc', 'client_secret'], message: `expected ${SECRET_CHARS_MIN} characters or more` };
  if (oidc.agents?.audience !== undefined && oidc.agents.audience === oidc.client_id) {
    const message = 'is also oidc.client_id, so an ID token would pass for an access token';
    yield { path: ['oidc', 'agents', 'audience'], message };
  }
  if (public_url === undefined) {
    const message = 'has no public_url, so the provider must know this gateway by its `listen` address';
    yield { path: ['oidc'], message, level: 'warning' };
  }
  yield* checkClaimExpressions(oidc);
}

function* checkRights({ rights = [], approvers, oidc }: Settings): Generator<Problem> {
  if (rights.length > 0 && !approvers && !oidc?.approvers) {
    const message = 'gives nothing to `admin`, who has no role. Add approvers with roles, or oidc.approvers';
    yield { path: ['rights'], message, level: 'warning' };
  }
  for (const [at, { can, match }] of rights.entries()) {
    const whole = can.find((right) => right === 'pause' || right === 'admin');
    if (whole && Object.keys(match ?? {}).length > 0) {
      const message = `${whole} is over the whole gateway, so give it in an entry with no match`;
      yield { path: ['rights', at, 'match'], message };
    }
  }
}

/** What a schema cannot say about `oidc` and `rights`. */
export function* checkIdentity(settings: Settings): Generator<Problem> {
  if (settings.oidc) yield* checkProvider(settings.oidc, settings);
  for (const [at, { token }] of (settings.agents ?? []).entries()) {
    if (token === undefined && !settings.oidc?.agents)
      yield { path: ['agents', at], message: 'needs a token, since there is no oidc.agents' };
  }
  yield* checkRights(settings);
}
