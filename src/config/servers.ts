import type { DefinitionMode } from '../core/definitions.js';
import type { Route } from '../core/upstream.js';
import type { Config, ServerConfig } from './schema.js';

/** A server that the gateway connects to, unlike one whose tools the caller runs. */
export type UpstreamServer = Exclude<ServerConfig, { transport: 'client' }>;

export const upstreamServers = ({ servers }: { servers: ServerConfig[] }): UpstreamServer[] =>
  servers.filter((server) => server.transport !== 'client');

export const isClientServer = ({ servers }: { servers: ServerConfig[] }, name: string): boolean =>
  servers.some((server) => server.name === name && server.transport === 'client');

export const definitionsOf = (config: { servers: ServerConfig[] }, server: string): DefinitionMode =>
  upstreamServers(config).find(({ name }) => name === server)?.definitions ?? 'watch';

type ListOwner = Pick<Route, 'server' | 'agent'>;

/** An agent with credentials of its own may be shown other tools. All others share the list with no agent. */
export function listKeyOf({ agents }: Pick<Config, 'agents'>, { server, agent }: ListOwner): ListOwner {
  return { server, agent: agents?.find(({ name }) => name === agent)?.servers[server] ? agent : '' };
}

/** Whether changes to this list still matter under this config. */
export const isCurrentList = (config: Config, key: ListOwner): boolean =>
  upstreamServers(config).some(({ name, definitions }) => name === key.server && definitions !== 'trust') &&
  listKeyOf(config, key).agent === key.agent;
