import { createRequire } from 'node:module';
import type { Command } from 'commander';

export function packageVersion(): string {
  return (createRequire(import.meta.url)('countersign/package.json') as { version: string }).version;
}

export function registerVersion(program: Command): void {
  program
    .command('version')
    .description('print the version')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) => {
      const version = packageVersion();
      console.log(json ? JSON.stringify({ version }) : version);
    });
}
