import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import type { Logger } from 'pino';
import { Fault, messageOf } from '../../src/core/result.js';
import { databaseFile, killServer, writeRecord } from './ownership.js';
import { LOOPBACK } from './ports.js';
import { ATTRIBUTE_NAMES } from './search-attributes.js';
import { indexOnlyWhatIsSet } from './visibility-indexes.js';

const START_MS_MAX = 120_000;
const COMPLAINT_CHARS_MAX = 300;

const PRAGMAS = ['journal_mode=wal', 'synchronous=full', 'busy_timeout=5000'];

const DYNAMIC_CONFIG = {
  // Hands an activity to the worker in the reply to its workflow task, with no trip through a queue.
  'system.enableActivityEagerExecution': true,
  // The default of 20 polls a second adds up to 50 ms to each task that does go through a queue.
  'history.transferProcessorMaxPollRPS': 1000,
  // The CLI's default reads the attribute definitions from disk for each run. Ours exist before it serves.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  // One machine gains nothing from partitions, and pays for forwarding between them.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

export interface Launch {
  cli: string;
  state: string;
  namespace: string;
  port: number;
  uiPort: number;
  logger: Logger;
}

export interface ServerProcess {
  /** Rejects with a Fault if the process ends, or takes too long, before it serves. */
  ready: Promise<void>;
  /** Gives the line of its stderr that best explains the end, if there is one. */
  exited: Promise<string | undefined>;
  kill: () => void;
}

/** Temporal wraps an error in a page of its own wiring, and names the cause last. */
const endOf = (line: string): string =>
  line.length > COMPLAINT_CHARS_MAX ? `…${line.slice(-COMPLAINT_CHARS_MAX)}` : line;

const repeated = (flag: string, values: string[]) => values.flatMap((value) => [flag, value]);

const serverArguments = ({ state, namespace, port, uiPort }: Omit<Launch, 'cli' | 'logger'>): string[] => [
  ...['server', 'start-dev', '--db-filename', databaseFile(state)],
  ...['--ip', LOOPBACK, '--port', String(port), '--ui-port', String(uiPort)],
  ...['--namespace', namespace, '--log-level', 'error'],
  ...repeated('--sqlite-pragma', PRAGMAS),
  ...repeated(
    '--search-attribute',
    ATTRIBUTE_NAMES.map((name) => `${name}=Keyword`),
  ),
  ...repeated(
    '--dynamic-config-value',
    Object.entries(DYNAMIC_CONFIG).map(([key, value]) => `${key}=${value}`),
  ),
];

/**
 * Temporal creates its tables only when the file is absent, so a first start that was cut short would break
 * every later one. A marker covers that span. Returns what to do once the tables are there.
 */
function prepareDatabase(database: string, logger: Logger): () => void {
  const marker = `${database}.creating`;
  mkdirSync(dirname(database), { recursive: true, mode: 0o700 });
  if (existsSync(database) && !existsSync(marker)) return () => undefined;
  writeFileSync(marker, '');
  for (const suffix of ['', '-wal', '-shm']) rmSync(database + suffix, { force: true });
  return () => {
    try {
      indexOnlyWhatIsSet(database);
    } catch (error) {
      logger.warn({ cause: messageOf(error) }, "Temporal's indexes stay as they are, and take more room.");
    }
    rmSync(marker, { force: true });
  };
}

export function launchServer(launch: Launch): ServerProcess {
  const { cli, state, port, uiPort, logger } = launch;
  const markCreated = prepareDatabase(databaseFile(state), logger);
  const child = spawn(cli, serverArguments(launch), {
    // Its own process group: Ctrl-C reaches only the gateway, which needs Temporal while it drains.
    detached: process.platform !== 'win32',
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
  });
  const { pid } = child;
  let complaint: string | undefined;
  const kill = () => pid !== undefined && killServer(pid);
  try {
    if (pid !== undefined) writeRecord(state, { pid, port, uiPort });
  } catch (error) {
    // With no record, no later start could find this server to stop it.
    kill();
    throw error;
  }
  process.once('exit', kill);
  const exited = new Promise<void>((resolve) => child.once('close', () => resolve())).then(() => {
    process.off('exit', kill);
    return complaint && endOf(complaint);
  });

  child.once('error', (error) => (complaint = error.message));
  createInterface(child.stderr).on('line', (line) => {
    if (complaint === undefined || /^(Error|panic):/.test(line)) complaint = line;
    logger.debug({ line }, 'Temporal server');
  });

  // Its own banner is the proof: an open port could be another server that took it first.
  const ready = new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => {
      complaint = `not ready after ${START_MS_MAX / 1000} s`;
      kill();
    }, START_MS_MAX);
    createInterface(child.stdout).on('line', (line) => {
      if (!line.includes('Server:') || !line.includes(`:${port}`)) return;
      clearTimeout(timer);
      markCreated();
      resolve();
    });
    void exited.then((cause = 'it ended without a word') => {
      clearTimeout(timer);
      const remedy = `check that ${cli} is the Temporal CLI, or move ${dirname(databaseFile(state))} away if it is damaged`;
      reject(new Fault('temporal', `The Temporal server did not start (${cause}): ${remedy}.`));
    });
  });
  return { ready, exited, kill };
}
