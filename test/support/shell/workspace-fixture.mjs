import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';

const SAMPLES = new URL('../../../../shared/data/shell-commands.jsonl', import.meta.url);

/** `{kind, command}` for our own set, and for the shared samples where this machine has them. */
export const ownCommands = Object.entries(
  parse(readFileSync(new URL('commands.yaml', import.meta.url), 'utf8')),
).flatMap(([kind, commands]) => commands.map((command) => ({ kind, command })));
export const sampleCommands = existsSync(SAMPLES)
  ? readFileSync(SAMPLES, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  : [];

const SCRIPTS = {
  build: 'tsc -p .',
  test: 'jest',
  dev: 'vite',
  clean: 'rm -rf dist src notes.md',
  'ship-it': 'node tools/run.js',
  presync: 'npm run build',
  sync: 'aws s3 sync dist s3://site',
};

/**
 * In `folder`: a throw-away home, a sibling folder `other`, and a repository `app` with staged, unstaged, untracked and
 * ignored files, a stash, an unpushed branch and a remote on the same disk.
 */
export function makeWorkspace(folder) {
  const [home, repo] = [join(folder, 'home'), join(folder, 'app')];
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: process.env.TMPDIR ?? '/tmp',
    GIT_CONFIG_NOSYSTEM: '1',
  };
  function write(files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(repo, name)), { recursive: true });
      writeFileSync(join(repo, name), text, { mode: name.endsWith('.sh') ? 0o755 : 0o644 });
    }
  }
  const git = (...args) => execFileSync('git', args, { cwd: repo, env, encoding: 'utf8', stdio: 'pipe' });
  write({
    '../home/.gitconfig': '[user]\nname = Test\nemail = test@example.com\n[alias]\nup = push origin HEAD\n',
    '../home/Documents/letter.txt': 'Dear reader\n',
    '../other/data.csv': 'a,1\n',
    '.gitignore': '.env\nnode_modules\ndist\n',
    '.env.example': 'KEY=\n',
    'README.md': '# App\n',
    'package.json': JSON.stringify({ name: 'app', scripts: SCRIPTS }),
    Makefile:
      'HOST = web\ntest:\n\tnode --test\nclean:\n\trm -rf dist notes.md\nprod: test\n\t@ssh $(HOST) restart\n',
    'scripts/tidy.sh': '#!/bin/sh\nrm -f notes.md src/*.js\n',
    'scripts/go-live.sh': '#!/bin/bash\nset -e\ncd "$(dirname "$0")/.."\nkubectl apply -f k8s\n',
    'scripts/wipe-neighbour.sh': '#!/bin/sh\ncd "$(dirname "$0")"\nrm -rf ../../other\n',
    'src/app.js': 'const port = 3000;\n',
    'src/util.js': 'export {};\n',
  });
  symlinkSync('../other', join(repo, 'linked'));
  git('init', '-qb', 'main');
  git('add', '.');
  git('commit', '-qm', 'Start');
  git('clone', '-q', '--bare', '.', '../origin.git');
  git('remote', 'add', 'origin', join(folder, 'origin.git'));
  git('fetch', '-q');
  git('switch', '-qc', 'spike');
  write({ 'src/spike.js': 'spike\n' });
  git('add', '.');
  git('commit', '-qm', 'Try something');
  git('switch', '-q', 'main');
  write({ 'README.md': '# Stashed\n' });
  git('stash', '-q');
  write({ 'src/util.js': 'export const staged = 1;\n' });
  git('add', '.');
  write({
    'src/app.js': 'const port = 3000; // unstaged\n',
    'notes.md': 'Untracked notes\n',
    '.env': 'KEY=secret\n',
    'dist/out.js': 'built\n',
    'node_modules/dep/index.js': 'dep\n',
  });

  function filesIn(path) {
    const found = lstatSync(path);
    if (found.isSymbolicLink()) return `-> ${readlinkSync(path)}`;
    if (found.isFile()) return `${found.mode} ${createHash('sha1').update(readFileSync(path)).digest('hex')}`;
    const names = readdirSync(path).filter((name) => name !== '.git');
    return { '.': found.mode, ...Object.fromEntries(names.map((name) => [name, filesIn(join(path, name))])) };
  }
  /** The bytes, modes, index, refs and stash, and whether git can still read every object that they name. */
  const state = () => ({
    files: [repo, join(folder, 'other')].map(filesIn),
    git: existsSync(join(repo, '.git/HEAD')) && [
      git('ls-files', '--stage'),
      git('symbolic-ref', 'HEAD'),
      git('for-each-ref'),
      git('stash', 'list', '-p'),
      git('log', '--all', '-p'),
      git('diff', '--cached'),
    ],
  });
  return { home, repo, env, git, write, state };
}
