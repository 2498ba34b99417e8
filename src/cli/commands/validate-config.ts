import type { Command } from 'commander';
import { Fault } from '../../core/result.js';
import { configFrom, type ConfigOptions, withConfigOptions } from '../options/config.js';
import { print } from '../output/print.js';

export function registerValidateConfig(program: Command): void {
  withConfigOptions(program.command('validate-config'))
    .description('check the config, and create or migrate the ledger')
    .option('--json', 'print JSON')
    .action(async (options: ConfigOptions & { json?: boolean }) => {
      const config = await configFrom(options);
      const { files, warnings, sha256 } = config;
      if (files.length === 0) {
        throw new Fault(
          'config',
          'There is no countersign.yaml here. Name a file with --config, or run `countersign init`.',
        );
      }
      const { openLedger } = await import('../../ledger/ledger.js');
      const ledger = await openLedger({ config });
      await ledger.close();
      print(options, { ok: true, files, warnings, sha256, ledger: ledger.place }, ['OK']);
    });
}
