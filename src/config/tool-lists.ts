import type { DefinitionMode } from '../core/definitions.js';
import type { Route } from '../core/upstream.js';
import { holderOf, oauthServer } from './oauth.js';
import type { Config } from './schema.js';
import { upstreamServers } from './servers.js';

const USER = 'user:';

type ListKey = Pick<Route, 'server' | 'agent'>;

export const definitionsOf = (config: Config, server: string): DefinitionMode =>
  upstreamServers(config).find(({ name }) => name === server)?.definitions ?? 'watch';

/** An agent or a user with credentials of their own may be shown other tools. All others share the list with no agent. */
export function listKeyOf(config: Config, route: Route): ListKey {
  const { server, agent, user } = route;
  const signedIn = oauthServer(config, server);
  const holder = signedIn && holderOf(signedIn, route).type;
  if (holder === 'user') return { server, agent: `${USER}${user}` };
  const own = holder === 'agent' || config.agents?.find(({ name }) => name === agent)?.servers[server];
  return { server, agent: own ? agent : '' };
}

/** Whether changes to this list still matter under this config. */
export function isCurrentList(config: Config, key: ListKey): boolean {
  const server = upstreamServers(config).find(({ name }) => name === key.server);
  if (!server || server.definitions === 'trust') return false;
  return key.agent === '' || key.agent.startsWith(USER) || listKeyOf(config, key).agent === key.agent;
}
