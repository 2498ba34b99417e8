import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROOT, startGateway } from '../support/gateway.js';
import { packRig } from '../support/pack-rig.js';

const SERVER = join(ROOT, 'node_modules/@cyanheads/git-mcp-server/dist/index.js');

let gateway;
const { call, approve, runs, asks } = packRig(() => gateway, 'git');

beforeAll(async () => {
  gateway = await startGateway((folder) => {
    const env = {
      MCP_TRANSPORT_TYPE: 'stdio',
      GIT_BASE_DIR: folder,
      GIT_SIGN_COMMITS: 'false',
      HOME: folder,
    };
    writeFileSync(join(folder, '.gitconfig'), '[user]\nname = dev-1\nemail = dev-1@example.com\n');
    return { servers: [{ name: 'git', command: process.execPath, args: [SERVER], env }] };
  });
});
afterAll(() => gateway?.stop());

/** A repository with one commit and an empty remote, as the server's working folder. */
async function repository(name) {
  const path = join(gateway.folder, name);
  const env = { PATH: process.env.PATH, HOME: gateway.folder };
  const run = (cwd, args) => execFileSync('git', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
  const git = (...args) => run(path, args);
  const edit = (text, file = 'a.txt') => writeFileSync(join(path, file), text);
  run(gateway.folder, ['init', '-b', 'main', name]);
  git('init', '--bare', `${path}.git`);
  git('remote', 'add', 'origin', `${path}.git`);
  edit(name);
  git('add', '.');
  git('commit', '-m', 'Start');
  await runs('git_set_working_dir', { path });
  return { path, git, edit };
}

test('an ordinary hour has no duplicate, and no prompt before the push', async () => {
  const { git, edit } = await repository('hour');
  await runs('git_checkout', { target: 'work', createBranch: true });
  for (const text of ['one', 'two']) {
    expect(await call('git_commit', { message: 'wip' })).toMatchObject({ status: 'failed' });
    edit(text);
    await runs('git_add', { paths: ['.'] });
    await runs('git_commit', { message: 'wip' });
    await runs('git_checkout', { target: 'main' });
    await runs('git_checkout', { target: 'work' });
  }
  for (const text of ['three', 'four']) {
    edit(text);
    await runs('git_stash');
  }
  expect(await runs('git_branch')).toMatchObject({ kind: 'read' });
  expect([git('log', '--format=%s'), git('stash', 'list', '--format=%gd')]).toEqual([
    'wip\nwip\nStart',
    'stash@{0}\nstash@{1}',
  ]);

  const push = await call('git_push', { remote: 'origin', branch: 'work' });
  expect(push.summary).toBe('Push work to origin');
  expect(git('ls-remote', 'origin')).toBe('');
  expect(await approve(push)).toMatchObject({ status: 'succeeded' });
  expect(git('ls-remote', 'origin', 'work')).toContain(git('rev-parse', 'work'));
});

test('a checkout or a reset over a dirty tree is refused, and the work stays', async () => {
  const { path, git, edit } = await repository('dirty');
  git('branch', 'other');
  edit('unsaved');
  for (const [tool, args] of [
    ['git_checkout', { target: 'other', force: true }],
    ['git_checkout', { target: 'HEAD', paths: ['a.txt'] }],
    ['git_checkout', { target: 'new', createBranch: true, force: true }],
    ['git_reset', { mode: 'hard', confirmed: true }],
  ]) {
    expect(await call(tool, args)).toMatchObject({
      status: 'denied',
      reason: expect.stringContaining('not committed'),
    });
  }
  await runs('git_checkout', { target: 'new', createBranch: true });
  await runs('git_reset', { paths: ['a.txt'] });
  expect(readFileSync(join(path, 'a.txt'), 'utf8')).toBe('unsaved');
});

test('a hard reset that was approved over a clean tree does not run over a dirty one', async () => {
  const { git, edit } = await repository('reset');
  const reset = await call('git_reset', { mode: 'hard', confirmed: true });
  edit('unsaved');
  expect(await approve(reset)).toMatchObject({ executed: 'no' });
  expect(git('status', '--short')).toBe('M a.txt');
});

test('an approved push is for one commit, one remote and one repository', async () => {
  const { git } = await repository('pinned');
  const changes = [
    () => git('commit', '--allow-empty', '-m', 'More'),
    () => git('remote', 'set-url', 'origin', join(gateway.folder, 'dirty.git')),
    () => runs('git_set_working_dir', { path: join(gateway.folder, 'reset') }),
  ];
  for (const change of changes) {
    const push = await call('git_push', { branch: 'main' });
    await change();
    expect(await approve(push)).toMatchObject({ status: 'stale' });
    expect(git('ls-remote', 'origin')).toBe('');
  }
});

test('a clean names what it deletes, and is stale if there is more', async () => {
  const { path, edit } = await repository('clean');
  edit('', 'junk.tmp');
  const clean = await call('git_clean', { force: true });
  expect(clean.summary).toBe('Delete junk.tmp');
  edit('', 'thesis.md');
  expect(await approve(clean)).toMatchObject({ status: 'stale' });
  expect(existsSync(join(path, 'thesis.md'))).toBe(true);
});

test('dropping a stash asks, and a retry does not drop the next', async () => {
  const { git, edit } = await repository('stash');
  for (const text of ['one', 'two']) {
    edit(text);
    git('stash');
  }
  const args = { mode: 'drop', stashRef: 'stash@{0}' };
  expect(await approve(await call('git_stash', args))).toMatchObject({ status: 'succeeded' });
  expect(await call('git_stash', args)).toMatchObject({ duplicate: true });
  expect(git('stash', 'list', '--format=%gd')).toBe('stash@{0}');
  await asks('git_branch', { mode: 'delete', branchName: 'main', force: true });
});

test('a push whose server dies before it answers is confirmed', async () => {
  const { path, git } = await repository('lost');
  // Once the push has landed, git's hook ends git's parent: the MCP server.
  const hook =
    '#!/bin/sh\n[ "$1" = committed ] && grep -q refs/remotes && kill -9 $(ps -o ppid= -p $PPID)\nexit 0\n';
  writeFileSync(join(path, '.git/hooks/reference-transaction'), hook, { mode: 0o755 });
  const push = await approve(await call('git_push', { path, branch: 'main' }), ['succeeded']);
  const { items } = (await gateway.approver().get(`/v1/actions/${push.id}/receipts`)).body;
  const statuses = items.map(({ payload }) => JSON.parse(atob(payload)).predicate.status);
  expect(statuses).toEqual(['ambiguous', 'succeeded']);
  expect(git('ls-remote', 'origin', 'main')).toContain(git('rev-parse', 'main'));
});

test('a reset of HEAD~1 runs again after a commit from the shell, and a plain retry does not', async () => {
  const { git } = await repository('again');
  const commit = (message) => git('commit', '--allow-empty', '-m', message);
  const reset = { mode: 'soft', target: 'HEAD~1' };
  commit('Kept');
  for (const message of ['First try', 'Second try']) {
    commit(message);
    await runs('git_reset', reset);
    expect((await call('git_reset', reset)).duplicate).toBe(true);
    expect(git('log', '-1', '--format=%s')).toBe('Kept');
  }
});

test('two windows keep their own working folders', async () => {
  const windows = { one: await repository('window-one'), two: await repository('window-two') };
  const inWindow = async (session, tool, args) =>
    (await gateway.agent().submit('git', tool, args, { session })).body;
  for (const [session, { path }] of Object.entries(windows))
    await inWindow(session, 'git_set_working_dir', { path });
  await inWindow('one', 'git_checkout', { target: 'from-one', createBranch: true });
  expect(Object.values(windows).map(({ git }) => git('branch', '--show-current'))).toEqual([
    'from-one',
    'main',
  ]);
});
