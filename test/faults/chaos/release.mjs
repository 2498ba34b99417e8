// The released version that a chaos run upgrades from, built from git history with the present node_modules.
import { execFile, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../../support/processes.mjs';

export const RELEASE = '199fccb';

const run = (program, args, cwd) => promisify(execFile)(program, args, { cwd });

export const hasRelease = () =>
  spawnSync('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: ROOT }).status === 0;

/** Gives the path of its program. */
export async function buildRelease() {
  const modules = realpathSync(join(ROOT, 'node_modules'));
  const builtWith = createHash('sha256')
    .update(modules)
    .update(readFileSync(join(ROOT, 'package-lock.json')));
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'countersign', 'releases');
  const folder = join(cache, `${RELEASE}-${builtWith.digest('hex').slice(0, 12)}`);
  const cli = join(folder, 'dist/src/cli/main.js');
  if (existsSync(cli)) return cli;

  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(join(cache, 'draft-'));
  try {
    await run('git', ['archive', '--output', join(draft, 'source.tar'), RELEASE], ROOT);
    await run('tar', ['-xf', 'source.tar'], draft);
    rmSync(join(draft, 'source.tar'));
    symlinkSync(modules, join(draft, 'node_modules'));
    await run(process.execPath, ['scripts/build.mjs'], draft);
    renameSync(draft, folder);
  } catch (error) {
    // Another run may have built it meanwhile.
    if (!existsSync(cli)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return cli;
}
