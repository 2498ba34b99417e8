import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { prepareStateFolder } from '../../config/state-folder.js';
import { Fault, messageOf } from '../../core/result.js';
import type { PublicKeyView } from '../../core/views.js';
import { type ConfigOptions, configFrom, withConfigOptions } from '../options/config.js';
import { print } from '../output/print.js';

type Options = ConfigOptions & { json?: boolean };

async function rotate(options: Options): Promise<void> {
  const { rotateKey } = await import('../../receipts/keyring.js');
  const config = await configFrom(options);
  if (config.signing_key === undefined) prepareStateFolder(config.state);
  const rotation = rotateKey({ stateDir: config.state, signingKey: config.signing_key });
  const { path, current, previous } = rotation;
  print(options, rotation, [
    `The new signing key ${current.keyid} is in ${path}.`,
    previous
      ? `It replaces ${previous.keyid}, whose private half is gone.`
      : 'There was no key there before.',
    'A gateway that reads this file signs with it from now on, and old receipts still verify.',
    'Give auditors the new public key: `countersign keys export --out DIR`.',
  ]);
}

/** Names come from the keys themselves, never from what a gateway calls them. */
async function writeKeys(folder: string, keys: PublicKeyView[]): Promise<string[]> {
  const { trustKeys } = await import('../../receipts/signatures.js');
  const trusted = trustKeys(keys.map(({ pem }) => pem));
  try {
    mkdirSync(folder, { recursive: true });
    return [...trusted].map(([keyid, key]) => {
      const path = join(folder, `${keyid}.pem`);
      writeFileSync(path, key.export({ type: 'spki', format: 'pem' }));
      return path;
    });
  } catch (cause) {
    throw new Fault('usage', `Cannot write to ${folder}: ${messageOf(cause)}`, { cause });
  }
}

async function exportKeys(options: Options & { out?: string }): Promise<void> {
  const { withLogSource } = await import('../options/log-source.js');
  const items = await withLogSource(options, (source) => source.keys());
  const files = options.out === undefined ? undefined : await writeKeys(options.out, items);
  print(options, { items, files }, files ?? items.flatMap(({ pem }) => pem.trim().split('\n')));
}

export function registerKeys(program: Command): void {
  const keys = program.command('keys').description('the keys that sign receipts');
  withConfigOptions(keys.command('rotate'))
    .description('replace the signing key, or a lost one; old receipts still verify')
    .option('--json', 'print JSON')
    .action(rotate);
  withConfigOptions(keys.command('export'))
    .description('print the public keys as PEM, from the ledger or from COUNTERSIGN_URL')
    .option('--out <folder>', 'write one file for each key instead')
    .option('--json', 'print JSON')
    .action(exportKeys);
}
