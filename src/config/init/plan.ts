import { dirname, join } from 'node:path';
import { stringify as stringifyToml } from 'smol-toml';
import { Document, isCollection, stringify, visit } from 'yaml';
import type { JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { packageRoot } from '../package.js';
import { configSchema } from '../schema.js';
import { stateOutsideProject } from '../state-folder.js';
import { fillVariables } from '../variables.js';
import type { ClientFile } from './client-file.js';
import { convertServers } from './convert.js';
import { envLine } from './secrets.js';

export interface InitPlan {
  yaml: string;
  /** The state folder, as the config names it. */
  state: string;
  /** The text of the env file, and its place as the config names it. */
  secrets?: { file: string; text: string };
  servers: string[];
  /** What the client's config should hold from now on. */
  client: JsonObject;
  /** The same as TOML, for a client that reads that. */
  clientToml?: string;
  notes: string[];
}

const { listen } = configSchema.parse({});
const GATEWAY = `http://${listen}`;

const heading = (
  state: string,
) => `# yaml-language-server: $schema=${join(packageRoot(), 'config', 'countersign.schema.json')}
# \`countersign doctor\` shows what each tool would get, and \`countersign serve\` starts the gateway.

# The ledger, keys and tokens. Keep them out of the project, where git or an agent could move them.
${stringify({ state }, { lineWidth: 0 })}
`;

const STARTER_SERVERS = `servers:
  # - name: files
  #   command: npx
  #   args: [-y, '@modelcontextprotocol/server-filesystem', .]
  #   reads: fast
  # - name: github
  #   base_url: https://api.githubcopilot.com/mcp/
  #   headers: { Authorization: 'Bearer \${GITHUB_TOKEN}' }
  #   reads: fast
`;

const POLICY_HINT = `
# \`reads: fast\` answers a read just before recording it, so a crash may lose the last 100 ms of such records.
# \`reads: direct\` records first.

# With no policies, reads and calls that can be undone run at once, and all else waits for a person.
# With policies, the first that matches decides, and a call that matches none is denied.
# policies:
#   - id: reads
#     match: { if: "kind == 'read'" }
#     effect: allow
#   - id: all-else
#     match: {}
#     effect: pending
`;

export function starterPlan(configFile: string, env: NodeJS.ProcessEnv): InitPlan {
  const state = stateOutsideProject(configFile, env);
  return {
    yaml: heading(state) + STARTER_SERVERS + POLICY_HINT,
    state,
    servers: [],
    client: { mcpServers: { countersign: { type: 'http', url: `${GATEWAY}/mcp` } } },
    notes: [],
  };
}

/** One entry for each server, under its old name, so that tool names and the client's own rules still fit. */
function replacement(client: ClientFile, kept: Map<string, JsonObject>): JsonObject {
  // A desktop app does not have the shell's PATH.
  const bridge = (name: string) => ({
    command: process.execPath,
    args: [join(packageRoot(), 'dist', 'src', 'cli', 'main.js'), 'connect', name],
    env: { COUNTERSIGN_URL: GATEWAY },
  });
  const entryOf = (name: string) => {
    const url = `${GATEWAY}/mcp/${encodeURIComponent(name)}`;
    return {
      common: { type: 'http', url },
      desktop: bridge(name),
      codex: { url },
      gemini: { httpUrl: url },
      // Else opencode would answer a 401 by looking for a sign-in page.
      opencode: { type: 'remote', url, oauth: false },
    }[client.format];
  };
  const document = new Document({}, { aliasDuplicateObjects: false });
  for (const { path, servers } of client.sections) {
    for (const [name, settings] of kept) {
      if (Object.hasOwn(servers, name)) document.setIn([...path, name], { ...entryOf(name), ...settings });
    }
  }
  return document.toJS() as JsonObject;
}

export function importPlan(client: ClientFile, configFile: string, env: NodeJS.ProcessEnv): InitPlan {
  const setting = { folder: dirname(configFile), gateway: GATEWAY, env };
  const { servers, tools, forClient, secrets, notes } = convertServers(client, setting);
  if (servers.length === 0)
    throw new Fault('config', [`${client.file} has no server to gate.`, ...notes].join('\n'));

  const lines = new Map([...secrets].map(([name, value]) => [name, envLine(name, value)]));
  const saved = Object.fromEntries([...secrets].filter(([name]) => lines.get(name) !== undefined));
  const { problems } = fillVariables(servers, { ...saved, ...env });
  const unset = new Set(problems.map(({ message }) => /variable (\w+)/.exec(message)?.[1]));
  const state = stateOutsideProject(configFile, env);
  const file = `${state}/secrets.env`;
  if (unset.size) notes.push(`Export these variables, or add them to ${file}: ${[...unset].join(', ')}.`);
  const text = [...lines.values(), ...[...unset].map((name) => `# ${name}=`)].filter(Boolean).join('\n');

  const document = new Document({
    env_file: text ? file : undefined,
    servers: servers.map((server) => ({ ...server, reads: 'fast' })),
    tools: tools.length ? tools : undefined,
  });
  visit(document, {
    Pair(_key, { key, value }) {
      if (['args', 'match'].includes(String(key)) && isCollection(value)) value.flow = true;
    },
  });
  const entries = replacement(client, forClient);
  return {
    state,
    yaml: heading(state) + document.toString({ lineWidth: 0, flowCollectionPadding: false }) + POLICY_HINT,
    secrets: text ? { file, text: `${text}\n` } : undefined,
    servers: servers.map(({ name }) => name),
    client: entries,
    clientToml: client.format === 'codex' ? stringifyToml(entries).trim() : undefined,
    notes,
  };
}
