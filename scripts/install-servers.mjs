// Installs the real MCP servers that the packs are tested against. They are large, so `npm start` does without them.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const cwd = join(import.meta.dirname, '../test/servers');
const npm = (args, env = {}) =>
  execFileSync('npm', [...args, '--no-audit', '--no-fund'], {
    cwd,
    stdio: 'inherit',
    env: { ...process.env, ...env },
  });

const [lockfile, installed] = ['package-lock.json', 'node_modules/.installed-from'].map((file) =>
  join(cwd, file),
);

if (!existsSync(installed) || !readFileSync(installed).equals(readFileSync(lockfile))) {
  // Without its optional drivers, DBHub uses this project's pg and better-sqlite3.
  npm(['ci', '--omit=optional', '--ignore-scripts']);
  // Where sqlite3 has to be compiled, optimising it would take minutes.
  npm(['rebuild', 'sqlite3'], { CFLAGS: '-O0', CXXFLAGS: '-O0' });
  copyFileSync(lockfile, installed);
}
