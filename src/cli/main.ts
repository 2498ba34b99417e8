#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { packageVersion } from '../config/package.js';
import { Fault } from '../core/result.js';
import { visible } from '../core/text.js';
import { registerDemo } from './commands/demo.js';
import { registerInit } from './commands/init.js';
import { registerConfigSchema } from './commands/config-schema.js';
import { registerAuthority } from './commands/authority.js';
import { registerDecisions } from './commands/decisions.js';
import { registerKeys } from './commands/keys.js';
import { registerPolicy } from './commands/policy.js';
import { registerReceipts } from './commands/receipts.js';
import { registerRequests } from './commands/requests.js';
import { registerConnect } from './commands/connect.js';
import { registerServe } from './commands/serve.js';
import { registerValidateConfig } from './commands/validate-config.js';
import { registerDoctor } from './commands/doctor.js';
import { registerVersion } from './commands/version.js';

const EXIT_FAILED = 1;
const EXIT_BAD_USAGE = 2;

// Commands inherit these settings when they are added, so the settings come first.
const program = new Command('countersign')
  .description('Approvals, at-most-once execution and signed receipts between AI agents and MCP servers')
  .version(packageVersion())
  .showHelpAfterError('Run with --help for usage.')
  .exitOverride();

registerDemo(program);
registerServe(program);
registerInit(program);
registerConfigSchema(program);
registerRequests(program);
registerDecisions(program);
registerAuthority(program);
registerPolicy(program);
registerReceipts(program);
registerKeys(program);
registerConnect(program);
registerValidateConfig(program);
registerDoctor(program);
registerVersion(program);

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_USAGE;
  if (!(error instanceof Fault)) {
    console.error(error);
    return EXIT_FAILED;
  }
  console.error(visible(error.message));
  return error.code === 'config' || error.code === 'usage' ? EXIT_BAD_USAGE : EXIT_FAILED;
}

// A reader that leaves early, such as `head`, must not stop a command half-way or change its exit status.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
  // Whatever the failed command left open must not keep it alive once its output is written.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
