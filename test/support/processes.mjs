import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, realpathSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/src/cli/main.js');

// Under jest a program ends before the optimising compiler has paid for itself. The benchmark gets no such flag.
const SHORT_LIVED = process.env.JEST_WORKER_ID ? ['--no-opt', '--single-threaded-gc'] : [];

export const tempFolder = () => realpathSync(mkdtempSync(join(tmpdir(), 'countersign-test-')));

// scripts/test.mjs removes this folder when the run is over.
const scratch = process.env.COUNTERSIGN_TEST_SCRATCH ?? tmpdir();

// Each test file has a snapshot store of its own, and none touches the developer's.
process.env.COUNTERSIGN_SNAPSHOTS = join(scratch, `countersign-snapshots-${randomUUID()}`);

// Nor does any find the developer's own gateway.
process.env.XDG_CONFIG_HOME = join(scratch, `countersign-config-${randomUUID()}`);

/** Holds a port for as long as `use` takes. */
export async function withBusyPort(use) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    return await use(server.address().port);
  } finally {
    await new Promise((resolve) => server.close(resolve));
  }
}

export const freePort = () => withBusyPort((port) => port);

/**
 * Calls `check` until it neither throws nor gives `false` or `null`, and returns what it gave. So it may be a
 * condition or a block of `expect`s. `undefined` passes: to wait for a value, use `until`.
 */
export async function eventually(check, { timeoutMs = 60_000, everyMs } = {}) {
  const began = Date.now();
  // Asking ever less often leaves a busy machine to the work that is awaited.
  const pauseMs = () => everyMs ?? Math.min(400, 50 + (Date.now() - began) / 5);
  for (const deadline = began + timeoutMs; ; await sleep(pauseMs())) {
    try {
      const value = await check();
      if (value !== false && value !== null) return value;
      throw new Error(`Still not true after ${timeoutMs} ms: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits for a truthy value, as from `find`, and returns it. */
export const until = (find, options) =>
  eventually(async () => {
    const value = await find();
    if (!value) throw new Error(`Still nothing from: ${find}`);
    return value;
  }, options);

function processTable() {
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent]) => ({ pid: Number(pid), parent: Number(parent) }));
}

export const isAlive = (pid) => processTable().some((each) => each.pid === pid);

/** Tells apart two processes that had the same id. */
export const beganAt = (pid) =>
  spawnSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8' }).stdout;

export function descendantsOf(pid, table = processTable()) {
  return table
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child.pid, ...descendantsOf(child.pid, table)]);
}

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Without the developer's own gateway, or certificates that every process would spend time loading. */
export function childEnv() {
  const { COUNTERSIGN_URL: _url, COUNTERSIGN_TOKEN: _token, NODE_EXTRA_CA_CERTS: _ca, ...env } = process.env;
  return env;
}

/** Starts `countersign ARGS` from dist/ or `cli`, `under` another command if given. `exited` gives `{code, signal, stdout, stderr}`. */
export function spawnCli(
  args,
  { env = {}, nodeFlags = [], cwd, input, detached = false, under = [], cli = CLI } = {},
) {
  const [program, ...first] = [...under, process.execPath];
  const orphanGuard = new URL('orphan-guard.mjs', import.meta.url).href;
  const child = spawn(
    program,
    [...first, ...SHORT_LIVED, '--import', orphanGuard, ...nodeFlags, cli, ...args],
    {
      cwd,
      detached,
      env: { ...childEnv(), NODE_OPTIONS: '', COUNTERSIGN_NO_DOWNLOAD: '1', ...env },
    },
  );
  const output = { stdout: '', stderr: '', both: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      output.both += text;
    });
  }
  child.stdin.on('error', () => {});
  if (input !== undefined) child.stdin.end(input);
  // A child of a killed gateway may hold the pipes open, so their end is awaited only briefly.
  const closed = once(child, 'close');
  const exited = once(child, 'exit').then(async ([code, signal]) => {
    await Promise.race([closed, sleep(1000, undefined, { ref: false })]);
    return { code, signal, stdout: output.stdout, stderr: output.stderr };
  });
  return { child, output, exited, running: () => child.exitCode === null && child.signalCode === null };
}

/** Runs `countersign ARGS` to its end. */
export const runCli = (args, options) => spawnCli(args, { input: '', ...options }).exited;
