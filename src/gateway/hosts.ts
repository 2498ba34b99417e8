import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import type { RequestHandler } from 'express';
import { needsTokens } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { refuse } from '../core/result.js';
import { sendRefusal } from './problem.js';

const LOOPBACK_NAME = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])$/;
const LOOPBACK_PEER = /^(?:(?:::ffff:)?127\.|::1$)/;
const FORWARDING_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via'];
const HEALTH_PATHS = ['/healthz', '/readyz'];

const nameOf = (host: string): string => host.toLowerCase().replace(/:\d*$/, '');
const portOf = (host: string): string | undefined => /:(\d+)$/.exec(host)?.[1];
const publicUrlOf = ({ public_url }: Config): URL | undefined =>
  public_url === undefined ? undefined : new URL(public_url);
const isExposed = (config: Config): boolean => !LOOPBACK_NAME.test(nameOf(config.listen));

/** Whether the name is one that a stranger's DNS cannot point at this gateway. */
function isOwnName(name: string, config: Config): boolean {
  return (
    LOOPBACK_NAME.test(name) ||
    name === nameOf(config.listen) ||
    name === publicUrlOf(config)?.hostname ||
    config.allowed_hosts.some((host) => nameOf(host) === name) ||
    // Health checks and other containers call an exposed gateway by address.
    (isExposed(config) && isIP(name.replace(/^\[(.*)\]$/, '$1')) !== 0)
  );
}

/** Behind tokens a rebound name gains nothing, and a cluster has many names that nobody wants to list. */
const answersAnyName = (config: Config): boolean =>
  isExposed(config) && needsTokens(config) && config.allowed_hosts.length === 0;

function isOwnOrigin(origin: string, host: string, config: Config): boolean {
  if (!URL.canParse(origin)) return false;
  const url = new URL(origin);
  return (
    url.origin === publicUrlOf(config)?.origin ||
    (url.host === host.toLowerCase() && isOwnName(url.hostname, config)) ||
    (LOOPBACK_NAME.test(url.hostname) && url.port === portOf(config.listen))
  );
}

/** Keeps other sites' pages out, whether they call across origins or rebind their name to this address. */
export const checkHostAndOrigin =
  (currentConfig: () => Config): RequestHandler =>
  (req, res, next) => {
    const config = currentConfig();
    const { host = '', origin } = req.headers;
    if (!isOwnName(nameOf(host), config) && !answersAnyName(config)) {
      const message = 'This gateway does not answer to that Host. Name it in public_url or allowed_hosts.';
      sendRefusal(res, refuse('forbidden', message));
    } else if (origin !== undefined && !isOwnOrigin(origin, host, config)) {
      const message =
        "Pages from another Origin may not call this gateway. If this is the gateway's own address, set public_url to it.";
      sendRefusal(res, refuse('forbidden', message));
    } else next();
  };

/** A proxy on this machine connects over loopback too, but on behalf of someone else. */
export function isLoopback(req: IncomingMessage, config: Config): boolean {
  const name = nameOf(req.headers.host ?? '');
  return (
    LOOPBACK_PEER.test(req.socket.remoteAddress ?? '') &&
    FORWARDING_HEADERS.every((header) => req.headers[header] === undefined) &&
    (LOOPBACK_NAME.test(name) || name !== publicUrlOf(config)?.hostname)
  );
}

export const loopbackUnlessAgents =
  (currentConfig: () => Config): RequestHandler =>
  (req, res, next) => {
    const config = currentConfig();
    if (needsTokens(config) || HEALTH_PATHS.includes(req.path) || isLoopback(req, config)) {
      next();
      return;
    }
    const message =
      'This gateway has no agents in its config, so it serves only its own machine, with no proxy between. Add agents with tokens to serve others.';
    sendRefusal(res, refuse('forbidden', message));
  };
