// Brings a checkout to the point where it runs, doing only what is missing. It must work before anything is
// installed, so it imports nothing but Node. `--package` builds what is published, and skips the native addon.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));

const STAMP = 'dist/.built-from';
const SQLITE_ADDON = 'node_modules/better-sqlite3/build/Release/better_sqlite3.node';
const forPackage = process.argv.includes('--package');

const read = (file) => (existsSync(file) ? readFileSync(file, 'utf8') : undefined);

// Everything goes to stderr, because `npm pack` prints its result on stdout.
function run(what, command, args) {
  console.error(`${what}…`);
  const shell = command === 'npm' && process.platform === 'win32';
  const { status } = spawnSync(command, args, {
    stdio: ['ignore', 2, 2],
    shell,
    env: { JOBS: 'max', ...process.env },
  });
  if (status === 0) return;
  console.error(`${what} failed: see the output above.`);
  process.exit(1);
}

// Under `npm install -g` or `npm pack --dry-run`, npm would hand those settings down.
const npm = (what, ...args) => run(what, 'npm', [...args, '--global=false', '--dry-run=false', '--prefix=.']);

function dependenciesAreInstalled() {
  const { dependencies, devDependencies } = JSON.parse(read('package.json'));
  return Object.entries({ ...dependencies, ...devDependencies }).every(
    ([name, version]) => JSON.parse(read(`node_modules/${name}/package.json`) ?? '{}').version === version,
  );
}

function fingerprintOfSources() {
  const hash = createHash('sha256').update(read('package.json'));
  for (const folder of ['src', 'workflows', 'activities', 'workers', 'scripts', 'config/packs']) {
    const files = readdirSync(folder, { recursive: true }).map((file) => join(folder, file));
    for (const file of files.filter((each) => statSync(each).isFile()).sort()) {
      hash.update(file).update(readFileSync(file));
    }
  }
  return hash.digest('hex');
}

if (!dependenciesAreInstalled()) {
  npm('Installing dependencies', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}
if (!forPackage && !existsSync(SQLITE_ADDON)) {
  npm('Setting up SQLite (a few minutes, if it has to be compiled)', 'rebuild', 'better-sqlite3');
}

const fingerprint = fingerprintOfSources();
if (forPackage || read(STAMP) !== fingerprint) {
  rmSync('dist', { recursive: true, force: true });
  run('Building', process.execPath, ['scripts/build.mjs']);
  writeFileSync(STAMP, fingerprint);
}
if (forPackage)
  run('Writing type declarations', process.execPath, [
    'node_modules/typescript/bin/tsc',
    '-p',
    'scripts/tsconfig.declarations.json',
  ]);
