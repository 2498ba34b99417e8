import { type Command, InvalidArgumentError, Option } from 'commander';
import { Fault } from '../../core/result.js';
import type { StandingView } from '../../core/standing.js';
import type { RequestView } from '../../core/views.js';
import type { Client } from '../../sdk/client.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { columns, fromNow, print } from '../output/print.js';

export interface StandingOptions {
  for?: string;
  if?: string;
  uses?: number;
  thisSession?: boolean;
  similar?: boolean;
}

const NO_CONDITION =
  'It has no condition, so it approves such calls whatever their arguments. To narrow it, revoke it and use --similar or --if.';

function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1 up.');
  return Number(text);
}

export const withStandingOptions = (command: Command): Command =>
  command
    .option(
      '--for <duration>',
      "also approve this agent's calls of this tool, with any arguments, for this long",
    )
    .option('--if <expression>', 'with --for: only where this holds, such as "args.amount <= 50"')
    .addOption(
      new Option('--similar', 'with --for: only under the condition that the dashboard proposes').conflicts(
        'if',
      ),
    )
    .option('--uses <n>', 'with --for: at most this many calls, this one too if it matches', wholeNumber)
    .option('--this-session', "with --for: only in this request's session");

const coverOf = ({ server, tool, agent, user, session, if: condition }: StandingView): string =>
  [
    `${server}/${tool} by ${agent}`,
    user !== undefined && `for ${user}`,
    session !== undefined && `in session ${session}`,
    condition === undefined ? 'with any arguments' : `if ${condition}`,
  ]
    .filter(Boolean)
    .join(' ');

/** Approves, with a standing approval if the options ask for one. `lines` tell of that. */
export async function approveWith(
  client: Client,
  id: string,
  options: StandingOptions & { hash?: string; comment?: string },
): Promise<{ request: RequestView & { standing?: StandingView }; lines: string[] }> {
  const { for: expires, uses, thisSession, similar, hash } = options;
  if (expires === undefined) {
    if (options.if !== undefined || uses !== undefined || thisSession || similar)
      throw new Fault('usage', '--if, --similar, --uses and --this-session need --for, such as --for 1h.');
    return { request: await client.approve(id, options), lines: [] };
  }
  if (options.comment !== undefined) throw new Fault('usage', 'A standing approval takes no --comment.');
  const { agent, user, server, tool, session, standing_offer } = await client.get(id);
  if (thisSession && session === null) throw new Fault('usage', `Request ${id} names no session.`);
  if (/[*?[]/.test(server + tool))
    throw new Fault('usage', "This tool's name reads as a glob, so --for would cover other tools too.");
  const proposal = similar ? standing_offer?.choices.find((each) => each.if && !each.session) : undefined;
  if (similar && !proposal)
    throw new Fault('usage', `No condition can be proposed for request ${id}. Write one with --if.`);
  const standing = await client.giveStanding({
    agent,
    user: user ?? undefined,
    server,
    tool,
    if: proposal?.if ?? options.if,
    session: thisSession ? (session ?? undefined) : undefined,
    expires,
    uses,
    request: { id, hash },
  });
  const request = await client.get(id);
  const others = standing.voted_on.filter((each) => each !== request.id).length;
  const lines = [
    `Standing approval ${standing.id} covers ${coverOf(standing)}.`,
    ...(proposal ? [`In words: ${proposal.label}.`] : []),
    ...(standing.if === undefined ? [NO_CONDITION] : []),
    ...(standing.voted_on.includes(request.id)
      ? []
      : ['It does not cover this request, which has your own vote.']),
    ...(others > 0 ? [`It also voted on ${others} other waiting ${others === 1 ? 'call' : 'calls'}.`] : []),
    `It expires ${fromNow(standing.expires_at)}. To end it sooner: countersign standing revoke ${standing.id}`,
  ];
  return { request: { ...request, standing }, lines };
}

const rowOf = (each: StandingView): string[] => [
  each.id,
  each.by,
  each.state === 'active' ? fromNow(each.expires_at) : each.state.replace('_', ' '),
  each.uses === null ? String(each.used) : `${each.used} of ${each.uses}`,
  coverOf(each),
];

export function registerStanding(program: Command): void {
  const standing = program.command('standing').description('list or revoke standing approvals');
  remoteCommand(standing, 'list', 'list standing approvals', { isDefault: true })
    .option('--all', 'also those that ended lately')
    .action(async (options: RemoteOptions & { all?: boolean }) => {
      const items = await withGateway(options, (client) => client.standing({ all: options.all }));
      const rows = [['ID', 'BY', 'EXPIRES', 'USED', 'COVERS'], ...items.map(rowOf)];
      print(options, { items }, items.length > 0 ? columns(rows) : ['No standing approval is active.']);
    });

  remoteCommand(standing, 'revoke <id>', 'end a standing approval').action(
    async (id: string, options: RemoteOptions) => {
      const ended = await withGateway(options, (client) => client.revokeStanding(id));
      print(options, ended, [`Standing approval ${ended.id} is ${ended.state.replace('_', ' ')}.`]);
    },
  );
}
