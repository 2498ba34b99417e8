import { type Command, InvalidArgumentError } from 'commander';
import { type ConfigOptions, configFrom, withConfigOptions } from '../options/config.js';
import type { ServeOptions } from '../wiring/run-gateway.js';

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a number from 0 to 65535.');
}

async function runWorker(
  options: ConfigOptions & { healthHost: string; healthPort?: number },
): Promise<void> {
  const loaded = await configFrom(options);
  const [{ createLogger, runUntilStopped }, { startNode }, { reloadOnChange }, { serveHealth }] =
    await Promise.all([
      import('../wiring/lifetime.js'),
      import('../wiring/node.js'),
      import('../wiring/reload.js'),
      import('../wiring/worker-health.js'),
    ]);
  const logger = createLogger();
  await runUntilStopped(logger, async (lifetime) => {
    const complete = (config: typeof loaded) => ({
      ...config,
      approvers: config.approvers ?? (config.oidc?.approvers ? [] : [{ name: 'admin', roles: [] }]),
    });
    const node = await startNode({ config: loaded, role: 'worker', logger, lifetime, complete });
    reloadOnChange({ options, loaded, running: node.config, apply: node.reconfigure, logger, lifetime });
    if (options.healthPort !== undefined)
      await serveHealth(options.healthHost, options.healthPort, node, lifetime);
    process.stdout.write(`The worker is ready on task queue ${loaded.temporal.task_queue}\n`);
  });
}

async function serveInBackground(options: ServeOptions): Promise<void> {
  const [{ loadConfig }, { startInBackground }] = await Promise.all([
    import('../../config/load.js'),
    import('../wiring/background.js'),
  ]);
  const args = process.argv.slice(2);
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const own = args.filter((arg, at) => arg !== '--background' || at > end);
  console.log(await startInBackground(loadConfig(options).state, own));
}

export function registerServe(program: Command): void {
  for (const [name, description] of [
    ['serve', 'run the gateway, its worker and the dashboard'],
    ['approvals-serve', "ctrl's name for serve"],
  ] as const) {
    withConfigOptions(program.command(name).description(description))
      .argument('[command...]', 'after --: a stdio MCP server to front, as the server `default`')
      .option('--host <host>', 'the address to listen on, in place of the one in `listen`')
      .option('--port <port>', 'the port to listen on; 0 takes a free one', port)
      .option('--no-worker', 'leave all runs to `countersign worker` processes')
      .option('--background', 'run without a terminal, until `countersign stop`')
      .action(async (command: string[], options: ServeOptions & { background?: boolean }) => {
        if (options.background) return serveInBackground({ ...options, command });
        const { runGateway } = await import('../wiring/run-gateway.js');
        await runGateway({ ...options, command: command.length > 0 ? command : undefined });
      });
  }
  withConfigOptions(program.command('worker').description('run a worker alone'))
    .option('--health-port <port>', 'answer health checks and /metrics on this port', port)
    .option('--health-host <host>', 'the address for --health-port', '127.0.0.1')
    .action(runWorker);
}
