import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { loadConfig } from '../../src/config/load.js';
import { prepareStateFolder } from '../../src/config/state-folder.js';
import { secretsInSightOfGit, withinReachOfGit } from '../../src/config/state-in-git.js';
import { runCli, tempFolder } from '../support/gateway.js';

let cwd: string;
const git = (...args: string[]) => execFileSync('git', args, { cwd, encoding: 'utf8' });
const untracked = () => git('ls-files', '--others', '--exclude-standard').trim().split('\n');

beforeEach(() => {
  cwd = tempFolder();
  git('init', '-q');
});
afterEach(() => rmSync(cwd, { recursive: true }));

test.each(['validate-config', 'keys rotate'])('%s hides the folder that it makes', async (command) => {
  writeFileSync(join(cwd, 'countersign.yaml'), 'state: var/gate\n');
  expect(await runCli(command.split(' '), { cwd })).toMatchObject({ code: 0 });
  expect(untracked()).toEqual(['countersign.yaml']);
});

test("an ignore file of the user's own is kept, and added to once", () => {
  const state = join(cwd, 'state');
  mkdirSync(state);
  writeFileSync(join(state, '.gitignore'), '*.log');
  prepareStateFolder(state);
  prepareStateFolder(state);
  expect(readFileSync(join(state, '.gitignore'), 'utf8')).toBe('*.log\n*\n');
});

test("with `state: .` the project's own files stay in sight", () => {
  for (const name of ['main.py', 'admin.token', 'ledger.db-wal', 'witness.json'])
    writeFileSync(join(cwd, name), '');
  prepareStateFolder(cwd);
  expect(untracked()).toEqual(['.gitignore', 'main.py']);
});

test('a ledger apart from the state folder is named if git can see it', async () => {
  const ledger = join(cwd, 'ctrl.db');
  writeFileSync(ledger, '');
  expect(await withinReachOfGit({ state: join(cwd, 'none'), ledger })).toContain('Git can see ctrl.db');
});

test('a config or env file with secrets is named for as long as git can see it', async () => {
  const config = join(cwd, 'countersign.yaml');
  const warning = (token: string) => {
    writeFileSync(config, `env_file: gate.env\napprovers: [{ name: dev-1, token: '${token}' }]\n`);
    return secretsInSightOfGit(loadConfig({ config, env: {} }));
  };
  expect(await warning('token-of-dev-1-0123456789')).toContain('secrets in countersign.yaml,');
  expect((await runCli(['doctor'], { cwd })).stdout).toContain('secrets in countersign.yaml,');
  writeFileSync(join(cwd, 'gate.env'), 'TOKEN=token-of-dev-1-0123456789\n');
  expect(await warning('${TOKEN}')).toContain('secrets in gate.env,');
  writeFileSync(join(cwd, '.gitignore'), 'gate.env\n');
  expect(await warning('${TOKEN}')).toBeUndefined();
  git('add', '-f', 'gate.env');
  expect(await warning('${TOKEN}')).toContain('secrets in gate.env,');
});
