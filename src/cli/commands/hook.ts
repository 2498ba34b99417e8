import { Argument, type Command } from 'commander';
import { CLIENT_NAMES, type ClientName, CLIENTS } from '../../hook/clients.js';
import type { InstallOptions } from '../hook-install/install.js';
import { withGatewayOptions } from '../options/remote.js';

const SERVER = ['--server <name>', 'the client server that the calls go to', 'workspace'] as const;

export function registerHook(program: Command): void {
  const hook = program
    .command('hook')
    .description("guard and undo a coding agent's own shell and file tools");
  const forClient = (name: string, description: string) =>
    hook
      .command(name)
      .description(description)
      .addArgument(new Argument('<client>', 'the coding client').choices(CLIENT_NAMES))
      .option('--project', "in this project's settings, not in your own");

  forClient(
    'install',
    "add the hook to a client's settings, make a config if there is none, and start the gateway",
  )
    .option('-c, --config <file>', 'the config file (default: the nearest countersign.yaml, else your own)')
    .option('--url <url>', 'use this gateway, and start none (default: COUNTERSIGN_URL)')
    .option(...SERVER)
    .action(async (client: ClientName, options: InstallOptions) =>
      (await import('../hook-install/install.js')).install(client, options),
    );
  forClient('uninstall', "take the hook out of a client's settings").action(
    async (client: ClientName, options: InstallOptions) =>
      (await import('../hook-install/install.js')).uninstall(client, options),
  );

  // These are here for their help. main.ts runs them without loading the other commands.
  for (const name of CLIENT_NAMES) {
    withGatewayOptions(
      hook.command(name).description(`answer a hook event of ${CLIENTS[name].title} on stdin`),
    )
      .option(...SERVER)
      .option('--timeout <seconds>', "the client's time limit for the hook, which answers before it", '60');
  }
}
