import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  accessSync,
  constants,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Logger } from 'pino';
import { Fault, messageOf } from '../../src/core/result.js';

const DOWNLOAD_MS_MAX = 120_000;
const CONDA_MS_MAX = 300_000;
const EXE = process.platform === 'win32' ? '.exe' : '';

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

const onPath = (name: string): string | undefined =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, name + EXE))
    .find(isProgram);

async function run(command: string, args: string[], timeout: number): Promise<void> {
  const [code] = (await once(spawn(command, args, { stdio: 'ignore', timeout }), 'exit')) as [number | null];
  if (code !== 0) throw new Error(code === null ? 'it took too long' : `it ended with status ${code}`);
}

/** Into a folder of its own first, so that the cache never holds half a program. */
async function downloadWithSdk(cache: string, target: string): Promise<void> {
  const folder = mkdtempSync(join(cache, 'download-'));
  try {
    const script = fileURLToPath(new URL('download-cli.js', import.meta.url));
    await run(process.execPath, [script, folder], DOWNLOAD_MS_MAX);
    for (const file of readdirSync(folder)) renameSync(join(folder, file), target);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function installWithConda(prefix: string): Promise<void> {
  const micromamba = onPath('micromamba');
  if (!micromamba) throw new Error('micromamba is not on PATH');
  await run(micromamba, ['create', '-y', '-p', prefix, '-c', 'conda-forge', 'temporalio-cli'], CONDA_MS_MAX);
}

/** Looks in TEMPORAL_CLI, PATH and the cache, then fills the cache unless COUNTERSIGN_NO_DOWNLOAD is set. */
export async function findTemporalCli(logger: Pick<Logger, 'info' | 'warn'>): Promise<string> {
  const named = process.env.TEMPORAL_CLI;
  if (named) {
    if (isProgram(named)) return resolve(named);
    throw new Fault(
      'temporal',
      `TEMPORAL_CLI names ${named}, which is not a program: point it at the Temporal CLI, or unset it.`,
    );
  }

  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'countersign');
  const downloaded = join(cache, `temporal${EXE}`);
  const conda = join(cache, 'conda');
  const installed = () =>
    onPath('temporal') ?? [downloaded, join(conda, 'bin', `temporal${EXE}`)].find(isProgram);
  const sources = {
    "Temporal's download site": () => downloadWithSdk(cache, downloaded),
    'conda-forge': () => installWithConda(conda),
  };

  for (const [source, fetchCli] of Object.entries(sources)) {
    if (installed() || process.env.COUNTERSIGN_NO_DOWNLOAD) break;
    logger.info(`Fetching the Temporal CLI from ${source} into ${cache}; this happens once.`);
    try {
      mkdirSync(cache, { recursive: true });
      await fetchCli();
    } catch (error) {
      logger.warn(`The Temporal CLI could not be fetched from ${source}: ${messageOf(error)}.`);
    }
  }

  const found = installed();
  if (found) return found;
  throw new Fault(
    'temporal',
    'The Temporal CLI was not found: install it (`brew install temporal`, or see https://docs.temporal.io/cli), ' +
      'name it in TEMPORAL_CLI, or set temporal.address to a running server.',
  );
}
