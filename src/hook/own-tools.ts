// Whether an MCP tool of the client goes through the gateway anyway, and would be judged twice.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { variable } from '../config/find-config.js';
import { valueAt } from '../config/problem.js';
import { isObject } from '../core/json.js';
import { foldersAbove } from '../workspace/snapshots/paths.js';
import { type ClientName, CLIENTS, type HookEvent } from './clients.js';
import type { Gateway } from './gateway.js';

function read(file: string): unknown {
  if (!existsSync(file)) return undefined;
  const text = new TextDecoder().decode(readFileSync(file));
  return file.endsWith('.toml') ? parseToml(text) : parseJson(text);
}

/** The client's lists of servers, the one that wins first. */
function serverLists(client: ClientName, cwd: string): unknown[] {
  const folders = [cwd, ...foldersAbove(cwd).reverse()];
  if (client === 'codex') {
    const homes = [...folders.map((folder) => join(folder, '.codex')), CLIENTS.codex.home()];
    return homes.map((home) => valueAt(read(join(home, 'config.toml')), ['mcp_servers']));
  }
  const user = read(join(variable('CLAUDE_CONFIG_DIR') ?? homedir(), '.claude.json'));
  const holders = [
    ...folders.map((folder) => valueAt(user, ['projects', folder])),
    ...folders.map((folder) => read(join(folder, '.mcp.json'))),
    user,
  ];
  return holders.map((holder) => valueAt(holder, ['mcpServers']));
}

const originOf = (url: unknown) =>
  typeof url === 'string' && URL.canParse(url)
    ? new URL(url).origin.replace('//localhost', '//127.0.0.1')
    : undefined;

function leadsTo(gateway: Gateway, entry: unknown): boolean {
  if (!isObject(entry)) return false;
  const origin = originOf(entry.url ?? entry.httpUrl);
  if (origin !== undefined) return origin === originOf(gateway.url);
  const words = [entry.command, entry.args].flat().map(String);
  const at = words.findIndex((word) => /(^|\/)(countersign(@.*)?|dist\/src\/cli\/main\.js)$/.test(word));
  return at >= 0 && words[at + 1] === 'connect';
}

export function isGatewayTool(client: ClientName, event: HookEvent, cwd: string, gateway: Gateway): boolean {
  if (client === 'gemini') return leadsTo(gateway, event.mcp_context);
  const plain = (name: string) => name.replace(/\W/g, '_');
  const isItsServer = (name: string) => plain(event.tool_name ?? '').startsWith(`mcp__${plain(name)}__`);
  const entries = serverLists(client, cwd).flatMap((list) => Object.entries(isObject(list) ? list : {}));
  const entry = entries.find(([name]) => isItsServer(name));
  // A server that was named on the client's command line is in no file, so only its name can tell.
  return entry
    ? leadsTo(gateway, entry[1])
    : ['countersign', ...(gateway.published?.upstreams ?? [])].some(isItsServer);
}
