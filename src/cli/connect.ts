import type { Command } from 'commander';

export function registerConnect(program: Command): void {
  program
    .command('connect')
    .description('bridge stdio to a running gateway, for MCP clients that only start processes')
    .argument('[server]', 'one server, with its names unchanged (default: all of them)')
    .option('--state <folder>', "where to find the gateway's address when COUNTERSIGN_URL is not set")
    .addHelpText(
      'after',
      "\nCOUNTERSIGN_URL is the gateway's address, and COUNTERSIGN_TOKEN an agent's token.",
    )
    .action(async (server: string | undefined, options: { state?: string }) => {
      const { runBridge } = await import('./bridge/stdio.js');
      await runBridge(server, options);
    });
}
