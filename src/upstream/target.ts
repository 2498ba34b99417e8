import type { Config, ServerConfig } from '../config/schema.js';
import { type UpstreamServer, upstreamServers } from '../config/servers.js';
import type { Route } from '../core/upstream.js';
import { callerKey } from '../core/request.js';

export type StdioServer = Extract<ServerConfig, { transport: 'stdio' }>;
export type HttpServer = Extract<ServerConfig, { base_url: string }>;

/** Where a route leads. Routes with one `key` share a connection. */
export interface Target {
  key: string;
  /** With the agent's own headers or environment merged in. */
  server: UpstreamServer;
  shared: boolean;
  session?: string;
  /** The named session that has this connection to itself. */
  window?: string;
}

const lowerCaseNames = (headers: Record<string, string> = {}) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

function placeOf(config: Config, route: Route) {
  const server = upstreamServers(config).find(({ name }) => name === route.server);
  if (!server) return undefined;
  const own = config.agents?.find(({ name }) => name === route.agent)?.servers[server.name];
  // An agent with an upstream identity of its own never lends it to others, nor borrows theirs.
  const shared = server.connection === 'shared' && !own && route.user === undefined;
  const session = server.connection === 'per_session' ? route.session : undefined;
  const byName =
    server.connection === 'per_session'
      ? session === undefined
      : server.connection === 'per_window' && server.transport === 'stdio';
  const window = byName ? route.sessionName : undefined;
  const key = JSON.stringify([server.name, shared ? null : callerKey(route), session, window]);
  return { key, server, own, shared, session, window };
}

export const targetKeyOf = (config: Config, route: Route): string | undefined => placeOf(config, route)?.key;

export function targetOf(config: Config, route: Route): Target | undefined {
  const place = placeOf(config, route);
  if (!place) return undefined;
  const { server, own, ...rest } = place;
  return {
    server:
      server.transport !== 'stdio'
        ? { ...server, headers: { ...lowerCaseNames(server.headers), ...lowerCaseNames(own?.headers) } }
        : { ...server, env: { ...server.env, ...own?.env } },
    ...rest,
  };
}

/** Whether the server's state lives in a process or a session, of which a cluster must have only one. */
export const staysOnOneNode = (config: Config, wanted: string | undefined): boolean =>
  upstreamServers(config).some(
    ({ name, transport, connection }) =>
      name === wanted && (transport === 'stdio' || connection === 'per_session'),
  );

/** Changes when a connection to this server has to be made anew. */
export const fingerprintOf = (server: ServerConfig): string =>
  JSON.stringify({ ...server, timeout: null, pack: null, reads: null, definitions: null });

const SECRET_CHARS_MIN = 4;
const PATH_PACKAGE_OR_FLAG = /^[@./~][\w@./~-]*$|^[\w./-]+\.(?:[cm]?js|ts|py|sh)$|^--?[a-z-]+$/;

/** Hides whatever the server was given that could be a secret: its environment, and most arguments. */
export function withoutSecrets(text: string, server: ServerConfig): string {
  if (server.transport !== 'stdio') return text;
  return [...Object.values(server.env), ...server.args.filter((arg) => !PATH_PACKAGE_OR_FLAG.test(arg))]
    .flatMap((value) => [value, ...value.split(/[\s=:@]+/)])
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)])
    .filter((secret) => secret.length >= SECRET_CHARS_MIN)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
}
