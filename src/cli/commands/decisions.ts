import { type Command, Option } from 'commander';
import { isOpen } from '../../core/request.js';
import type { RequestView } from '../../core/views.js';
import type { Client } from '../../sdk/client.js';
import { milliseconds } from '../options/values.js';
import { print } from '../output/print.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { outcomeLines } from '../output/request-text.js';
import type { UndoOptions } from '../undo/from-snapshots.js';
import { approveWith, type StandingOptions, withStandingOptions } from './standing.js';

interface Options extends RemoteOptions {
  hash?: string;
  comment?: string;
  reason?: string;
  executed: 'yes' | 'no';
  note: string;
  wait?: number;
}

type Change = (client: Client, id: string, options: Options) => Promise<RequestView>;

const RUN_WAIT_MS = 30_000;
const POLL_SECONDS = 1;
const HASH = ['--hash <hash>', 'vote only if the request has this hash, as "show" prints it'] as const;
const WAIT = ['--wait <duration>', 'wait this long for it to end, approvals included', milliseconds] as const;

const printing = (change: Change) => async (id: string, options: Options) => {
  const request = await withGateway(options, (client) => change(client, id, options));
  print(options, request, outcomeLines(request));
  return request;
};

/** Without `--wait`, follows a request while it is judged or runs, but not while it waits for a person. */
async function follow(client: Client, first: RequestView, waitMs: number | undefined): Promise<RequestView> {
  const untilMs = Date.now() + (waitMs ?? RUN_WAIT_MS);
  let request = first;
  while (isOpen(request.status) && Date.now() < untilMs) {
    if (request.status === 'pending' && waitMs === undefined) break;
    request = await client.get(request.id, { wait: POLL_SECONDS });
  }
  return { ...request, duplicate: first.duplicate };
}

const reporting = (change: Change) => async (id: string, options: Options) => {
  await printing(change)(id, options);
};

/** For a command that sets a call going: it fails if the call then ends badly. */
const running = (change: Change) => async (id: string, options: Options) => {
  const followed: Change = async (client) => follow(client, await change(client, id, options), options.wait);
  const { status, duplicate } = await printing(followed)(id, options);
  if (duplicate && !options.json) console.log('This was asked for before. Nothing new was sent.');
  if (!isOpen(status) && status !== 'succeeded') process.exitCode = 1;
};

export function registerDecisions(program: Command): void {
  withStandingOptions(remoteCommand(program, 'approve <id>', 'approve a pending request'))
    .option(...HASH)
    .option('--comment <text>', 'kept with the vote')
    .option(...WAIT)
    .action(async (id: string, options: Options & StandingOptions) => {
      const approve: Change = async (client) => {
        const { request, lines } = await approveWith(client, id, options);
        if (!options.json && lines.length > 0) print(options, request, lines);
        return request;
      };
      await (options.wait === undefined ? reporting : running)(approve)(id, options);
    });

  remoteCommand(program, 'reject <id>', 'reject a pending request')
    .option(...HASH)
    .option('--comment <text>', 'the reason, which the agent receives')
    .addOption(new Option('--reason <text>', 'the same as --comment').conflicts('comment'))
    .action(
      reporting((client, id, { hash, comment, reason }) =>
        client.reject(id, { hash, comment: comment ?? reason }),
      ),
    );

  remoteCommand(program, 'resolve <id>', 'settle a request whose outcome is unknown')
    .addOption(
      new Option('--executed <answer>', 'whether it ran').choices(['yes', 'no']).makeOptionMandatory(),
    )
    .requiredOption('--note <text>', 'how you know; kept in the receipt')
    .action(reporting((client, id, { executed, note }) => client.resolve(id, { executed, note })));

  remoteCommand(program, 'repeat <id>', 'run an action again on purpose')
    .option('--reason <text>', 'why; shown to the approver')
    .option(...WAIT)
    .action(running((client, id, { reason }) => client.repeat(id, { reason, wait: 0 })));

  remoteCommand(program, 'undo [id]', 'reverse an action, or put back what a session changed on disk')
    .option('--session <name>', 'undo every step of this session, from its snapshots')
    .option('--since <id>', 'with --session: this request and those after it')
    .option('--dry-run', 'show what would change on disk, and change nothing')
    .option(...WAIT)
    .action(async (id: string | undefined, options: Options & UndoOptions) => {
      const { undoFromSnapshots } = await import('../undo/from-snapshots.js');
      if (!(await undoFromSnapshots(id, options)) && id !== undefined)
        await running((client) => client.undo(id, { wait: 0 }))(id, options);
    });

  remoteCommand(program, 'withdraw <id>', 'take back a request that has not been sent').action(
    reporting((client, id) => client.withdraw(id)),
  );
}
