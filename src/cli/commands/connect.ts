import type { Command } from 'commander';
import type { GatewayOptions } from '../options/find-gateway.js';
import { withGatewayOptions } from '../options/remote.js';

export function registerConnect(program: Command): void {
  withGatewayOptions(program.command('connect'))
    .description('bridge stdio to a running gateway, for MCP clients that only start processes')
    .argument('[server]', 'one server, with its names unchanged (default: all of them)')
    .addHelpText('after', "\nIf the gateway's config has agents, put an agent's token in COUNTERSIGN_TOKEN.")
    .action(async (server: string | undefined, options: GatewayOptions) => {
      const { runBridge } = await import('../bridge/stdio.js');
      await runBridge(server, options);
    });
}
