import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { parse, type ParseError, printParseErrorCode } from 'jsonc-parser';
import { parse as parseToml, TomlError } from 'smol-toml';
import { isObject, type JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { valueAt } from '../problem.js';
import { readText } from '../yaml-file.js';
import { rulesLeftInClient, whyOff } from './restrictions.js';

/** An MCP client's own list of servers. */
export interface ClientFile {
  file: string;
  /** What `${workspaceFolder}` means, and where the client starts its servers. */
  workspace: string;
  /** `common` is what Claude Code, Cursor and VS Code share. Claude Desktop's file cannot name a URL. */
  format: 'common' | 'desktop' | 'codex' | 'gemini' | 'opencode';
  /** Each place in the file that lists servers. Of two servers with one name, the later counts. */
  sections: { path: string[]; servers: JsonObject }[];
  /** Why the client's settings keep it from starting this server, if they do. */
  whyOff: (server: string) => string | undefined;
  notes: string[];
}

const DESKTOP_FILE = 'claude_desktop_config.json';
const SECTIONS = [
  ['mcpServers'],
  ['servers'],
  ['mcp_servers'],
  ['mcp', 'servers'],
  ['mcp.servers'],
  ['settings', 'mcp', 'servers'],
];

export const usualClientFiles = (): string[] => [
  '.mcp.json',
  join('.cursor', 'mcp.json'),
  join('.vscode', 'mcp.json'),
  ...['.', homedir()].flatMap((folder) => [
    join(folder, '.codex', 'config.toml'),
    join(folder, '.gemini', 'settings.json'),
  ]),
  ...['.', join(homedir(), '.config', 'opencode')].flatMap((folder) => [
    join(folder, 'opencode.json'),
    join(folder, 'opencode.jsonc'),
  ]),
  join(homedir(), '.claude.json'),
  join(homedir(), '.cursor', 'mcp.json'),
  ...[join('Library', 'Application Support'), join('AppData', 'Roaming'), '.config'].flatMap((folder) => [
    join(homedir(), folder, 'Claude', DESKTOP_FILE),
    join(homedir(), folder, 'Code', 'User', 'mcp.json'),
  ]),
];

function readJsonWithComments(file: string): unknown {
  const text = readText(file);
  const errors: ParseError[] = [];
  const data: unknown = parse(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (!error) return data;
  const line = text.slice(0, error.offset).split('\n').length;
  const cause = printParseErrorCode(error.error).replace(/\B[A-Z]/g, ' $&');
  throw new Fault('config', `${file}:${line}: this is not JSON: ${cause.toLowerCase()}`);
}

const isToml = (file: string) => /\.toml$/i.test(file);

function readToml(file: string): unknown {
  try {
    return parseToml(readText(file));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of its message quotes the file, which may hold a secret.
    const [cause = ''] = error.message.replace(/^Invalid TOML document: /, '').split('\n');
    throw new Fault('config', `${file}:${error.line}: this is not TOML: ${cause}`);
  }
}

function workspaceOf(file: string): string | undefined {
  const folder = dirname(file);
  if (['.vscode', '.cursor', '.codex', '.gemini', '.opencode'].includes(basename(folder)))
    return dirname(folder) === homedir() ? undefined : dirname(folder);
  const isOpencodes = /^opencode\.jsonc?$/.test(basename(file)) && basename(folder) !== 'opencode';
  return basename(file) === '.mcp.json' || isOpencodes ? folder : undefined;
}

const hasKey = (entry: unknown, keys: string[]) => isObject(entry) && keys.some((key) => key in entry);

/** Servers that stand under no key of their own: in opencode's `mcp`, or at the top of a plugin's .mcp.json. */
function bareSection(data: unknown, path: string[]): ClientFile['sections'] {
  const holder = valueAt(data, path);
  const servers = Object.entries(isObject(holder) ? holder : {}).filter(([, entry]) =>
    hasKey(entry, ['command', 'args', 'url', 'httpUrl', 'serverUrl']),
  );
  return servers.length ? [{ path, servers: Object.fromEntries(servers) }] : [];
}

function formatOf(file: string, sections: ClientFile['sections']): ClientFile['format'] {
  const entries = sections.flatMap(({ servers }) => Object.values(servers));
  if (isToml(file)) return 'codex';
  if (basename(file) === DESKTOP_FILE) return 'desktop';
  const isOpencodes = (entry: unknown) =>
    valueAt(entry, ['type']) === 'remote' || Array.isArray(valueAt(entry, ['command']));
  if (sections.every(({ path }) => path[0] === 'mcp') && entries.some(isOpencodes)) return 'opencode';
  const isGeminis = basename(file) === 'settings.json' && sections[0]?.path[0] === 'mcpServers';
  return (isGeminis && basename(dirname(file)) !== '.claude') ||
    entries.some((entry) => hasKey(entry, ['httpUrl', 'includeTools', 'excludeTools', 'trust']))
    ? 'gemini'
    : 'common';
}

/** Claude Code turns off the servers of a project's .mcp.json in the settings beside it. */
const settingsBeside = (file: string): unknown[] =>
  ['settings.json', 'settings.local.json']
    .map((name) => join(dirname(file), '.claude', name))
    .filter((each) => basename(file) === '.mcp.json' && existsSync(each))
    .map(readJsonWithComments);

/** `project` picks among the projects in Claude Code's ~/.claude.json. */
export function readClientFile(path: string, project: string): ClientFile {
  const file = resolve(path);
  const data = isToml(file) ? readToml(file) : readJsonWithComments(file);
  const serversAt = (place: string[]) => {
    const servers = valueAt(data, place);
    return isObject(servers) && Object.keys(servers).length ? [{ path: place, servers }] : [];
  };
  const inProject = (folder: string) => serversAt(['projects', folder, 'mcpServers']);
  const projects = Object.keys(valueAt(data, ['projects']) ?? {});
  const around = projects
    .filter((folder) => (project + sep).startsWith(resolve(folder) + sep))
    .sort((left, right) => right.length - left.length);
  const own = around.find((folder) => inProject(folder).length);
  const named = [
    ...SECTIONS.flatMap(serversAt),
    ...bareSection(data, ['mcp']),
    ...(own === undefined ? [] : inProject(own)),
  ];
  const sections = named.length ? named : bareSection(data, []);
  const notes = projects
    .filter((folder) => folder !== own && inProject(folder).length)
    .map(
      (folder) =>
        `The project ${folder} has servers of its own. To gate them, run init there or add --project.`,
    );
  if (sections.length === 0) {
    const cause = `${file} lists no servers under "mcpServers", "servers", "mcp_servers" or "mcp".`;
    throw new Fault('config', [cause, ...notes].join('\n'));
  }
  const format = formatOf(file, sections);
  const ofProjects = [around[0], own].map((folder) => folder && valueAt(data, ['projects', folder]));
  const settings = [data, ...ofProjects, ...settingsBeside(file)];
  return {
    file,
    workspace: own ?? workspaceOf(file) ?? project,
    format,
    sections,
    whyOff: (server) => whyOff(settings, server),
    notes: [...notes, ...rulesLeftInClient(data, format === 'opencode' ? ['tools'] : [])],
  };
}
