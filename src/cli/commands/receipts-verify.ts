import type { Command } from 'commander';
import { visibleLine } from '../../core/text.js';
import type { ExportSummary, Verdict } from '../../receipts/verify.js';
import { repeatable } from '../options/values.js';
import { counted, print, printJson } from '../output/print.js';
import { progressBar } from '../output/progress.js';

interface Options {
  key: string[];
  checkpoint?: string[];
  json?: boolean;
}

function describe({ receipts, checkpoint, earlier_checkpoints: earlier, request }: ExportSummary): string[] {
  const history =
    earlier > 0
      ? `The log extends ${counted(earlier, 'earlier checkpoint')}.`
      : 'No --checkpoint was given, so a log cut or rewritten by the holder of the key would pass too.';
  if (!request) return [`OK: ${counted(receipts, 'receipt')}, the whole of ${checkpoint.origin}.`, history];
  return [
    `OK: ${counted(receipts, 'receipt')} of request ${request.id}: ${request.status}, executed ${request.executed}.`,
    request.action_checked
      ? `The action in the file is the one signed for (${request.hash}).`
      : `The file holds no action, only its hash (${request.hash}).`,
    `This is one request out of ${counted(checkpoint.size, 'receipt')} in ${checkpoint.origin}; the rest were not checked.`,
    history,
  ];
}

async function verify(
  file: string,
  keyPaths: string[],
  checkpointPaths: string[],
): Promise<Verdict<ExportSummary>> {
  const { readCheckpoints, readKeys, verifyFile } = await import('../../receipts/files.js');
  const keys = readKeys(keyPaths);
  const earlier = readCheckpoints(checkpointPaths, keys);
  if (!earlier.ok) return earlier;
  const bar = progressBar('Verifying');
  return verifyFile(file, { keys, earlier: earlier.value }, bar.update).finally(bar.clear);
}

async function report(file: string, moreKeys: string[], options: Options): Promise<void> {
  const verdict = await verify(file, [...options.key, ...moreKeys], options.checkpoint ?? []);
  if (verdict.ok) return print(options, { ok: true, ...verdict.value }, describe(verdict.value));
  process.exitCode = 1;
  if (options.json) return printJson(verdict);
  const place = verdict.line === undefined ? file : `${file}, line ${verdict.line}`;
  console.error(visibleLine(`FAILED (${verdict.code}): ${place}: ${verdict.message}`));
}

export function registerReceiptsVerify(receipts: Command): void {
  receipts
    .command('verify')
    .description('check an export offline, and name the first thing that is wrong')
    .argument('<file>', 'the export')
    .argument('[pem...]', 'more trusted keys, as `--key keys/*.pem` gives')
    .requiredOption(
      '--key <pem>',
      'a trusted public key, or a folder of them; may repeat',
      repeatable(String),
    )
    .option(
      '--checkpoint <file>',
      'an earlier checkpoint that the log must extend, or a folder of them; may repeat',
      repeatable(String),
    )
    .option('--json', 'print the verdict as JSON')
    .action(report);
}
