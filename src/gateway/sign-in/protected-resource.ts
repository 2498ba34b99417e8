// RFC 9728: how an MCP client that has only our URL finds the identity provider.
import express, { type Request } from 'express';
import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';
import { sendJson } from '../problem.js';

const METADATA = '/.well-known/oauth-protected-resource';
const ENDPOINT = /^\/mcp(?:\/[\w.~%!$&'()*+,;=:@-]+)?/i;

/** The `WWW-Authenticate` of a 401, where access tokens are taken. */
export function challengeFor(request: Request, config: Config): string | undefined {
  const scopes = config.oidc?.agents?.scopes;
  if (!scopes) return undefined;
  const endpoint = ENDPOINT.exec(request.originalUrl)?.[0] ?? '';
  return [
    'Bearer realm="countersign"',
    ...(request.headers.authorization === undefined ? [] : ['error="invalid_token"']),
    `resource_metadata="${baseUrl(config)}${METADATA}${endpoint}"`,
    ...(scopes.length > 0 ? [`scope="${scopes.join(' ')}"`] : []),
  ].join(', ');
}

/** It answers for any server's name, so that it tells a stranger nothing about the config. */
export const protectedResource = (config: () => Config): express.Router =>
  express.Router().get(`${METADATA}{/mcp{/:server}}`, (request, response, next) => {
    const { oidc } = config();
    if (!oidc?.agents) return next();
    sendJson(response, 200, {
      resource: baseUrl(config()) + request.path.slice(METADATA.length).replace(/\/$/, ''),
      resource_name: 'Countersign',
      authorization_servers: [oidc.issuer],
      bearer_methods_supported: ['header'],
      ...(oidc.agents.scopes.length > 0 && { scopes_supported: oidc.agents.scopes }),
    });
  });
