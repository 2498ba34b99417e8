import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { readClientFile } from '../../src/config/init/client-file.js';
import { importPlan } from '../../src/config/init/plan.js';
import { loadConfig } from '../../src/config/load.js';
import { runCli, tempFolder } from '../support/gateway.js';

const folder = tempFolder();
afterAll(() => rmSync(folder, { recursive: true }));

function save(name, text) {
  const file = resolve(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof text === 'string' ? text : JSON.stringify(text));
  return file;
}

/** Imports a client's file, then loads what that wrote. */
function imported(name, text, env = {}) {
  const plan = importPlan(readClientFile(save(name, text), folder), join(folder, 'countersign.yaml'), {
    XDG_STATE_HOME: folder,
  });
  if (plan.secrets) save(plan.secrets.file, plan.secrets.text);
  return { ...plan, loaded: loadConfig({ config: save('countersign.yaml', plan.yaml), env }).servers };
}

const SECRET = 'hunter2';

test.each([
  { env: { API_KEY: SECRET } },
  { env: { ANYTHING: `${SECRET} "quoted" it's #1 $HOME\nline two` } },
  { env: { DB: `postgres://me:${SECRET}@db/x` } },
  { args: ['--token', SECRET] },
  { args: [`--api-key=${SECRET}`] },
  { args: ['run', '-e', `GITHUB_PAT=${SECRET}`] },
  { args: ['--header', `X-Thing: ${SECRET}`] },
  { args: ['--config', `{"apiKey": "${SECRET}"}`] },
  { args: [`postgresql://me:${SECRET}@db/x`] },
  { args: ['-c', `server --password ${SECRET}`] },
  { args: [`sk_live_${SECRET}${SECRET}${SECRET}`] },
  { args: ['--header', 'Authorization:${AUTH}'], env: { AUTH: `Bearer ${SECRET}` } },
])('the secret in %j stays out of the YAML, and the server still gets it', (entry) => {
  const { yaml, client, loaded } = imported('mcp.json', { mcpServers: { s: { command: 'npx', ...entry } } });
  expect(yaml + JSON.stringify(client)).not.toContain(SECRET);
  expect(loaded).toMatchObject([entry]);
});

test.each([
  { url: `https://example.com/mcp?key=${SECRET}` },
  { url: `https://example.com/s/${SECRET.repeat(4)}/mcp` },
  { url: 'https://example.com/mcp', headers: { Authorization: `Bearer ${SECRET}` } },
])('and so does the one in %j', ({ url, headers = {} }) => {
  const { yaml, loaded } = imported('mcp.json', { mcpServers: { s: { url, headers } } });
  expect(yaml).not.toContain(SECRET);
  expect(loaded).toMatchObject([{ base_url: url, headers }]);
});

test('settings and references stay readable, and a secret default moves out', () => {
  const env = { LOG: 'debug', TOKEN: '${TOKEN}', OTHER_KEY: `\${OTHER:-${SECRET}}` };
  const entry = { command: 'npx', args: ['-y', '@scope/server@1.2.3', '/srv/site'], env };
  const { yaml, loaded } = imported('.mcp.json', { mcpServers: { s: entry } }, { TOKEN: 't' });
  expect(yaml).toContain('args: [-y, "@scope/server@1.2.3", /srv/site]');
  expect(yaml).toContain('LOG: debug\n      TOKEN: ${TOKEN}\n      OTHER_KEY: ${OTHER}');
  expect(loaded[0].env).toEqual({ LOG: 'debug', TOKEN: 't', OTHER_KEY: SECRET });
});

test("VS Code's file, as people save it", () => {
  const text = `\ufeff// mine\r\n{ "servers": {
    "my files": { "command": "npx", "args": ["\${workspaceFolder}/src", 8080,], "env": { "A": "\${env:A}" }, }, /* old */
    "github": { "type": "http", "url": "https://example.com/mcp", "headers": { "Authorization": "Bearer \${input:gh-pat}" } },
  }, }`;
  const { loaded, client, notes } = imported('app/.vscode/mcp.json', text, { A: 'a', GH_PAT: 'p' });
  const app = join(folder, 'app');
  expect(loaded).toMatchObject([
    { args: [`${app}/src`, '8080'], env: { A: 'a' }, cwd: app },
    { headers: { Authorization: 'Bearer p' } },
  ]);
  expect(client.servers['my files']).toEqual({ type: 'http', url: 'http://127.0.0.1:8788/mcp/my%20files' });
  expect(notes).toEqual([expect.stringContaining('A, GH_PAT')]);
});

test("~/.claude.json gives the user's servers and this project's, and names the other projects", () => {
  const servers = (name, command = name) => ({ mcpServers: { [name]: { command } } });
  const projects = { [folder]: servers('both', 'local'), [`${folder}-2`]: servers('other'), '/empty': {} };
  const file = { mcpServers: { ...servers('user').mcpServers, ...servers('both').mcpServers }, projects };
  const { loaded, notes, client } = imported('home/.claude.json', file);
  expect(loaded.map(({ command }) => command)).toEqual(['user', 'local']);
  expect(Object.keys(client.projects[folder].mcpServers)).toEqual(['both']);
  expect(notes).toEqual([expect.stringContaining(`${folder}-2`)]);
});

test('Claude Desktop gets the bridge, and what cannot be gated is named', () => {
  const { client, notes } = imported('claude_desktop_config.json', {
    mcpServers: {
      files: { command: 'npx' },
      off: { command: 'npx', disabled: true },
      old: { url: 'https://example.com/sse' },
      gated: { command: 'countersign', args: ['connect'] },
      odd: { command: 'npx', args: 'x' },
    },
  });
  expect(client).toMatchObject({ mcpServers: { files: { args: [expect.any(String), 'connect', 'files'] } } });
  expect(notes.map((note) => note.split('"')[1])).toEqual(['off', 'old', 'gated', 'odd']);
});

test('a file that is not JSON, or has no servers, says so', () => {
  expect(() => imported('mcp.json', '{\n"a": 1\n"b": 2 }')).toThrow(
    'mcp.json:3: this is not JSON: comma expected',
  );
  expect(() => imported('mcp.json', '[]')).toThrow('lists no servers');
});

test('the command keeps secrets private, and never overwrites', async () => {
  const from = save('cli/.mcp.json', { mcpServers: { s: { command: 'npx', env: { KEY: SECRET } } } });
  const cwd = dirname(from);
  const first = await runCli(['init', '--from', '.mcp.json'], {
    cwd,
    env: { XDG_STATE_HOME: join(folder, 'home') },
  });
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('http://127.0.0.1:8788/mcp/s') });
  expect(first.stdout).not.toContain(SECRET);
  const { state } = loadConfig({ config: join(cwd, 'countersign.yaml'), env: {} });
  expect(dirname(state)).toBe(join(folder, 'home/countersign'));
  expect(statSync(join(state, 'secrets.env')).mode & 0o777).toBe(0o600);
  const written = readFileSync(join(cwd, 'countersign.yaml'), 'utf8');
  expect(await runCli(['init'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already exists'),
  });
  expect(readFileSync(join(cwd, 'countersign.yaml'), 'utf8')).toBe(written);
  await runCli(['init', '--out', 'starter.yaml'], { cwd });
  const starter = loadConfig({ config: join(cwd, 'starter.yaml'), env: {} });
  expect(starter.servers).toEqual([]);
  expect(starter.state).toMatch(/\/countersign\/cli-[\da-f]{8}$/);
  expect(readdirSync(cwd).sort()).toEqual(['.mcp.json', 'countersign.yaml', 'starter.yaml']);
});
