import type { Command } from 'commander';
import type { LoadOptions } from '../../config/load.js';
import type { Config } from '../../config/schema.js';

export type ConfigOptions = LoadOptions;

export const withConfigOptions = (command: Command): Command =>
  command
    .option('-c, --config <file>', 'the config file (default: the nearest countersign.yaml, if there is one)')
    .option('--servers <file>', "ctrl's servers.yaml, in place of the servers section")
    .option('--policy <file>', "ctrl's policy.yaml, in place of the policies section")
    .option('--risk <file>', "ctrl's risk.yaml, in place of the risk section")
    .option('--db <file>', 'the ledger: a SQLite file or a postgres:// URL');

/** `policy explain` has an `--env` of its own, which is not the process's environment. */
export async function configFrom(options: Omit<ConfigOptions, 'env'>): Promise<Config> {
  const { loadConfig } = await import('../../config/load.js');
  const config = loadConfig({ ...options, env: process.env });
  for (const warning of config.warnings) process.stderr.write(`warning: ${warning}\n`);
  return config;
}
