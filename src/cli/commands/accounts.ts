import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { type AccountView, holderText, isSameHolder, SIGN_IN_MS } from '../../core/accounts.js';
import { Fault } from '../../core/result.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { columns, print } from '../output/print.js';

const POLL_MS = 500;

export interface AccountOptions extends RemoteOptions {
  agent?: string;
  user?: string;
}

export const loginToServer = (server: string, options: AccountOptions): Promise<void> =>
  withGateway(options, async (client) => {
    const before = await client.accounts();
    const link = await client.login({ server, agent: options.agent });
    const whose = holderText(link.holder);
    print(options, link, [`Open this link to connect ${server} for ${whose}:`, `  ${link.url}`]);
    if (options.json) return;
    const connectedAt = (accounts: AccountView[]) =>
      accounts.find((each) => each.server === server && isSameHolder(each.holder, link.holder))?.connected_at;
    for (const deadline = Date.now() + SIGN_IN_MS; Date.now() < deadline; await sleep(POLL_MS)) {
      const at = connectedAt(await client.accounts());
      if (at && at !== connectedAt(before))
        return print(options, {}, [`${server} is connected for ${whose}.`]);
    }
    throw new Fault('gateway', 'The sign-in was not finished in time. Run the command again.');
  });

export async function logoutOfServer(server: string, options: AccountOptions): Promise<void> {
  const { agent, user } = options;
  const ended = await withGateway(options, (client) => client.logout({ server, agent, user }));
  print(options, ended, [
    `${server} is disconnected for ${holderText(ended.holder)}.`,
    ...(ended.revoked
      ? []
      : ['Its provider did not confirm that the tokens are void. You can revoke them there.']),
  ]);
}

const accountRow = ({ server, holder, state, problem, scopes }: AccountView): string[] => [
  server,
  holderText(holder),
  state === 'connected' ? state : 'needs a sign-in',
  problem ?? scopes.join(' '),
];

function ownSignIn({ agent, user }: AccountOptions) {
  if ((agent ?? user) !== undefined)
    throw new Fault('usage', '--agent and --user choose an account at a server. Name the server.');
  return import('../login/sign-in.js');
}

export function registerAccounts(program: Command): void {
  remoteCommand(
    program,
    'login [server]',
    'sign in as an approver, or connect an account at a server that has `oauth`',
  )
    .option('--agent <name>', "connect this agent's account")
    .action(async (server: string | undefined, options: AccountOptions) =>
      server === undefined ? (await ownSignIn(options)).signIn(options) : loginToServer(server, options),
    );

  remoteCommand(program, 'logout [server]', 'sign out as an approver, or disconnect an account at a server')
    .option('--agent <name>', "disconnect this agent's account")
    .option('--user <name>', "disconnect this user's account")
    .action(async (server: string | undefined, options: AccountOptions) =>
      server === undefined ? (await ownSignIn(options)).signOut(options) : logoutOfServer(server, options),
    );

  remoteCommand(program, 'accounts', 'list the accounts at servers that have `oauth`').action(
    async (options: RemoteOptions) => {
      const items = await withGateway(options, (client) => client.accounts());
      const rows = [['SERVER', 'FOR', 'STATE', 'DETAIL'], ...items.map(accountRow)];
      print(options, { items }, items.length > 0 ? columns(rows) : ['No server needs an account.']);
    },
  );
}
