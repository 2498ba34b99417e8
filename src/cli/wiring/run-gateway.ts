import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { modesOf } from '../../config/modes.js';
import { whereObserved } from '../../core/modes.js';
import { upstreamServers } from '../../config/servers.js';
import { agentsOf, needsTokens } from '../../config/agents.js';
import { baseUrl, localUrl, parseListen } from '../../config/listen.js';
import type { LoadOptions } from '../../config/load.js';
import { isForUsers } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import { Fault, messageOf } from '../../core/result.js';
import type { App } from '../../gateway/app.js';
import { writeWhole } from '../../receipts/write-whole.js';
import { adminTokenFile, hasAdmin, withAdmin } from './admin.js';
import { configFrom } from '../options/config.js';
import { createLogger, runUntilStopped } from './lifetime.js';
import { listen } from './listen.js';
import { type Node, startNode } from './node.js';
import { publishForHooks } from './publish-for-hooks.js';
import { reloadOnChange } from './reload.js';

export interface ServeOptions extends LoadOptions {
  host?: string;
  port?: number;
  worker: boolean;
}

interface SignIn {
  link?: string;
  tokenFile?: string;
}

function welcome(config: Config, temporalUi: string | null, { link, tokenFile }: SignIn): string {
  const url = baseUrl(config);
  const modes = modesOf(config);
  const servers = upstreamServers(config).map(({ name }) => `  ${url}/mcp/${encodeURIComponent(name)}`);
  return [
    `Countersign is ready at ${url}${modes.mode === 'observe' ? `, in observe mode${whereObserved(modes)}: it records, and blocks nothing` : ''}`,
    '',
    ...(servers.length > 0
      ? ['Point your agent at one server, or at /mcp for all of them:', ...servers]
      : []),
    ...config.servers.flatMap(({ name, transport }) =>
      transport === 'client' ? `Callers run the tools of ${name} themselves.` : [],
    ),
    ...(config.servers.length === 0
      ? [
          'No servers are configured. Run `countersign init`, or `countersign serve -- <command of an MCP server>`.',
        ]
      : []),
    '',
    ...(link
      ? ['Approve calls in the dashboard. This link signs you in once:', `  ${link}`]
      : [`Approve calls in the dashboard at ${url}/`]),
    ...(tokenFile ? [`  The token to sign in with is in ${tokenFile}`] : []),
    `Or in a terminal: ${config.oidc?.approvers ? 'countersign login, ' : ''}countersign list, then countersign approve <id>`,
    ...(temporalUi ? ['', `Temporal UI: ${temporalUi}`] : []),
    '',
  ].join('\n');
}

/** So that a server which will not start is reported now, not at the first call. */
function tryUpstreams({ parts: { definitions, logger, placement, closing }, config }: Node): void {
  const tried = config();
  const [agent] = agentsOf(tried);
  // A stop or a reload may end the attempt, which is no fault of the server's.
  const cutShort = () => closing.aborted || config() !== tried;
  for (const { name, connection } of upstreamServers(tried)) {
    if (!agent || connection === 'per_session' || !placement.isHere(name) || isForUsers(tried, name))
      continue;
    definitions.of({ server: name, agent: agent.name }).catch((error: unknown) => {
      if (!cutShort()) logger.error({ server: name }, messageOf(error));
    });
  }
}

const loadGateway = () =>
  Promise.all([import('../../gateway/app.js'), import('../../service/create-gate.js')]);

export async function runGateway(options: ServeOptions): Promise<never> {
  const loaded = await configFrom(options);
  const logger = createLogger();
  const configured = parseListen(loaded.listen);
  const host = options.host?.replace(/^\[|\]$/g, '') ?? configured.host;
  if (!needsTokens(loaded) && !/^(127\.|::1$|localhost$)/i.test(host)) {
    throw new Fault(
      'config',
      `With no \`agents\` in the config only loopback is served, not ${host}. Add agents with tokens, or listen on 127.0.0.1.`,
    );
  }

  return runUntilStopped(logger, async (lifetime) => {
    const server = await listen(host, options.port ?? configured.port);
    const opened: { app?: App } = {};

    const config = { ...loaded, listen: server.address };
    const node = await startNode({
      config,
      role: options.worker ? 'gateway' : 'front',
      logger,
      lifetime,
      complete: withAdmin,
      whileWorkerStarts: () => void loadGateway().catch(() => undefined),
      afterDrain: () => server.close(() => opened.app?.close()),
    });
    const [{ createApp }, { createGate }] = await loadGateway();

    const gate = createGate(node.parts);
    const app = (opened.app = createApp({
      gate,
      upstreams: node.parts.upstreams,
      results: node.parts.results,
      config: node.config,
      logger,
      health: node.health,
    }));
    if (config.slack?.app_token) {
      const socket = (await import('../../gateway/slack/socket.js')).startSlackSocket({
        gate,
        config: node.config,
        logger,
      });
      lifetime.onStop(() => socket.close());
    }
    async function apply(next: Config): Promise<void> {
      await node.reconfigure(next);
      publishForHooks(node.config());
    }
    publishForHooks(node.config());
    reloadOnChange({ options, loaded, running: node.config, apply, logger, lifetime });
    server.serve(app.app);

    const announcement = join(config.state, 'gateway.json');
    const firstStart = !existsSync(join(config.state, 'welcomed'));
    await writeWhole(announcement, JSON.stringify({ url: localUrl(config), pid: process.pid }));
    lifetime.onStop(() => rmSync(announcement, { force: true }));
    // Output that is not a terminal is often kept as a log, so there the link is printed at the first start only.
    const asAdmin = (): SignIn =>
      firstStart || process.stdout.isTTY
        ? { link: app.signInLink('admin') }
        : { tokenFile: adminTokenFile(config) };
    process.stdout.write(welcome(node.config(), node.temporal.uiUrl, hasAdmin(loaded) ? asAdmin() : {}));
    if (firstStart) await writeWhole(join(config.state, 'welcomed'), '');
    tryUpstreams(node);
  });
}
