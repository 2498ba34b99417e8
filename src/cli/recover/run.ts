import { existsSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { lockStateFolder } from '../../../workers/temporal/ownership.js';
import type { Config } from '../../config/schema.js';
import { prepareStateFolder, requireDiskSpace } from '../../config/state-folder.js';
import { Fault } from '../../core/result.js';
import { visibleLine } from '../../core/text.js';
import { isPostgres, type Ledger, openLedger } from '../../ledger/ledger.js';
import { witnessFilesIn } from '../../ledger/recovery/witness-file.js';
import { counted, print } from '../output/print.js';
import { planLines } from './plan-text.js';

interface Options {
  yes?: boolean;
  json?: boolean;
}

async function agreed(): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('\nRecover? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

function operator(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run as a user id that has no name.
    return `${process.getuid?.()}@${hostname()}`;
  }
}

async function showAndRecover(ledger: Ledger, config: Config, options: Options): Promise<void> {
  ledger.assertSound();
  const plan = await ledger.planRecovery();
  const shown = planLines(plan).map(visibleLine).join('\n');
  (options.json ? process.stderr : process.stdout).write(`${shown}\n`);
  if (!options.yes && !(await agreed()))
    throw new Fault('usage', 'Nothing was changed. To go ahead without being asked, add --yes.');

  const { fork, logIndex } = await ledger.recover({ by: operator(), probeAfterMs: config.timing.probe });
  print(options, { ...fork, log_index: logIndex, requests: plan.open.map(({ id }) => id) }, [
    '',
    `Recovered, with ${counted(fork.ended, 'request')} ended. Start the gateway.`,
    ...(fork.ended > 0
      ? [
          'Then look each one up at its server, and settle it: `countersign list --unknown`, `countersign resolve`.',
        ]
      : []),
  ]);
}

export async function runRecover(config: Config, options: Options): Promise<void> {
  const file = config.ledger ?? join(config.state, 'ledger.db');
  if (!isPostgres(config.ledger) && !existsSync(file) && witnessFilesIn(config.state).length === 0)
    throw new Fault(
      'ledger',
      `There is no ledger at ${file}, and no witness of one. Name its config with --config.`,
    );
  requireDiskSpace(config.state);
  prepareStateFolder(config.state);
  const unlock = lockStateFolder(
    config.state,
    `A gateway is running from ${config.state}. Stop it, and then recover.`,
  );
  try {
    const ledger = await openLedger({ config });
    await showAndRecover(ledger, config, options).finally(() => ledger.close());
  } finally {
    unlock();
  }
}
