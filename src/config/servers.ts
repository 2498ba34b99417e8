import type { ServerConfig } from './schema.js';

/** A server that the gateway connects to, unlike one whose tools the caller runs. */
export type UpstreamServer = Exclude<ServerConfig, { transport: 'client' }>;

export const upstreamServers = ({ servers }: { servers: ServerConfig[] }): UpstreamServer[] =>
  servers.filter((server) => server.transport !== 'client');

export const isClientServer = ({ servers }: { servers: ServerConfig[] }, name: string): boolean =>
  servers.some((server) => server.name === name && server.transport === 'client');
