import { type Command, InvalidArgumentError } from 'commander';
import { formatDuration } from '../../core/duration.js';
import type { GrantRule } from '../../core/judgement.js';
import type { BudgetView, GrantView } from '../../core/views.js';
import type { Client, NewGrant } from '../../sdk/client.js';
import { jsonObject, repeatable } from '../options/values.js';
import { pauseLines } from '../output/gate-state.js';
import { columns, fromNow, print } from '../output/print.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';

type PermitOptions = RemoteOptions & Parameters<Client['permit']>[0];

interface GrantOptions extends RemoteOptions, Omit<NewGrant, 'budgets'> {
  if?: string;
  budget?: NewGrant['budgets'];
}

function rule(text: string): GrantRule {
  const [, server, tool] = /^([^/]+)\/(.+)$/.exec(text) ?? [];
  if (!server || !tool) throw new InvalidArgumentError("Expected SERVER/TOOL, such as 'github/get_*'.");
  return { server, tool };
}

async function permit(options: PermitOptions): Promise<void> {
  const { agent, user, server, tool, args, expires } = options;
  const made = await withGateway(options, (client) =>
    client.permit({ agent, user, server, tool, args, expires }),
  );
  print(options, made, [
    `Permit ${made.id} is ${made.by}'s vote for one ${server}/${tool} by ${agent} with these exact arguments.`,
    `It expires ${fromNow(made.expires_at)}.`,
  ]);
}

async function grant(options: GrantOptions): Promise<void> {
  const { name, expires, budget: budgets } = options;
  const allow = options.allow.map((each) => ({ ...each, if: options.if }));
  const made = await withGateway(
    options,
    (client) => client.grant({ name, allow, expires, budgets }),
    'agent',
  );
  print(options, made, [
    `Grant ${made.id} (${made.name}) expires ${fromNow(made.expires_at)}. Its token is shown only now:`,
    made.token,
  ]);
}

function grantRow({ id, agent, name, revoked_at, expires_at, allow }: GrantView): string[] {
  const rules = allow.map(
    (each) => `${String(each.server)}/${String(each.tool)}${each.if ? ` if ${each.if}` : ''}`,
  );
  return [id, agent, name, revoked_at ? 'revoked' : fromNow(expires_at), rules.join('; ')];
}

const budgetRow = (budget: BudgetView): string[] => [
  budget.grant ? `${budget.budget} (grant ${budget.grant})` : budget.budget,
  budget.used,
  budget.left,
  `${budget.limit} per ${formatDuration(budget.per_ms)}`,
  budget.frees_at ? fromNow(budget.frees_at) : '-',
  budget.each || '-',
];

export function registerAuthority(program: Command): void {
  remoteCommand(program, 'permit', 'approve one exact action ahead, for one use')
    .requiredOption('--agent <name>', 'the agent that may make the call')
    .option('--user <name>', 'the signed-in user for whom it acts')
    .requiredOption('--server <name>', 'the server')
    .requiredOption('--tool <name>', 'the tool')
    .option('--args <json>', 'the exact arguments (default: {})', jsonObject)
    .option('--expires <duration>', 'how long the permit lasts', '1h')
    .action(permit);

  remoteCommand(program, 'grant', 'as an agent, mint a narrower token for a sub-agent')
    .requiredOption('--name <name>', 'names the sub-agent in requests and receipts')
    .requiredOption('--allow <server/tool>', 'what it may call, with globs; may repeat', repeatable(rule))
    .option('--if <expression>', 'a condition on every call, such as "args.amount <= 50"')
    .option(
      '--budget <json>',
      'a budget, with the fields that config uses; may repeat',
      repeatable(jsonObject),
    )
    .option('--expires <duration>', 'how long the grant lasts', '1h')
    .action(grant);

  remoteCommand(program, 'revoke <id>', 'stop a grant and all below it').action(
    async (id: string, options: RemoteOptions) => {
      const revoked = await withGateway(options, (client) => client.revoke(id));
      print(options, revoked, [`Grant ${revoked.id} (${revoked.name}) and all below it are revoked.`]);
    },
  );

  remoteCommand(program, 'grants', 'list grants').action(async (options: RemoteOptions) => {
    const items = await withGateway(options, (client) => client.grants());
    const rows = [['ID', 'AGENT', 'NAME', 'EXPIRES', 'ALLOWS'], ...items.map(grantRow)];
    print(options, { items }, items.length > 0 ? columns(rows) : ['No grants.']);
  });

  remoteCommand(program, 'budgets', 'show what each budget has left').action(
    async (options: RemoteOptions) => {
      const items = await withGateway(options, (client) => client.budgets());
      const rows = [['BUDGET', 'USED', 'LEFT', 'LIMIT', 'FREES', 'EACH'], ...items.map(budgetRow)];
      print(options, { items }, items.length > 0 ? columns(rows) : ['No budget is in use.']);
    },
  );

  remoteCommand(program, 'pause', 'stop all writes, on every node').action(async (options: RemoteOptions) => {
    const state = await withGateway(options, (client) => client.pause());
    print(options, state, pauseLines(state));
  });

  remoteCommand(program, 'resume', 'let writes run again').action(async (options: RemoteOptions) => {
    print(options, await withGateway(options, (client) => client.resume()), ['Writes run again.']);
  });
}
