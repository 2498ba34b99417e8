import express from 'express';
import type { Logger } from 'pino';
import { baseUrl } from '../config/listen.js';
import type { Config } from '../config/schema.js';
import { refuse } from '../core/result.js';
import type { Upstreams } from '../core/upstream.js';
import type { Health } from '../core/views.js';
import type { Results } from '../load/results.js';
import type { Gate } from '../service/gate.js';
import { authenticate } from './auth.js';
import { createBodyReader } from './body.js';
import { createDashboard } from './dashboard/router.js';
import { checkHostAndOrigin, loopbackUnlessAgents } from './hosts.js';
import { createMcpRouter } from './mcp/router.js';
import { createMetrics } from './metrics.js';
import { answerFaults, sendRefusal } from './problem.js';
import { identifyRequests } from './request-id.js';
import { createRestRouter } from './rest/router.js';
import { accountsRouter } from './sign-in/accounts.js';
import { protectedResource } from './sign-in/protected-resource.js';
import { createSignIn } from './sign-in/sign-in.js';
import { terminalSignIn } from './sign-in/terminal.js';
import { slackRouter } from './slack/router.js';

export interface AppParts {
  gate: Gate;
  upstreams: Upstreams;
  results: Results;
  /** The config as it is now. `listen` is the address that was really bound. */
  config: () => Config;
  logger: Logger;
  health: () => Promise<Health>;
}

export interface App {
  app: express.Express;
  /** A one-time link that signs this approver in to the dashboard. */
  signInLink(approver: string): string;
  close(): Promise<void>;
}

/** Every way in, behind the checks that they share. */
export function createApp(parts: AppParts): App {
  const { gate, config, logger } = parts;
  const signIn = createSignIn(parts);
  const dashboard = createDashboard(parts, signIn);
  const mcp = createMcpRouter(parts);
  const metrics = createMetrics(parts);
  const readBody = createBodyReader({ ...parts, onOverload: () => metrics.noteOverload('bytes_in_flight') });

  const app = express().disable('x-powered-by').disable('etag');
  // A call passes through no router but its own: leaving one costs a turn of the event loop.
  app.use(identifyRequests(logger), checkHostAndOrigin(config));
  // Slack calls from afar, and its signature stands in for a token.
  app.all('/slack/events', slackRouter(parts));
  app.use(loopbackUnlessAgents(config));
  app.use('/mcp', authenticate({ gate, config }, 'agent'), readBody);
  app.all(['/mcp', '/mcp/:server'], mcp.handle);
  app.use(createRestRouter({ ...parts, metrics, readBody, approverOf: (req) => dashboard.approverOf(req) }));
  app.use(protectedResource(config), signIn.router, terminalSignIn(gate, signIn), dashboard.router);
  app.use(accountsRouter(parts, signIn));
  app.use((_req, res) => {
    sendRefusal(res, refuse('not_found', 'There is no such route. /openapi.json lists them.'));
  });
  app.use(answerFaults(logger));

  return {
    app,
    signInLink: (approver) => baseUrl(config()) + dashboard.signInLink(approver),
    close() {
      dashboard.close();
      metrics.close();
      return mcp.close();
    },
  };
}
