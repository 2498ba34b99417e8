import type { Command } from 'commander';
import type { GatewayOptions } from './find-gateway.js';

export function registerConnect(program: Command): void {
  program
    .command('connect')
    .description('bridge stdio to a running gateway, for MCP clients that only start processes')
    .argument('[server]', 'one server, with its names unchanged (default: all of them)')
    .option(
      '--url <url>',
      "the gateway's address (default: COUNTERSIGN_URL, else the one in the state folder)",
    )
    .option('-c, --config <file>', 'the config file that names its state folder')
    .option('--state <folder>', 'its state folder (default: COUNTERSIGN_STATE, else as in countersign.yaml)')
    .addHelpText('after', "\nIf the gateway's config has agents, put an agent's token in COUNTERSIGN_TOKEN.")
    .action(async (server: string | undefined, options: GatewayOptions) => {
      const { runBridge } = await import('./bridge/stdio.js');
      await runBridge(server, options);
    });
}
