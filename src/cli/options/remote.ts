import type { Command, CommandOptions } from 'commander';
import { Fault, messageOf } from '../../core/result.js';
import type { Client } from '../../sdk/client.js';
import type { GatewayOptions } from './find-gateway.js';

export interface RemoteOptions extends GatewayOptions {
  json?: boolean;
}

export const withGatewayOptions = (command: Command): Command =>
  command
    .option(
      '--url <url>',
      "the gateway's address (default: COUNTERSIGN_URL, else the one in the state folder)",
    )
    .option('-c, --config <file>', 'the config file that names its state folder')
    .option('--state <folder>', 'its state folder (default: COUNTERSIGN_STATE, else as in countersign.yaml)');

/** Adds a command that calls a running gateway. */
export function remoteCommand(
  program: Command,
  usage: string,
  description: string,
  settings?: CommandOptions,
): Command {
  const command = program
    .command(usage, settings)
    .description(description)
    .optionsGroup(
      'Finding the gateway (the token comes from COUNTERSIGN_TOKEN, else `login`, else the state folder):',
    );
  return withGatewayOptions(command).optionsGroup('Options:').option('--json', 'print JSON');
}

/** Runs `use` against the gateway, and turns what goes wrong into one sentence. */
export async function withGateway<T>(
  options: GatewayOptions,
  use: (client: Client) => Promise<T>,
  as: 'agent' | 'approver' = 'approver',
): Promise<T> {
  const { findGateway } = await import('./find-gateway.js');
  const { CountersignError, createClient } = await import('../../sdk/index.js');
  const connection = findGateway(options, as);
  let client: Client;
  try {
    client = createClient(connection);
  } catch (cause) {
    throw new Fault('usage', messageOf(cause), { cause });
  }
  try {
    return await use(client);
  } catch (cause) {
    if (!(cause instanceof CountersignError)) throw cause;
    const orLogin = as === 'approver' ? ' With single sign-on, run "countersign login".' : '';
    const remedy =
      cause.code === 'unauthenticated' ? ` Set COUNTERSIGN_TOKEN to an ${as}'s token.${orLogin}` : '';
    throw new Fault(cause.code === 'invalid_request' ? 'usage' : 'gateway', cause.message + remedy, {
      cause,
    });
  }
}
