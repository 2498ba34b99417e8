import { Command } from 'commander';
import { packageVersion } from '../config/package.js';
import { registerDemo } from './commands/demo.js';
import { registerInit } from './commands/init.js';
import { registerConfigSchema } from './commands/config-schema.js';
import { registerAccounts } from './commands/accounts.js';
import { registerAuthority } from './commands/authority.js';
import { registerDecisions } from './commands/decisions.js';
import { registerHook } from './commands/hook.js';
import { registerStanding } from './commands/standing.js';
import { registerStatus } from './commands/status.js';
import { registerKeys } from './commands/keys.js';
import { registerPolicy } from './commands/policy.js';
import { registerReceipts } from './commands/receipts.js';
import { registerRecover } from './commands/recover.js';
import { registerRequests } from './commands/requests.js';
import { registerConnect } from './commands/connect.js';
import { registerServe } from './commands/serve.js';
import { registerValidateConfig } from './commands/validate-config.js';
import { registerDoctor } from './commands/doctor.js';
import { registerTools } from './commands/tools.js';
import { registerVersion } from './commands/version.js';

// Commands inherit these settings when they are added, so the settings come first.
export const program = new Command('countersign')
  .description('Approvals, at-most-once execution and signed receipts between AI agents and MCP servers')
  .version(packageVersion())
  .showHelpAfterError('Run with --help for usage.')
  .exitOverride();

registerDemo(program);
registerServe(program);
registerStatus(program);
registerInit(program);
registerHook(program);
registerConfigSchema(program);
registerRequests(program);
registerDecisions(program);
registerStanding(program);
registerAuthority(program);
registerAccounts(program);
registerTools(program);
registerPolicy(program);
registerReceipts(program);
registerKeys(program);
registerConnect(program);
registerValidateConfig(program);
registerDoctor(program);
registerRecover(program);
registerVersion(program);
