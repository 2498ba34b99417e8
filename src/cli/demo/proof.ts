import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Envelope, RequestView } from '../../core/views.js';
import type { Client } from '../../sdk/index.js';
import { check, quote, say } from './narrator.js';
import { CLI, type Stage } from './stage.js';

/** Shows a command as it would be typed, runs it, and gives its exit status. */
function run(command: string, cwd: string, env: NodeJS.ProcessEnv): Promise<number | null> {
  say(`$ countersign ${command}`);
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      [CLI, ...command.split(' ')],
      { cwd, env },
      (_error, stdout, stderr) => {
        quote(stdout + stderr);
        resolve(child.exitCode);
      },
    );
  });
}

function blameAnotherApprover(exported: string): string {
  const [first = '', ...rest] = exported.split('\n');
  const envelope = JSON.parse(first) as Envelope;
  const forged = Buffer.from(envelope.payload, 'base64').toString().replace('"by":"admin"', '"by":"dev-2"');
  return [JSON.stringify({ ...envelope, payload: Buffer.from(forged).toString('base64') }), ...rest].join(
    '\n',
  );
}

export async function proveOffline({ folder, url, approverToken }: Stage, api: Client, { id }: RequestView) {
  const access = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: approverToken };
  await run(`receipts export --request ${id} --out receipt.jsonl`, folder, { ...process.env, ...access });
  writeFileSync(join(folder, 'key.pem'), (await api.keys()).map(({ pem }) => pem).join('\n'));

  const verify = (file: string) => run(`receipts verify ${file} --key key.pem`, folder, process.env);
  check((await verify('receipt.jsonl')) === 0, 'The receipt verifies with the public key alone.');

  const exported = readFileSync(join(folder, 'receipt.jsonl'), 'utf8');
  writeFileSync(join(folder, 'forged.jsonl'), blameAnotherApprover(exported));
  check((await verify('forged.jsonl')) === 1, 'A copy that names another approver does not.');
}
