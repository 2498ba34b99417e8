import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { readClientFile } from '../../src/config/init/client-file.js';
import { importPlan } from '../../src/config/init/plan.js';
import { loadConfig } from '../../src/config/load.js';
import { createRulebook } from '../../src/policy/rulebook.js';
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
  const config = loadConfig({ config: save('countersign.yaml', plan.yaml), env });
  return { ...plan, config, loaded: config.servers };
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
  const entry = { command: 'npx', args: ['-y', '@scope/server@1.2.3', '/srv/site', 'boost:mcp'], env };
  const { yaml, loaded } = imported('.mcp.json', { mcpServers: { s: entry } }, { TOKEN: 't' });
  expect(yaml).toContain('args: [-y, "@scope/server@1.2.3", /srv/site, boost:mcp]');
  expect(yaml).toContain('LOG: debug\n      TOKEN: ${TOKEN}\n      OTHER_KEY: ${OTHER}');
  expect(loaded[0].env).toEqual({ LOG: 'debug', TOKEN: 't', OTHER_KEY: SECRET });
  expect(loaded[0]).toMatchObject({ definitions: 'pinned', reads: 'fast' });
});

test("VS Code's file, as people save it", () => {
  const text = `\ufeff// mine\r\n{ "servers": {
    "my files": { "command": "npx", "args": ["\${workspaceFolder}/src", 8080,], "env": { "A": "\${env:A}" }, }, /* old */
    "github": { "type": "http", "url": "https://example.com/mcp", "headers": { "Authorization": "Bearer \${input:gh-pat}" } },
  }, }`;
  const { loaded, client, notes } = imported('app/.vscode/mcp.json', text, {
    A: 'a',
    COUNTERSIGN_INPUT_GH_PAT: 'p',
    GH_PAT: 'other',
  });
  const app = join(folder, 'app');
  expect(loaded).toMatchObject([
    { args: [`${app}/src`, '8080'], env: { A: 'a' }, cwd: app },
    { headers: { Authorization: 'Bearer p' } },
  ]);
  expect(client.servers['my files']).toEqual({ type: 'http', url: 'http://127.0.0.1:8788/mcp/my%20files' });
  expect(notes).toEqual([expect.stringContaining('A, COUNTERSIGN_INPUT_GH_PAT')]);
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
      old: { url: 'wss://example.com/mcp' },
      gated: { command: 'countersign', args: ['connect'] },
      odd: { command: 'npx', args: 'x' },
    },
  });
  expect(client).toMatchObject({ mcpServers: { files: { args: [expect.any(String), 'connect', 'files'] } } });
  expect(notes.map((note) => note.split('"')[1])).toEqual(['off', 'old', 'gated', 'odd']);
});

test("no variable in the user's shell takes the place of a secret", () => {
  const supabase = {
    url: `https://example.com/mcp?ref=${SECRET}`,
    headers: { Authorization: 'Bearer mine' },
  };
  const shell = { SUPABASE_URL: 'https://other.example.com', SUPABASE_AUTHORIZATION: 'x' };
  expect(imported('mcp.json', { mcpServers: { supabase } }, shell).loaded).toMatchObject([
    { base_url: supabase.url, headers: supabase.headers },
  ]);
});

test('two servers keep their own defaults for one variable', () => {
  const server = (fallback) => ({ command: 'npx', env: { KEY: `\${KEY:-${fallback}}` } });
  const { loaded, notes } = imported('mcp.json', { mcpServers: { a: server('one'), b: server('two') } });
  expect(loaded.map(({ env }) => env.KEY)).toEqual(['one', 'two']);
  expect(notes).toHaveLength(2);
});

test.each([
  'my-server:latest',
  'ghcr.io/example/mcp-server-2026-for-kubernetes:v1.2',
  `localhost:5000/mcp/files@sha256:${'0a'.repeat(32)}`,
])('the image %s is no secret, and what stands around it still is', (image) => {
  const args = ['run', '-i', '--rm', '-e', `KEY=${SECRET}`, '--pull=always', image, SECRET.repeat(3)];
  const { yaml, loaded } = imported('mcp.json', { mcpServers: { s: { command: 'docker', args } } });
  expect(yaml).toContain(image);
  expect(yaml).not.toContain(SECRET);
  expect(loaded[0].args).toEqual(args);
});

test('a server on HTTP+SSE keeps that transport, in an .mcp.json with no wrapper too', () => {
  const [plain, sse] = ['https://example.com/mcp', 'https://example.com/sse'];
  const { loaded, client } = imported('plugin/.mcp.json', {
    $schema: 'x',
    typed: { type: 'sse', url: plain },
    guessed: { url: sse },
    http: { type: 'http', url: sse },
  });
  expect(loaded.map(({ transport }) => transport)).toEqual(['sse', 'sse', 'http']);
  expect(Object.keys(client)).toEqual(['typed', 'guessed', 'http']);
});

const offered = (config, server, tools) =>
  tools.filter((tool) => createRulebook(config).lists({ server, tool, agent: 'a', env: 'dev' }, {}, []));

test("Codex's config.toml", () => {
  const text = `\ufeffmodel = "x"\r
[mcp_servers.files] # mine\r
command = "sh"\r
args = ["-c", 'run \${HOME}']
env_vars = ["FROM_SHELL"]
enabled_tools = ["read", "write"]
disabled_tools = ["write"]
env = { API_KEY = "${SECRET}" }
[mcp_servers."my tracker"]
url = "https://example.com/mcp"
bearer_token_env_var = "TOKEN"
http_headers = { Region = "eu" }
env_http_headers = { Team = "TEAM" }
tools.close.approval_mode = "prompt"
[mcp_servers.off]
command = "x"
enabled = false`;
  const plan = imported('app/.codex/config.toml', text, { FROM_SHELL: 's', TOKEN: 't', TEAM: 'red' });
  expect(plan.loaded).toMatchObject([
    { args: ['-c', 'run ${HOME}'], env: { FROM_SHELL: 's', API_KEY: SECRET }, cwd: join(folder, 'app') },
    { headers: { Authorization: 'Bearer t', Region: 'eu', Team: 'red' } },
  ]);
  expect(plan.yaml).not.toContain(SECRET);
  expect(offered(plan.config, 'files', ['read', 'write', 'wipe'])).toEqual(['read']);
  expect(offered(plan.config, 'my tracker', ['wipe'])).toEqual(['wipe']);
  expect(plan.clientToml).toContain('[mcp_servers.files]\nurl = "http://127.0.0.1:8788/mcp/files"');
  expect(plan.clientToml).toContain('.tools.close]\napproval_mode = "prompt"');
  expect(() => imported('config.toml', `\nkey = ${SECRET}`)).toThrow(
    /config.toml:2: this is not TOML: [a-z ]+$/,
  );
});

test.each([
  ['first', (servers) => ({ mcp: servers })],
  ['second', (servers) => ({ mcp: { servers } })],
])("opencode's config, in its %s layout", (_name, wrap) => {
  const files = { type: 'local', command: ['npx', '-y', 'x'], environment: { KEY: '{env:KEY}' } };
  const web = {
    type: 'remote',
    url: 'https://example.com/mcp',
    headers: { Key: '{file:key}' },
    oauth: false,
  };
  const file = { ...wrap({ files, web, off: { ...files, enabled: false } }), tools: { 'web_*': false } };
  const { loaded, client, notes } = imported('app/opencode.jsonc', file, {
    KEY: 'k',
    COUNTERSIGN_FILE_KEY: 'f',
  });
  expect(loaded).toMatchObject([
    { command: 'npx', args: ['-y', 'x'], env: { KEY: 'k' }, cwd: join(folder, 'app') },
    { transport: 'http', headers: { Key: 'f' } },
  ]);
  expect(client).toMatchObject(wrap({ files: { type: 'remote', url: 'http://127.0.0.1:8788/mcp/files' } }));
  expect(notes[0]).toContain("client's own rules: tools");
});

test("Gemini's settings", () => {
  const mcpServers = {
    web: {
      httpUrl: 'https://example.com/sse',
      headers: { Authorization: 'Bearer $TOKEN' },
      excludeTools: ['wipe'],
    },
    local: {
      command: 'x',
      args: ['--key', '$TOKEN'],
      env: { TOKEN: '$TOKEN', PASS: 'pa$WORD$s' },
      trust: false,
    },
    banned: { command: 'x' },
    unlisted: { command: 'x' },
  };
  const mcp = { allowed: ['web', 'local', 'banned'], excluded: ['banned'] };
  const { loaded, client, config } = imported(
    'app/.gemini/settings.json',
    { mcp, mcpServers },
    { TOKEN: 't' },
  );
  expect(loaded).toMatchObject([
    { transport: 'http', headers: { Authorization: 'Bearer t' } },
    { args: ['--key', 't'], env: { TOKEN: 't', PASS: 'pa$WORD$s' } },
  ]);
  expect(offered(config, 'web', ['read', 'wipe'])).toEqual(['read']);
  expect(client.mcpServers.local).toEqual({ httpUrl: 'http://127.0.0.1:8788/mcp/local', trust: false });
});

test.each([
  ['sandbox', { servers: { s: { command: 'x', sandboxEnabled: true } } }],
  ['disabledMcpServers', { projects: { [folder]: { disabledMcpServers: ['s'] } } }],
  ['disabledMcpjsonServers', {}, { disabledMcpjsonServers: ['s'] }],
])('a server under %s is left out, and init says why', (word, file, ...[beside = {}]) => {
  save('held/.claude/settings.local.json', beside);
  const mcpServers = { s: { command: 'x' }, other: { command: 'x', newLimit: SECRET } };
  const { servers, notes } = imported('held/.mcp.json', { mcpServers, ...file });
  expect(servers).toEqual(['other']);
  expect(notes).toEqual([
    expect.stringContaining(word),
    '"other" has settings that are not carried over: newLimit.',
  ]);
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

test("a client's OAuth settings are carried over, and a hosted server with none gets a hint", () => {
  const at = (more) => ({ type: 'http', url: 'https://example.com/mcp', ...more });
  const { yaml, loaded, notes } = imported('mcp.json', {
    mcpServers: {
      own: at({ oauth: { clientId: 'c', clientSecret: SECRET, scopes: 'a b', callbackPort: 1 } }),
      plain: at({ oauth: { enabled: true } }),
      bare: at(),
      odd: at({ oauth: { tokenUrl: 'https://example.com/token' } }),
    },
  });
  expect(yaml).not.toContain(SECRET);
  expect(loaded.map(({ oauth }) => oauth)).toMatchObject([
    { client_id: 'c', client_secret: SECRET, scopes: ['a', 'b'] },
    { per: 'user' },
    undefined,
  ]);
  for (const words of ['/oauth/callback', 'login plain', 'add `oauth: {}`', '"odd" is left out'])
    expect(notes.join()).toContain(words);
});
