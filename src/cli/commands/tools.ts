import type { Command } from 'commander';
import { structuredPatch } from 'diff';
import { consequenceOf, definitionText } from '../../core/definition-text.js';
import type { ToolChangeView, ToolsView } from '../../core/views.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { counted, print } from '../output/print.js';

const HASH_CHARS = 16;
const COMPARE_MS_MAX = 2000;

function diffLines(change: ToolChangeView): string[] {
  const [before, after] = [definitionText(change.before), definitionText(change.after)];
  const patch = structuredPatch('', '', before, after, '', '', { context: 2, timeout: COMPARE_MS_MAX });
  const whole = (sign: string, text: string) => text.split('\n').flatMap((line) => (line ? sign + line : []));
  const lines = patch
    ? patch.hunks.flatMap((hunk, at) => (at > 0 ? [' …', ...hunk.lines] : hunk.lines))
    : [...whole('-', before), ...whole('+', after)];
  return lines.map((line) => `    ${line}`);
}

const heading = ({ tool, change, agent }: ToolChangeView): string =>
  `  ${tool ?? 'The server'}: ${change}${agent === null ? '' : `, as ${agent} sees it`}.`;

const asWord = (name: string) => (/^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`);

function serverLines({ server, definitions, problem, hash, changes }: ToolsView): string[] {
  const accept = `countersign tools accept ${asWord(server)} --hash ${hash.slice(0, HASH_CHARS)}`;
  return [
    `${server} (${definitions}): ${changes.length > 0 ? counted(changes.length, 'change') : 'no change'}`,
    ...(problem === null ? [] : [`  This may be out of date. ${problem}`]),
    ...changes.flatMap((change) => [
      '',
      `${heading(change)} ${consequenceOf(definitions, change)}`,
      ...diffLines(change),
    ]),
    ...(changes.length > 0 ? ['', `  To accept exactly this: ${accept}`, ''] : []),
  ];
}

export function registerTools(program: Command): void {
  const tools = remoteCommand(program, 'tools [server]', "show how servers' tools have changed, as a diff");
  tools.action(async (server: string | undefined, options: RemoteOptions) => {
    const items = await withGateway(options, (client) => client.tools(server));
    print(options, { items }, items.length > 0 ? items.flatMap(serverLines) : ['No server lists tools.']);
  });

  remoteCommand(tools, 'accept <server> [tool]', "accept the changes to a server's tools, or to one of them")
    .option('--hash <hash>', 'accept only the changes that `countersign tools` showed with this hash')
    .action(async (server: string, tool: string | undefined, _own: unknown, command: Command) => {
      // `tools` has the same options, and takes them wherever they stand.
      const options = command.optsWithGlobals<RemoteOptions & { hash?: string }>();
      const { hash } = options;
      const items = await withGateway(options, (client) => client.acceptTools({ server, tool, hash }));
      print(options, { items }, [
        items.length > 0
          ? `Accepted ${counted(items.length, 'change')} of ${server}:`
          : `${server} has no change to accept.`,
        ...items.flatMap((change) => ['', heading(change), ...diffLines(change)]),
      ]);
    });
}
