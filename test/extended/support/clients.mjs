// The real coding clients, from npm. Run this file to install them ahead of the tests.
import { execFile, execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const VERSIONS = {
  '@anthropic-ai/claude-code': '2.1.358',
  '@openai/codex': '0.177.3',
  '@google/gemini-cli': '0.72.0',
};
const FOLDER = join(
  process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'),
  'countersign',
  `clients-${Object.values(VERSIONS).join('-')}`,
);

export function installClients() {
  if (existsSync(join(FOLDER, 'installed'))) return;
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, 'package.json'), JSON.stringify({ private: true, dependencies: VERSIONS }));
  execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: FOLDER,
    stdio: 'pipe',
  });
  writeFileSync(join(FOLDER, 'installed'), '');
}

function put(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** For each: its settings in a new home, its command line, and its names for the tools. `mcp` is the server `pay`. */
export const CLIENTS = {
  claude: {
    prepare: (home, mcp) =>
      put(join(home, '.claude.json'), JSON.stringify({ mcpServers: { pay: { type: 'http', url: mcp } } })),
    start: (model) => ({
      args: [
        '@anthropic-ai/claude-code/cli-wrapper.cjs',
        '-p',
        'Work',
        '--allowedTools',
        'Bash,Write,mcp__pay',
        '--permission-mode',
        'default',
      ],
      env: {
        ANTHROPIC_BASE_URL: model,
        ANTHROPIC_API_KEY: 'stand-in',
        ENABLE_TOOL_SEARCH: 'false',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    }),
    shell: (command) => ({ name: 'Bash', args: { command } }),
    write: (path, content) => ({ name: 'Write', args: { file_path: path, content } }),
    mcp: (tool, args) => ({ name: `mcp__pay__${tool}`, args }),
  },
  codex: {
    prepare: (home, mcp) =>
      put(
        join(home, '.codex/config.toml'),
        `check_for_update_on_startup = false\n[analytics]\nenabled = false\n[features]\nplugins = false\n[mcp_servers.pay]\nurl = "${mcp}"\nrequired = true\ndefault_tools_approval_mode = "approve"\n`,
      ),
    start: (model) => ({
      args: [
        '@openai/codex/bin/codex.js',
        'exec',
        ...['-s', 'danger-full-access', '-m', 'stand-in', '-c', 'model_provider="local"'],
        ...['-c', `model_providers.local={name="local",base_url="${model}/v1",wire_api="responses"}`],
        // In place of the person who trusts the hook with /hooks.
        '--dangerously-bypass-hook-trust',
        'Work',
      ],
    }),
    shell: (cmd) => ({ name: 'exec_command', args: { cmd, login: false } }),
    write: (path, content) => ({
      name: 'exec_command',
      args: {
        cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${content}*** End Patch\nEND`,
        login: false,
      },
    }),
    mcp: (name, args) => ({ namespace: 'mcp__pay', name, args }),
  },
  gemini: {
    prepare: (home, mcp) =>
      put(
        join(home, '.gemini/settings.json'),
        JSON.stringify({
          security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
          privacy: { usageStatisticsEnabled: false },
          general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
          tools: { useRipgrep: false },
          mcpServers: { pay: { httpUrl: mcp } },
        }),
      ),
    start: (model) => ({
      args: ['.bin/gemini', '--approval-mode', 'yolo', '-m', 'gemini-2.5-flash', '-p', 'Work'],
      env: { GOOGLE_GEMINI_BASE_URL: model, GEMINI_API_KEY: 'stand-in', GEMINI_CLI_NO_RELAUNCH: 'true' },
    }),
    shell: (command) => ({ name: 'run_shell_command', args: { command } }),
    write: (path, content) => ({ name: 'write_file', args: { file_path: path, content } }),
    mcp: (tool, args) => ({ name: `mcp_pay_${tool}`, args }),
  },
};

/** Runs one conversation to its end, and gives all that the client printed. */
export function runClient(name, model, { cwd, env }) {
  const {
    args: [program, ...args],
    env: own,
  } = CLIENTS[name].start(model);
  return new Promise((resolve) => {
    const options = { cwd, env: { ...env, ...own }, timeout: 150_000 };
    execFile(
      process.execPath,
      [join(FOLDER, 'node_modules', program), ...args],
      options,
      (error, stdout, stderr) => resolve({ failed: error !== null, output: stdout + stderr }),
    ).stdin.end();
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) installClients();
