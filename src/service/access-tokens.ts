import { findAgent } from '../config/agents.js';
import type { OidcConfig } from '../config/identity-schema.js';
import { baseUrl } from '../config/listen.js';
import type { Config } from '../config/schema.js';
import { ok, refuse, type Result } from '../core/result.js';
import { agentIn } from '../identity/claims.js';
import { providerFor } from '../identity/current-provider.js';
import type { Agent } from './gate.js';

const REMEMBERED_MS = 60_000;
const REMEMBERED_MAX = 10_000;

export const isJwt = (token: string): boolean => /^[\w-]+\.[\w-]*\.[\w-]*$/.test(token);

async function agentBehind(
  token: string,
  config: Config,
  oidc: OidcConfig,
): Promise<Result<Agent & { endsAt: number }>> {
  const provider = await providerFor(oidc);
  const checked = await provider.checkAccessToken(token, oidc.agents?.audience ?? baseUrl(config));
  if (!checked.ok) return checked;
  const named = agentIn(checked.value.claims, oidc);
  if (!named.ok) return named;
  const { name, user } = named.value;
  const agent = findAgent(config, name);
  if (!agent?.signsIn) {
    return refuse(
      'forbidden',
      `The access token names the agent ${name}, which has a static token, and a claim never takes over such an agent. Remove that token from the config, or change oidc.agents.name.`,
    );
  }
  const env = agent.env ?? config.defaults.env;
  return ok({
    type: 'agent',
    name,
    user,
    env,
    grants: [],
    credential: agent.credential,
    endsAt: checked.value.expiresAt,
  });
}

/** Recognises agents by their access tokens. A signature is checked once a minute, and anew after a reload. */
export function createAccessTokens() {
  const byConfig = new WeakMap<Config, Map<string, { agent: Agent; until: number }>>();

  return async (token: string, hash: string, config: Config, oidc: OidcConfig): Promise<Result<Agent>> => {
    const remembered = byConfig.get(config) ?? new Map<string, { agent: Agent; until: number }>();
    byConfig.set(config, remembered);
    const known = remembered.get(hash);
    if (known && Date.now() < known.until) return ok(known.agent);
    const found = await agentBehind(token, config, oidc);
    if (!found.ok) return found;
    if (remembered.size >= REMEMBERED_MAX) remembered.clear();
    remembered.set(hash, {
      agent: found.value,
      until: Math.min(found.value.endsAt, Date.now() + REMEMBERED_MS),
    });
    return found;
  };
}
