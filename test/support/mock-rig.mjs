import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { childEnv } from './processes.mjs';

export const MOCK_UPSTREAM = fileURLToPath(new URL('mock-upstream.mjs', import.meta.url));

/** Over HTTP the process starts now. Over stdio the gateway starts it. */
export async function startMock({ transport = 'stdio', flags = [] } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'mock-upstream-'));
  for (const folder of ['next', 'gates']) mkdirSync(join(dir, folder));
  const args = [MOCK_UPSTREAM, '--dir', dir, ...flags];
  let child;
  let url = '';
  let queued = 0;

  const lines = (file) =>
    existsSync(join(dir, file)) ? readFileSync(join(dir, file), 'utf8').split('\n').slice(0, -1) : [];
  const entries = (file, tool, where = {}) =>
    lines(file)
      .map((line) => JSON.parse(line))
      .filter((entry) => !tool || entry.tool === tool)
      .filter((entry) => Object.entries(where).every(([name, value]) => entry.args[name] === value));
  const writeWhole = (file, value) => {
    writeFileSync(join(dir, 'draft'), JSON.stringify(value));
    renameSync(join(dir, 'draft'), join(dir, file));
  };

  async function start() {
    if (transport !== 'http' || child) return;
    const port = url ? new URL(url).port : '0';
    const started = spawn(process.execPath, [...args, '--http', '--port', port], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: childEnv(),
    });
    child = started.once('exit', () => (child = undefined));
    [url] = await once(createInterface({ input: started.stdout }), 'line');
  }

  async function kill() {
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  await start();
  return {
    dir,
    url,
    /** An entry for the config's `servers`. */
    server: (name = 'mock', extra = {}) =>
      transport === 'http'
        ? { name, transport: 'http', base_url: url, ...extra }
        : { name, transport: 'stdio', command: process.execPath, args, ...extra },
    /** What really happened, as `{tool, args, pid}`; `where` picks by argument. */
    effects: (tool, where) => entries('effects.jsonl', tool, where),
    /** Every tools/call that arrived, with an effect or not. */
    calls: (tool, where) => entries('calls.jsonl', tool, where),
    /** Changes the mock's state as its owner would, with no gateway in between. */
    writeFromOutside: (tool, args) =>
      appendFileSync(join(dir, 'effects.jsonl'), `${JSON.stringify({ tool, args, outside: true })}\n`),
    notices: (method) => entries('notices.jsonl').filter((entry) => entry.method === method),
    /** HTTP only, while it runs. */
    pid: () => child?.pid,
    pids: () => lines('pids').map(Number),
    /** Strikes the next call of `tool`, or else the next write. */
    failNext: (fault, tool) =>
      writeWhole(join('next', `${String(queued++).padStart(6, '0')}.json`), { tool, fault }),
    /** Replaces control.json. */
    control: (control) => writeWhole('control.json', control),
    openGate: (name) => writeFileSync(join(dir, 'gates', name), ''),
    /** HTTP only: `kill` closes the port, and `start` opens it again with no sessions. */
    kill,
    start,
    async stop() {
      await kill();
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
