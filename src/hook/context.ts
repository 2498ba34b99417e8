// What the hook tells the gateway about a call: how far it reaches, and whether a snapshot can take it back.
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { STATE_FOLDER } from '../config/default-names.js';
import type { HookRules } from '../config/hook-schema.js';
import type { JsonObject } from '../core/json.js';
import { describePush } from '../workspace/git.js';
import { type Judged, judgeReach } from '../workspace/reach.js';
import { among, UNKNOWN } from '../workspace/shell/globs.js';
import type { Findings, Touch } from '../workspace/shell/index.js';
import { storeFolder } from '../workspace/snapshots/store-folder.js';
import { workspaceOf } from '../workspace/snapshots/workspace.js';
import { settingsFiles, type ToolCall } from './clients.js';
import type { Gateway } from './gateway.js';

const COMMANDS_MAX = 1000;
const PUSHES_MAX = 10;
/** Arguments of a client's other tools that name what they look at. */
const PATH_ARGUMENTS = ['path', 'dir_path', 'file_path', 'filePath', 'paths', 'include'];

export interface Examined extends Judged {
  context: JsonObject;
  background: boolean;
}

/** The build puts the `workspace` pack's rules beside the bundle. */
const builtInRules = () =>
  JSON.parse(readFileSync(join(import.meta.dirname, 'rules.json'), 'utf8')) as HookRules;

export const snapshotsFor = async ({ published }: Gateway) =>
  (await import('../workspace/snapshots/index.js')).openSnapshots(published?.snapshots, {
    closed: published?.closed,
  });

function findingsOfTool(
  { tool, args }: ToolCall,
  cwd: string,
  rules: HookRules,
): Pick<Findings, 'effects' | 'touches'> {
  const use =
    tool === 'write' || tool === 'edit'
      ? 'writes'
      : /grep|search_file|many_files/i.test(tool)
        ? 'searches'
        : 'reads';
  const paths = PATH_ARGUMENTS.flatMap((name) => args[name]).filter((path) => typeof path === 'string');
  const touches = paths.map((shown): Touch => {
    const path = resolve(cwd, shown.replace(/^~(?=\/|$)/, homedir()));
    return { use, path: use === 'writes' ? path : path.replace(/\*.*/, UNKNOWN), shown, by: tool };
  });
  const listed = Object.entries(rules.client_tools).find(([names]) => among(tool, names))?.[1];
  const reach = tool === 'read' || tool === 'fetch' ? 'read' : (listed ?? 'workspace');
  // The clients' own searches leave out what git ignores, as a state folder in the project is.
  const outsideProject = touches.filter(
    ({ path }) => use !== 'searches' || path !== cwd || cwd === homedir(),
  );
  return { effects: [{ reach, why: `Nothing is known of what \`${tool}\` does` }], touches: outsideProject };
}

const unique = <T>(items: T[]): T[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

/** Takes a snapshot unless the call only reads. `cwd` is the client's, which says what the workspace is. */
export async function examine(
  call: ToolCall,
  cwd: string,
  server: string,
  gateway: Gateway,
): Promise<Examined> {
  const { published, state } = gateway;
  const rules = published?.rules[server] ?? builtInRules();
  const root = workspaceOf(cwd);
  const project = root.ok ? root.value : cwd;
  const { command, cwd: folder } = call.args;
  const found =
    call.tool === 'shell'
      ? await (
          await import('../workspace/shell/index.js')
        ).analyse(String(command), { rules, cwd: String(folder), root: project, env: process.env })
      : undefined;
  const guarded = {
    closed: [
      join(project, STATE_FOLDER),
      storeFolder(),
      dirname(storeFolder({ XDG_STATE_HOME: process.env.XDG_STATE_HOME })),
      ...(published?.closed ?? [state]),
    ],
    settings: [...settingsFiles([project, cwd]), ...(published?.settings ?? [])],
  };
  const judged = await judgeReach(found ?? findingsOfTool(call, cwd, rules), {
    rules,
    root,
    guarded,
    snapshots: () => snapshotsFor(gateway),
    onlyNamed: call.tool === 'write' || call.tool === 'edit',
  });
  const commands = found && unique(found.commands);
  // A policy must not be shown a part of the list as if it were all.
  if (commands && commands.length > COMMANDS_MAX && judged.reach !== 'outside')
    Object.assign(judged, { reach: 'machine', why: ['It runs too many commands to list.'] });
  const pushes = unique(found?.pushes ?? [])
    .slice(0, PUSHES_MAX)
    .map(describePush);
  const sent = pushes.flatMap(({ url, commits }) =>
    commits.length > 0 ? `Commits for ${url ?? 'the remote'}: ${commits.join('; ')}.` : [],
  );
  const why = [...judged.why, ...sent].join(' ');
  return {
    ...judged,
    background: found?.background ?? false,
    context: {
      reach: judged.reach,
      snapshot: judged.snapshot !== undefined,
      ...(commands && { commands: commands.slice(0, COMMANDS_MAX) }),
      ...(why && { why }),
      ...(pushes.length > 0 && { pushes }),
    },
  };
}
