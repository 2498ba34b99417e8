// How each coding client names its events and tools, and where it keeps its settings.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { variable } from '../config/find-config.js';
import type { JsonObject } from '../core/json.js';

export const CLIENT_NAMES = ['claude', 'codex', 'gemini'] as const;
export type ClientName = (typeof CLIENT_NAMES)[number];

/** `end`: the agent's turn is over, so no more tools will report. */
export type Moment = 'before' | 'after' | 'end';

/** What a client writes to the hook's input. */
export interface HookEvent {
  hook_event_name: string;
  session_id?: string;
  cwd?: string;
  tool_name?: string;
  tool_input?: JsonObject;
  tool_use_id?: string;
  parent_tool_use_id?: string;
  mcp_context?: JsonObject;
}

/** A tool call under the names that policies see. */
export interface ToolCall {
  tool: string;
  args: JsonObject;
}

type Convert = (input: JsonObject, cwd: string) => ToolCall;

interface Client {
  title: string;
  events: Record<string, Moment>;
  /** Its folder in the user's home, and the files there and in a project that can turn hooks off. Ours go in the first. */
  home: () => string;
  files: [string, ...string[]];
  tools: Record<string, Convert>;
}

function text(value: unknown, what: string): string {
  if (typeof value !== 'string') throw new Error(`the tool's input has no ${what}`);
  return value;
}

const shell: Convert = ({ command, dir_path: folder }, cwd) => ({
  tool: 'shell',
  args: { command: text(command, 'command'), cwd: resolve(cwd, typeof folder === 'string' ? folder : '.') },
});

const onFile =
  (tool: string): Convert =>
  ({ file_path, notebook_path, absolute_path, ...rest }, cwd) => {
    const path = text(file_path ?? notebook_path ?? absolute_path, 'path').replace(/^~(?=\/)/, homedir());
    return { tool, args: { ...(tool !== 'read' && rest), path: resolve(cwd, path) } };
  };

const patch: Convert = ({ command }, cwd) => {
  const named = text(command, 'patch').matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm);
  const paths = [...named].map(([, path = '']) => resolve(cwd, path.trim()));
  return { tool: 'edit', args: { path: paths[0] ?? cwd, paths, patch: command } };
};

export const CLIENTS: Record<ClientName, Client> = {
  claude: {
    title: 'Claude Code',
    events: { PreToolUse: 'before', PostToolUse: 'after', PostToolUseFailure: 'after', Stop: 'end' },
    home: () => variable('CLAUDE_CONFIG_DIR') ?? join(homedir(), '.claude'),
    files: ['settings.json', 'settings.local.json'],
    tools: {
      Bash: shell,
      Monitor: (input, cwd) => ('command' in input ? shell(input, cwd) : { tool: 'Monitor', args: input }),
      Write: onFile('write'),
      Edit: onFile('edit'),
      MultiEdit: onFile('edit'),
      NotebookEdit: onFile('edit'),
      Read: onFile('read'),
      WebFetch: ({ url }) => ({ tool: 'fetch', args: { url: text(url, 'url') } }),
    },
  },
  codex: {
    title: 'Codex',
    events: { PreToolUse: 'before', PostToolUse: 'after', Stop: 'end' },
    home: () => variable('CODEX_HOME') ?? join(homedir(), '.codex'),
    files: ['hooks.json', 'config.toml'],
    tools: { Bash: shell, apply_patch: patch },
  },
  gemini: {
    title: 'Gemini CLI',
    events: { BeforeTool: 'before', AfterTool: 'after', AfterAgent: 'end' },
    home: () => join(variable('GEMINI_CLI_HOME') ?? homedir(), '.gemini'),
    files: ['settings.json'],
    tools: {
      run_shell_command: shell,
      write_file: onFile('write'),
      replace: onFile('edit'),
      read_file: onFile('read'),
      web_fetch: ({ url, prompt }) => {
        const urls = text(url ?? prompt, 'url').match(/https?:\/\/\S+/g) ?? [];
        return { tool: 'fetch', args: { url: urls[0] ?? '', ...(urls.length > 1 && { urls }) } };
      },
    },
  },
};

export function callOf(client: ClientName, { tool_name, tool_input = {} }: HookEvent, cwd: string): ToolCall {
  const name = text(tool_name, 'name');
  const { tools } = CLIENTS[client];
  return (
    (Object.hasOwn(tools, name) ? tools[name]?.(tool_input, cwd) : undefined) ?? {
      tool: name,
      args: tool_input,
    }
  );
}

/** Of every client, since one agent could turn off another's hook. */
export const settingsFiles = (projects: string[]): string[] =>
  CLIENT_NAMES.flatMap((name) => {
    const { home, files } = CLIENTS[name];
    const folders = [home(), ...projects.map((project) => join(project, `.${name}`))];
    return folders.flatMap((folder) => files.map((file) => join(folder, file)));
  });
