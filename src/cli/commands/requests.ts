import { type Command, Option } from 'commander';
import { headlineOf } from '../../core/headline.js';
import { STATUSES } from '../../core/request.js';
import { shorten } from '../../core/text.js';
import { EXPORT_FORMATS, type ExportFormat, type RequestFilter, type RequestView } from '../../core/views.js';
import type { Client } from '../../sdk/client.js';
import { modeLines, pauseLines } from '../output/gate-state.js';
import { columns, fromNow, print } from '../output/print.js';
import { saveText } from '../output/save.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { callOf, detailLines } from '../output/request-text.js';

const SUMMARY_CHARS_MAX = 160;

type ListOptions = RemoteOptions & Omit<RequestFilter, 'q'> & { search?: string };

const rowOf = (request: RequestView): string[] => [
  request.id,
  request.status,
  fromNow(request.created_at),
  request.user === null ? request.agent : `${request.agent} for ${request.user}`,
  callOf(request),
  shorten(headlineOf(request), SUMMARY_CHARS_MAX),
];

/** A pause or observing explains what is listed. Only an approver may ask about them. */
async function stateLines(client: Client, { json }: RemoteOptions): Promise<string[]> {
  const overview = json ? undefined : await client.overview(1).catch(() => undefined);
  const lines = overview ? [...modeLines(overview), ...pauseLines(overview)] : [];
  return lines.length > 0 ? ['', ...lines] : [];
}

const withFilters = (command: Command): Command =>
  command
    .addOption(new Option('--status <status>', 'only those with this status').choices(STATUSES))
    .option('--unknown', 'only writes whose outcome is unknown')
    .option('--server <name>', 'only calls to this server')
    .option('--tool <name>', 'only calls of this tool')
    .option('--agent <name>', "only this agent's")
    .option('--user <name>', 'only those made for this signed-in user')
    .option('--session <name>', "only this session's")
    .option('--approver <name>', 'only those on which this person voted')
    .option('--target <target>', 'only those with exactly this target')
    .option('--since <time>', 'from this date, time or age, such as 2026-03-01 or 7d')
    .option('--until <time>', 'up to this date, time or age')
    .option('--search <text>', 'an id, a hash, or words in the arguments, targets, effect key or summary');

function filterOf(options: ListOptions): RequestFilter {
  const { status, unknown, server, tool, agent, user, session, approver, target, since, until } = options;
  return {
    status,
    unknown,
    server,
    tool,
    agent,
    user,
    session,
    approver,
    target,
    since,
    until,
    q: options.search,
  };
}

async function exportRequests(options: ListOptions & { format?: ExportFormat; out?: string }): Promise<void> {
  const { out = '-', format = /\.csv$/i.test(out) ? 'csv' : 'jsonl' } = options;
  await withGateway(options, (client) =>
    saveText(out, client.export({ ...filterOf(options), format }), 0o600),
  );
  if (out !== '-') print(options, { out, format }, [`Wrote ${out}.`]);
}

async function list(options: ListOptions): Promise<void> {
  const filter = { ...filterOf(options), limit: options.limit, cursor: options.cursor };
  const [page, state] = await withGateway(options, (client) =>
    Promise.all([client.list(filter), stateLines(client, options)]),
  );
  print(options, page, [
    ...(page.items.length > 0
      ? columns([['ID', 'STATUS', 'CREATED', 'AGENT', 'CALL', 'SUMMARY'], ...page.items.map(rowOf)])
      : ['No requests.']),
    ...(page.next === null ? [] : [`There may be more: add --cursor ${page.next}`]),
    ...state,
  ]);
}

async function show(id: string, options: RemoteOptions): Promise<void> {
  const [request, events, state] = await withGateway(options, (client) =>
    Promise.all([client.get(id), client.events(id), stateLines(client, options)]),
  );
  print(options, request, options.json ? [] : [...(await detailLines(request, events)), ...state]);
}

export function registerRequests(program: Command): void {
  withFilters(remoteCommand(program, 'list', 'list requests, newest first'))
    .option('--limit <count>', 'how many to show (default: 50; at most 500)')
    .option('--cursor <cursor>', 'where the last page ended')
    .action(list);
  withFilters(remoteCommand(program, 'export', 'write every request that fits, newest first'))
    .addOption(
      new Option('--format <format>', 'the format (default: csv for a .csv file, else jsonl)').choices(
        EXPORT_FORMATS,
      ),
    )
    .option('--out <file>', 'where to write (default: standard output)')
    .action(exportRequests);
  remoteCommand(program, 'show <id>', 'show a request in full').action(show);
}
