import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { print } from './print.js';

export function packageVersion(): string {
  return (createRequire(import.meta.url)('countersign/package.json') as { version: string }).version;
}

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
