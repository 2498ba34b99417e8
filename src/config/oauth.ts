import { z } from 'zod';
import type { Holder } from '../core/accounts.js';
import type { Route } from '../core/upstream.js';
import { baseUrl } from './listen.js';
import type { Problem } from './problem.js';
import type { ServerConfig, Settings } from './schema.js';
import { httpUrl, text } from './values.js';

export const oauthSchema = z.strictObject({
  per: z
    .enum(['user', 'agent', 'gateway'])
    .default('user')
    .describe("Whose account a call uses. With `user`, a caller that has no user uses its agent's."),
  grant: z
    .enum(['authorization_code', 'client_credentials'])
    .default('authorization_code')
    .describe('With `client_credentials` nobody signs in, and every call uses the one client.'),
  client_id: text.optional().describe('A client that you registered. Absent: the gateway registers itself.'),
  client_secret: text.optional().describe("That client's secret."),
  private_key: text.optional().describe('In place of a secret, the PEM text of an RSA or P-256 key.'),
  scopes: z
    .array(z.string().regex(/^[!#-[\]-~]+$/, 'expected one scope, with no space or quote'))
    .optional()
    .describe('What to ask for. Absent: what the server names.'),
  issuer: httpUrl
    .optional()
    .describe('The only provider that the server may name. Needed for one at a private address.'),
  register: z
    .boolean()
    .default(false)
    .describe('Registers even at a provider that could read /client-metadata.json from `public_url`.'),
});

export type OAuthServer = Extract<ServerConfig, { base_url: string }> & {
  oauth: z.output<typeof oauthSchema>;
};

export const hasOAuth = (server: ServerConfig): server is OAuthServer =>
  'oauth' in server && server.oauth !== undefined;

export const oauthServer = (
  { servers }: Pick<Settings, 'servers'>,
  wanted: string,
): OAuthServer | undefined => servers.filter(hasOAuth).find(({ name }) => name === wanted);

/** Whose account a call on this route uses. */
export function holderOf({ oauth }: OAuthServer, { agent, user }: Pick<Route, 'agent' | 'user'>): Holder {
  if (oauth.per === 'gateway' || oauth.grant === 'client_credentials') return { type: 'gateway', name: null };
  return oauth.per === 'user' && user !== undefined
    ? { type: 'user', name: user }
    : { type: 'agent', name: agent };
}

type Addresses = Pick<Settings, 'listen' | 'public_url'>;

/** It holds no secret: whoever opens it must still prove who they are, to the gateway. */
export const loginUrl = (config: Addresses, server: string, holder: Holder): string =>
  holder.type === 'user'
    ? `${baseUrl(config)}/oauth/connect?${new URLSearchParams({ server, user: holder.name }).toString()}`
    : `${baseUrl(config)}/#/accounts`;

export function loginUrlOf(config: Addresses & Pick<Settings, 'servers'>, route: Route): string | undefined {
  const server = oauthServer(config, route.server);
  return server && loginUrl(config, server.name, holderOf(server, route));
}

/** People sign in through the identity provider, so an agent's own account there may never be needed. */
export const isForUsers = (config: Pick<Settings, 'servers' | 'oidc'>, name: string): boolean => {
  const server = oauthServer(config, name);
  return (
    config.oidc?.agents !== undefined &&
    server !== undefined &&
    holderOf(server, { agent: '', user: '' }).type === 'user'
  );
};

const authorizes = (headers: Record<string, string> = {}) =>
  Object.keys(headers).some((name) => name.toLowerCase() === 'authorization');

export function* checkOAuth({ servers, agents = [], oidc }: Settings): Generator<Problem> {
  for (const [at, server] of servers.entries()) {
    if (!hasOAuth(server)) continue;
    const { client_id, client_secret, private_key, grant } = server.oauth;
    const path = ['servers', at, 'oauth'];
    const proofs = [client_secret, private_key].filter((proof) => proof !== undefined).length;
    if (proofs > 1) yield { path, message: 'takes client_secret or private_key, not both' };
    if (proofs > 0 && client_id === undefined) yield { path, message: 'needs the client_id of that secret' };
    if (proofs === 0 && grant === 'client_credentials')
      yield { path, message: 'client_credentials needs client_id, with client_secret or private_key' };
    if (server.connection === 'shared' && holderOf(server, { agent: '' }).type !== 'gateway')
      yield { path, message: "the server's connection is shared, so it needs `per: gateway`" };
    if (isForUsers({ servers, oidc }, server.name) && oidc?.client_id === undefined)
      yield { path, message: '`per: user` needs oidc.client_id, to learn who opens a sign-in link' };
    if ([server, ...agents.map((agent) => agent.servers[server.name])].some((by) => authorizes(by?.headers)))
      yield { path, message: 'sets the Authorization header itself; remove that from `headers`' };
    if (/^http:\/\/(?!(localhost|127[\d.]+|\[::1\])([:/]|$))/i.test(server.base_url))
      yield { path, message: 'base_url is http://, so tokens travel unencrypted', level: 'warning' };
  }
}
