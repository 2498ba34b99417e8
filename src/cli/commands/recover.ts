import type { Command } from 'commander';
import { configFrom, type ConfigOptions, withConfigOptions } from '../options/config.js';

export function registerRecover(program: Command): void {
  withConfigOptions(program.command('recover'))
    .description('accept a ledger that was restored, and end what was open in it as ambiguous')
    .option('-y, --yes', 'do it without asking')
    .option('--json', 'print JSON')
    .action(async (options: ConfigOptions & { yes?: boolean; json?: boolean }) => {
      const { runRecover } = await import('../recover/run.js');
      await runRecover(await configFrom(options), options);
    });
}
