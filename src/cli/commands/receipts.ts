import type { Command } from 'commander';
import { Fault } from '../../core/result.js';
import { type ConfigOptions, withConfigOptions } from '../options/config.js';
import { repeatable } from '../options/values.js';
import { counted, print } from '../output/print.js';
import { progressBar } from '../output/progress.js';
import { saveText } from '../output/save.js';
import { registerReceiptsVerify } from './receipts-verify.js';

interface Options extends ConfigOptions {
  out: string;
  request?: string;
  checkpoint?: string[];
  json?: boolean;
}

async function exportReceipts(options: Options): Promise<void> {
  const { out, request, checkpoint = [] } = options;
  if (checkpoint.length > 0 && request === undefined)
    throw new Fault(
      'usage',
      '--checkpoint goes with --request. A whole log needs no proof: give it to `receipts verify`.',
    );
  const { exportLog, exportRequest } = await import('../../receipts/export.js');
  const { readCheckpointSizes } = await import('../../receipts/files.js');
  const { withLogSource } = await import('../options/log-source.js');
  const earlierSizes = readCheckpointSizes(checkpoint);

  const bar = progressBar('Exporting');
  const done = await withLogSource(options, async (source) => {
    const made = await (request === undefined
      ? exportLog(source, out === '-' ? () => undefined : bar.update)
      : exportRequest(source, request, earlierSizes));
    // Only an export of one request holds arguments.
    await saveText(out, made.text, request === undefined ? 0o666 : 0o600);
    return made;
  }).finally(bar.clear);

  if (out === '-') return;
  print(options, { out, receipts: done.receipts, checkpoint: done.checkpoint }, [
    `Wrote ${counted(done.receipts, 'receipt')} and a checkpoint to ${out}.`,
  ]);
}

export function registerReceipts(program: Command): void {
  const receipts = program.command('receipts').description('export and verify the signed record');
  withConfigOptions(receipts.command('export'))
    .description('write the receipt log as JSON lines, from the ledger or from COUNTERSIGN_URL')
    .requiredOption('--out <file>', 'where to write; - for standard output')
    .option('--request <id>', 'only this request, with its action and inclusion proofs')
    .option(
      '--checkpoint <file>',
      'with --request: add the proof that the log extends this one; may repeat',
      repeatable(String),
    )
    .option('--json', 'print what was written as JSON')
    .action(exportReceipts);
  registerReceiptsVerify(receipts);
}
