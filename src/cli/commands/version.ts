import type { Command } from 'commander';
import { packageVersion } from '../../config/package.js';
import { print } from '../output/print.js';

export function registerVersion(program: Command): void {
  program
    .command('version')
    .description('print the version')
    .option('--json', 'print JSON')
    .action((options: { json?: boolean }) => {
      const version = packageVersion();
      print(options, { version }, [version]);
    });
}
