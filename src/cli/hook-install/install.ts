import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { getNodeValue } from 'jsonc-parser';
import { variable } from '../../config/find-config.js';
import { packageRoot } from '../../config/package.js';
import type { Config } from '../../config/schema.js';
import type { JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { visible } from '../../core/text.js';
import { type ClientName, CLIENTS, type Moment } from '../../hook/clients.js';
import { compileMatch } from '../../policy/match.js';
import { isWithin } from '../../workspace/snapshots/paths.js';
import { workspaceOf } from '../../workspace/snapshots/workspace.js';
import { startInBackground } from '../wiring/background.js';
import { installedHooks, settingsFile, SettingsText } from './client-settings.js';
import { prepareConfig } from './gateway-config.js';

export interface InstallOptions {
  project?: boolean;
  config?: string;
  url?: string;
  server: string;
}

const TIMEOUT_SECONDS = 600;

const quoted = (word: string) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
const say = (paragraphs: (string | false | undefined)[]) =>
  console.log(visible(paragraphs.filter(Boolean).join('\n\n')));

function entryFor(client: ClientName, moment: Moment, flags: string[]): JsonObject {
  const bundle = join(packageRoot(), 'dist', 'hook', 'countersign.cjs');
  const words = [process.execPath, bundle, 'hook', client, ...flags, '--timeout', String(TIMEOUT_SECONDS)];
  // If Node.js or the package has gone, the shell's own status would let the tool run.
  const command = words.map(quoted).join(' ') + (moment === 'before' ? ' || exit 2' : '');
  if (client === 'gemini')
    return { name: 'countersign', type: 'command', command, timeout: TIMEOUT_SECONDS * 1000 };
  return {
    type: 'command',
    command,
    timeout: TIMEOUT_SECONDS,
    ...(moment === 'before' && { statusMessage: 'Countersign (if this waits, see `countersign status`)' }),
    ...(moment === 'before' && client === 'claude' && { onFailure: 'block' }),
  };
}

function cautions(config: Config, server: string): string[] {
  const root = workspaceOf(process.cwd());
  const call = {
    server,
    tool: 'shell',
    agent: config.agents?.[0]?.name ?? 'local',
    env: config.defaults.env,
  };
  return [
    config.agents && "The config has agents, so start the client with an agent's token in COUNTERSIGN_TOKEN.",
    config.policies?.some(({ match }) => compileMatch(match)(call)) === false &&
      `No policy matches ${server}, so its calls are denied. Add: { id: ${server}, match: { server: ${server} }, effect: allow, require_approval_if: "kind != 'read' and not reversible" }`,
    root.ok &&
      isWithin(config.state, root.value) &&
      `The state folder is inside this project, so commands such as \`grep -r x .\` will ask. Set \`state\` to a folder outside it.`,
  ].filter((caution) => typeof caution === 'string');
}

export async function install(client: ClientName, options: InstallOptions): Promise<void> {
  const { title, events } = CLIENTS[client];
  const settings = new SettingsText(settingsFile(client, options.project));
  settings.find(['hooks'], 'object');
  for (const event of Object.keys(events)) settings.find(['hooks', event], 'array');
  const url = options.url ?? (options.config === undefined ? variable('COUNTERSIGN_URL') : undefined);
  if (url !== undefined && !/^https?:\/\//.test(url))
    throw new Fault('usage', `${url} is not an http or https URL.`);

  // The gateway comes first: a hook without one would block the client.
  const local = url === undefined ? await prepareConfig(options.config, options.server) : undefined;
  if (local?.done.length) console.log(visible(`${local.done.join('\n')}\n`));
  const started = local && (await startInBackground(local.config.state, ['serve', '--config', local.file]));
  const flags = [
    ...(local ? ['--state', local.config.state] : ['--url', url ?? '']),
    ...(options.server === 'workspace' ? [] : ['--server', options.server]),
  ];
  settings.removeOurs();
  for (const [event, moment] of Object.entries(events)) settings.add(event, entryFor(client, moment, flags));
  await settings.save();

  const isSet = (value: boolean, ...path: string[]) =>
    [settings.find(path)].some((node) => node && getNodeValue(node) === value);
  const other = settingsFile(client, !options.project);
  say([
    started,
    `Added the hook to ${settings.file}. It holds from the next start of ${title}.`,
    client === 'codex' &&
      'Codex skips a hook until you trust it: start codex, type /hooks, and trust all three.',
    (isSet(true, 'disableAllHooks') || isSet(false, 'hooksConfig', 'enabled')) &&
      'WARNING: that file turns all hooks off, so nothing is guarded yet.',
    options.project && "It names this machine's paths, so do not commit it.",
    other !== settings.file &&
      installedHooks().includes(other) &&
      `${other} has the hook too. Uninstall one, or calls may be judged twice.`,
    ...(local ? cautions(local.config, options.server) : []),
  ]);
}

export async function uninstall(client: ClientName, { project }: InstallOptions): Promise<void> {
  const file = settingsFile(client, project);
  const settings = existsSync(file) ? new SettingsText(file) : undefined;
  const removed = settings?.removeOurs();
  if (removed) await settings?.save();
  const other = settingsFile(client, !project);
  say([
    removed
      ? `Took the hook out of ${file}. The gateway runs until \`countersign stop\`.`
      : `${file} has no Countersign hook.`,
    installedHooks().includes(other) &&
      `${other} has one. To take that out, ${project ? 'leave out' : 'add'} --project.`,
  ]);
}
