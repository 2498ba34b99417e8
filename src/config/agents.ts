import { credentialOf, providerCredential } from '../core/binding.js';
import type { Settings } from './schema.js';

/** Who a loopback caller is when the config has neither `agents` nor `oidc.agents`. */
export const LOCAL_AGENT = 'local';

type Parties = Pick<Settings, 'agents' | 'oidc'>;

interface AgentEntry {
  name: string;
  env?: string;
  token?: string;
}

/** Whether every caller must show a token. If not, only this machine is served. */
export const needsTokens = ({ agents, oidc }: Parties): boolean =>
  agents !== undefined || oidc?.agents !== undefined;

/** The agents that the config names. An access token may name others. */
export const agentsOf = (config: Parties): AgentEntry[] =>
  config.agents ?? (needsTokens(config) ? [] : [{ name: LOCAL_AGENT }]);

/** An agent of that name, if one could call now. `signsIn` says that it calls with access tokens. */
export function findAgent(
  config: Parties,
  name: string,
): (AgentEntry & { credential: string; signsIn: boolean }) | undefined {
  const entry = agentsOf(config).find((agent) => agent.name === name);
  if (config.oidc?.agents && entry?.token === undefined)
    return { ...entry, name, credential: providerCredential(config.oidc.issuer), signsIn: true };
  return entry && { ...entry, credential: credentialOf(entry), signsIn: false };
}
