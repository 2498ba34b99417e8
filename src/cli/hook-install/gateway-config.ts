// Finds or makes the config that the hook's gateway runs from.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, resolve } from 'node:path';
import { isMap, isSeq, parseDocument, stringify } from 'yaml';
import { nearestConfig, userConfigFile } from '../../config/find-config.js';
import { loadConfig } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { stateOutsideProject } from '../../config/state-folder.js';
import { Fault } from '../../core/result.js';

const USUAL_PORT = 8788;

async function freePort(wanted: number): Promise<number> {
  const server = createServer().listen(wanted, '127.0.0.1');
  if (!(await once(server, 'listening').catch(() => false)) && wanted !== 0) return freePort(0);
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

// A build or a test run may take a while to report.
const entryFor = (name: string) =>
  `{ name: ${JSON.stringify(name).replace(/^"([a-z][\w-]{5,})"$/, '$1')}, transport: client, ${name === 'workspace' ? '' : 'pack: workspace, '}reads: fast, timeout: 30m }`;

const starter = (
  state: string,
  port: number,
  server: string,
) => `# The ledger, keys and tokens, out of every project's way.
${stringify({ state }, { lineWidth: 0 })}listen: 127.0.0.1:${port}

servers:
  - ${entryFor(server)}

# With no policies, reads run, changes to the workspace run after a snapshot, and all else waits for a person.
`;

/** Adds one entry, and leaves every other byte as it is. */
function withServer(text: string, entry: string): string | undefined {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const document = parseDocument(text);
  const servers = document.get('servers', true);
  const insert = (at: number, added: string) => text.slice(0, at) + added + text.slice(at);
  if (isSeq(servers) && servers.range) {
    const [at] = servers.range;
    if (servers.flow) return insert(at + 1, entry + (servers.items.length > 0 ? ', ' : ''));
    return insert(at, `- ${entry}${newline}${text.slice(text.lastIndexOf('\n', at) + 1, at)}`);
  }
  if (isMap(document.contents) && document.contents.flow) return undefined;
  const empty = /^\uFEFF?servers:[ \t]*(#[^\r\n]*)?(?=\r?$)/m.exec(text);
  if (empty) return insert(empty.index + empty[0].length, `${newline}  - ${entry}`);
  return servers
    ? undefined
    : `${text}${/[^\n]$/.test(text) ? newline : ''}servers:${newline}  - ${entry}${newline}`;
}

export async function prepareConfig(
  named: string | undefined,
  server: string,
): Promise<{ file: string; config: Config; done: string[] }> {
  const file = resolve(named ?? nearestConfig() ?? userConfigFile());
  const done: string[] = [];
  if (!existsSync(file)) {
    mkdirSync(dirname(file), { recursive: true });
    const state = stateOutsideProject(file, process.env).replace(/countersign(-\w{8})$/, 'user$1');
    writeFileSync(file, starter(state, await freePort(USUAL_PORT), server), { flag: 'wx' });
    done.push(`Wrote ${file}.`);
  }
  const found = loadConfig({ config: file }).servers.find(({ name }) => name === server);
  if (found && found.transport !== 'client')
    throw new Fault(
      'config',
      `In ${file}, ${server} is an MCP server. Give the hook another name with --server.`,
    );
  if (!found) {
    const text = readFileSync(file, 'utf8');
    const edited = withServer(text, entryFor(server));
    if (edited === undefined || parseDocument(edited).errors.length > 0)
      throw new Fault(
        'config',
        `Add this to the servers in ${file}, then install again: ${entryFor(server)}`,
      );
    writeFileSync(file, edited);
    done.push(`Added the server ${server} to ${file}.`);
  }
  return { file, config: loadConfig({ config: file }), done };
}
