// A gateway that runs without a terminal.
import { spawn } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning, runningGateway } from '../../config/find-config.js';
import { packageRoot } from '../../config/package.js';
import { prepareStateFolder } from '../../config/state-folder.js';
import { Fault } from '../../core/result.js';

/** The first start may have to fetch the Temporal CLI. */
const START_MS_MAX = 300_000;
const STOP_MS_MAX = 120_000;
const ANSWER_MS_MAX = 5000;
const LOG_BYTES_MAX = 10 * 2 ** 20;
const POLL_MS = 50;

export const logFile = (state: string): string => join(state, 'gateway.log');

/** After a reboot, the process id in the state folder may be another program's. So the gateway must answer too. */
export async function answeringGateway(state: string): Promise<{ url: string; pid: number } | undefined> {
  const running = runningGateway(state);
  const health =
    running && fetch(new URL('healthz', running.url), { signal: AbortSignal.timeout(ANSWER_MS_MAX) });
  return (await health?.catch(() => undefined))?.ok ? running : undefined;
}

/** Runs `countersign ARGS` apart from this terminal, waits until it serves, and gives what it printed. */
export async function startInBackground(state: string, args: string[]): Promise<string> {
  const running = await answeringGateway(state);
  if (running) return `Countersign is already running at ${new URL(running.url).origin}.`;
  prepareStateFolder(state);
  const file = logFile(state);
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > LOG_BYTES_MAX) renameSync(file, `${file}.1`);
  const log = openSync(file, 'a', 0o600);
  const from = fstatSync(log).size;
  const main = join(packageRoot(), 'dist', 'src', 'cli', 'main.js');
  const child = spawn(process.execPath, [main, ...args], { detached: true, stdio: ['ignore', log, log] });
  child.unref();
  closeSync(log);
  const printed = () => readFileSync(file).subarray(from).toString().trim();
  for (const deadline = Date.now() + START_MS_MAX; Date.now() < deadline; await sleep(POLL_MS)) {
    if (child.exitCode !== null || child.signalCode !== null)
      throw new Fault('gateway', `The gateway did not start:\n${printed()}`);
    if (runningGateway(state)?.pid === child.pid && (await answeringGateway(state))) {
      const welcome = printed()
        .split('\n')
        .filter((line) => !line.startsWith('{"'));
      return [
        ...welcome,
        '',
        `It runs in the background until \`countersign stop\`. Its log is ${file}.`,
      ].join('\n');
    }
  }
  child.kill();
  throw new Fault('gateway', `The gateway did not become ready. Its log is ${file}.`);
}

/** Gives the process id of the gateway that was stopped, if one ran. */
export async function stopGateway(state: string): Promise<number | undefined> {
  const { pid } = runningGateway(state) ?? {};
  if (pid === undefined) return undefined;
  if (!(await answeringGateway(state)))
    throw new Fault(
      'gateway',
      `No gateway answers for ${state}. If process ${pid} is one that hangs, end it with kill.`,
    );
  process.kill(pid, 'SIGTERM');
  for (const deadline = Date.now() + STOP_MS_MAX; Date.now() < deadline; await sleep(POLL_MS))
    if (!isAlive(pid)) return pid;
  throw new Fault(
    'gateway',
    `Process ${pid} is still waiting for calls that it has sent. To end it now, run: kill ${pid}`,
  );
}

/** In a container with no init process, one that has ended stays listed for ever. */
function isAlive(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return isRunning(pid);
  }
}
