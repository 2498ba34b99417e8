import type { Request, RequestHandler, Response } from 'express';
import { upstreamServers } from '../../config/servers.js';
import { isObject } from '../../core/json.js';
import { shorten } from '../../core/text.js';
import { CODES } from '../../upstream/codes.js';
import { META, STATELESS_REVISION } from '../../upstream/stateless.js';
import { bearerOf, principalOf } from '../auth.js';
import { createGatherer } from './gather.js';
import { createSubscribers } from './subscribers.js';
import { createMethods } from './methods.js';
import { turnAway } from './response.js';
import { createRelay } from './relay.js';
import { createResources } from './resources.js';
import { failure, objectAt } from './rpc.js';
import { type McpParts, reaches, type Scope } from './scope.js';
import type { createStatelessGeneration } from './stateless.js';
import { createSessionGeneration } from './with-sessions.js';

const RECHECK_TOKEN_MS = 5000;

function isStateless(req: Request): boolean {
  const body: unknown = req.body;
  const meta = isObject(body) ? objectAt(objectAt(body, 'params'), '_meta') : undefined;
  return meta?.[META.protocolVersion] !== undefined || req.get('mcp-protocol-version') === STATELESS_REVISION;
}

/** Serves `/mcp` and `/mcp/<server>`, behind the app's authentication and body parser. */
export function createMcpRouter(parts: McpParts): { handle: RequestHandler; close(): Promise<void> } {
  const gatherer = createGatherer(parts);
  const relay = createRelay(parts, gatherer);
  const resources = createResources(parts, relay);
  const methods = createMethods(parts, gatherer, relay, resources);
  const subscribers = createSubscribers(parts, gatherer, relay, resources);
  const withSessions = createSessionGeneration(parts, methods, subscribers);
  // Loaded by the first client that needs it: the v2 package would slow every start.
  let stateless: Promise<ReturnType<typeof createStatelessGeneration>> | undefined;

  function scopeOf(req: Request, res: Response): Scope | undefined {
    const agent = principalOf(res);
    const server = typeof req.params.server === 'string' ? req.params.server : undefined;
    const names = upstreamServers(parts.config()).map(({ name }) => name);
    if (agent.type !== 'agent') {
      turnAway(
        res,
        403,
        failure(CODES.transport, "MCP needs an agent's token, and this one is an approver's."),
      );
    } else if (server !== undefined && !names.includes(server)) {
      const known = names.filter((name) => reaches(agent, name)).join(', ') || 'none';
      turnAway(
        res,
        404,
        failure(CODES.transport, `There is no server "${shorten(server, 200)}". Servers: ${known}.`),
      );
    } else {
      return { agent, server, sessionName: req.get('countersign-session') || undefined };
    }
    return undefined;
  }

  /** A standing stream was authenticated once, and must not outlast a revoked grant or token. */
  function endWithToken(req: Request, res: Response): void {
    const token = bearerOf(req);
    if (token === undefined) return;
    const timer = setInterval(() => {
      parts.gate.authenticate(token, { loopback: false }).then(
        ({ ok }) => ok || res.destroy(),
        () => res.destroy(),
      );
    }, RECHECK_TOKEN_MS);
    res.once('close', () => clearInterval(timer));
  }

  async function handle(req: Request, res: Response): Promise<void> {
    const scope = scopeOf(req, res);
    if (!scope || res.destroyed) return;
    if (req.method === 'GET' || req.get('mcp-method') === 'subscriptions/listen') endWithToken(req, res);
    if (req.method === 'GET') return withSessions.stream(req, res, scope);
    if (req.method === 'DELETE') return withSessions.end(req, res, scope);
    if (req.method !== 'POST') {
      res.setHeader('allow', 'GET, POST, DELETE');
      return turnAway(res, 405, failure(CODES.transport, 'An MCP endpoint takes GET, POST and DELETE.'));
    }
    if (!isStateless(req)) return withSessions.post(req, res, scope);
    stateless ??= import('./stateless.js').then((module) =>
      module.createStatelessGeneration(parts, methods, subscribers),
    );
    return (await stateless).post(req, res, { ...scope, stateless: true });
  }

  return {
    handle,
    async close() {
      withSessions.close();
      (await stateless)?.close();
    },
  };
}
