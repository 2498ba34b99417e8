import { homedir } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { parse, type ParseError, printParseErrorCode } from 'jsonc-parser';
import { isObject, type JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { valueAt } from '../problem.js';
import { readText } from '../yaml-file.js';

/** An MCP client's own list of servers. */
export interface ClientFile {
  file: string;
  /** What `${workspaceFolder}` means, and where the client starts its servers. */
  workspace: string;
  /** Claude Desktop's file can start processes, and cannot name a URL. */
  startsProcessesOnly: boolean;
  /** Each place in the file that lists servers. Of two servers with one name, the later counts. */
  sections: { path: string[]; servers: JsonObject }[];
  notes: string[];
}

const DESKTOP_FILE = 'claude_desktop_config.json';
const SECTIONS = [
  ['mcpServers'],
  ['servers'],
  ['mcp', 'servers'],
  ['mcp.servers'],
  ['settings', 'mcp', 'servers'],
];

export const usualClientFiles = (): string[] => [
  '.mcp.json',
  join('.cursor', 'mcp.json'),
  join('.vscode', 'mcp.json'),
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

function workspaceOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === '.mcp.json') return folder;
  const isInProject = ['.vscode', '.cursor'].includes(basename(folder)) && dirname(folder) !== homedir();
  return isInProject ? dirname(folder) : undefined;
}

/** `project` picks among the projects in Claude Code's ~/.claude.json. */
export function readClientFile(path: string, project: string): ClientFile {
  const file = resolve(path);
  const data = readJsonWithComments(file);
  const serversAt = (place: string[]) => {
    const servers = valueAt(data, place);
    return isObject(servers) && Object.keys(servers).length ? [{ path: place, servers }] : [];
  };
  const inProject = (folder: string) => serversAt(['projects', folder, 'mcpServers']);
  const projects = Object.keys(valueAt(data, ['projects']) ?? {}).filter(
    (folder) => inProject(folder).length,
  );
  const [own] = projects
    .filter((folder) => (project + sep).startsWith(resolve(folder) + sep))
    .sort((left, right) => right.length - left.length);
  const sections = [...SECTIONS.flatMap(serversAt), ...(own === undefined ? [] : inProject(own))];
  const notes = projects
    .filter((folder) => folder !== own)
    .map(
      (folder) =>
        `The project ${folder} has servers of its own. To gate them, run init there or add --project.`,
    );
  if (sections.length === 0) {
    const cause = `${file} lists no servers under "mcpServers" or "servers".`;
    throw new Fault('config', [cause, ...notes].join('\n'));
  }
  const workspace = own ?? workspaceOf(file) ?? project;
  return { file, workspace, startsProcessesOnly: basename(file) === DESKTOP_FILE, sections, notes };
}
