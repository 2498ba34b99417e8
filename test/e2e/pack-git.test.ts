import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROOT, startGateway } from '../support/gateway.js';
import { packRig } from '../support/pack-rig.js';
import { busyRepository, filesIn, sh, stateOf } from '../support/workspace.js';

const SERVER = join(ROOT, 'node_modules/@cyanheads/git-mcp-server/dist/index.js');
const FILES_SERVER = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
const FILE_BYTES = 100_000;

let gateway;
const { call, approve, runs, asks, undo } = packRig(() => gateway, 'git');
const files = packRig(() => gateway, 'files');

beforeAll(async () => {
  gateway = await startGateway((folder) => {
    const env = {
      MCP_TRANSPORT_TYPE: 'stdio',
      GIT_BASE_DIR: folder,
      GIT_SIGN_COMMITS: 'false',
      HOME: folder,
    };
    writeFileSync(join(folder, '.gitconfig'), '[user]\nname = dev-1\nemail = dev-1@example.com\n');
    return {
      servers: [
        { name: 'git', command: process.execPath, args: [SERVER], env },
        { name: 'files', command: process.execPath, args: [FILES_SERVER, '.'] },
      ],
      snapshots: { file_bytes: FILE_BYTES },
    };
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

test('unstaging, a soft reset and a change of branch run beside an untracked file', async () => {
  const { git, edit } = await repository('untracked');
  git('branch', 'other');
  git('commit', '--allow-empty', '-m', 'More');
  edit('staged');
  git('add', '.');
  edit('notes', 'notes.md');
  await runs('git_reset');
  expect(git('status', '--short')).toBe('M a.txt\n?? notes.md');
  await runs('git_reset', { mode: 'soft', target: 'HEAD~1' });
  await runs('git_checkout', { target: 'other' });
  expect([git('branch', '--show-current'), git('diff', '--name-only')]).toEqual(['other', 'a.txt']);
});

test('what would lose work that is not committed runs, and its undo gives all of it back', async () => {
  const path = busyRepository(join(gateway.folder, 'busy'));
  sh(path, 'git worktree add -qb side ../side; echo KEY=2 > ../side/.env');
  await runs('git_set_working_dir', { path });
  const state = () => [stateOf(path), filesIn(join(path, '../side'))];
  const before = state();
  for (const [tool, args] of [
    ['git_checkout', { target: 'spike', force: true }],
    ['git_checkout', { target: 'HEAD', paths: ['src/app.js'] }],
    ['git_reset', { mode: 'hard', confirmed: true }],
    ['git_clean', { force: true, directories: true, ignored: true }],
    ['git_stash', { mode: 'clear' }],
    ['git_branch', { mode: 'delete', branchName: 'spike', force: true }],
    ['git_worktree', { mode: 'remove', worktreePath: 'side' }],
  ]) {
    const request = await runs(tool, args);
    expect(state()).not.toEqual(before);
    expect(await undo(request)).toMatchObject({ status: 'succeeded' });
    expect(state()).toEqual(before);
  }
});

test('what no snapshot holds asks and is named, and the approval is for those files', async () => {
  const { path, git, edit } = await repository('large');
  edit('x'.repeat(FILE_BYTES + 1));
  const reset = await call('git_reset', { mode: 'hard', confirmed: true });
  expect(reset.reason).toMatch(/not committed in a.txt.*No snapshot holds a.txt: it is larger/);
  edit('', 'thesis.md');
  expect(await approve(reset)).toMatchObject({ status: 'stale' });
  expect(git('status', '--short')).toBe('M a.txt\n?? thesis.md');

  git('worktree', 'add', '-b', 'side', `${path}-side`);
  writeFileSync(join(path, '.git/info/exclude'), '*.db');
  writeFileSync(`${path}-side/only.db`, 'x'.repeat(FILE_BYTES + 1));
  expect((await asks('git_worktree', { mode: 'remove', worktreePath: '../large-side' })).reason).toContain(
    'only.db',
  );
  expect((await asks('git_clean', { path: `${path}-side`, force: true, ignored: true })).reason).toContain(
    'No snapshot holds only.db',
  );
});

test("a file that the agent's own stash put back as it was read can be edited, and one that the user put back cannot", async () => {
  const { path: root, git } = await repository('restashed');
  const path = join(root, 'a.txt');
  const edit = (newText) => files.call('edit_file', { path, edits: [{ oldText: 'restashed', newText }] });
  await files.runs('read_text_file', { path });
  await edit('one');
  await runs('git_stash', { mode: 'push' });
  expect([(await edit('two')).status, readFileSync(path, 'utf8')]).toEqual(['succeeded', 'two']);
  git('checkout', '.');
  expect(await edit('three')).toMatchObject({ status: 'stale' });
});

test('a push lists the commits that it sends, and those that it replaces', async () => {
  const { git } = await repository('listed');
  const commit = (message) => git('commit', '--allow-empty', '-m', message);
  expect((await asks('git_push')).reason).toMatch(/new to the remote.* Start\.$/);
  commit('Old');
  git('push', 'origin', 'main');
  git('reset', 'HEAD~');
  for (const message of ['One', 'Two']) commit(message);
  const push = await asks('git_push', { force: true });
  expect(push.reason).toMatch(/It sends \w+ Two; \w+ One\.$/);
  expect(push.context.commits_replaced).toEqual([expect.stringMatching(/ Old$/)]);
});

test('an approved push is for one commit, one remote and one repository', async () => {
  const { git } = await repository('pinned');
  const changes = [
    () => git('commit', '--allow-empty', '-m', 'More'),
    () => git('remote', 'set-url', 'origin', join(gateway.folder, 'untracked.git')),
    () => runs('git_set_working_dir', { path: join(gateway.folder, 'untracked') }),
  ];
  for (const change of changes) {
    const push = await call('git_push', { branch: 'main' });
    await change();
    expect(await approve(push)).toMatchObject({ status: 'stale' });
    expect(git('ls-remote', 'origin')).toBe('');
  }
});

test('a clean that cannot be undone names what it deletes, and is stale if there is more', async () => {
  const { path, edit } = await repository('clean');
  edit('x'.repeat(FILE_BYTES + 1), 'junk.tmp');
  const clean = await call('git_clean', { force: true });
  expect(clean.summary).toBe('Delete junk.tmp');
  edit('', 'thesis.md');
  expect(await approve(clean)).toMatchObject({ status: 'stale' });
  expect(existsSync(join(path, 'thesis.md'))).toBe(true);
});

test('a retry of dropping a stash does not drop the next', async () => {
  const { git, edit } = await repository('stash');
  for (const text of ['one', 'two']) {
    edit(text);
    git('stash');
  }
  const args = { mode: 'drop', stashRef: 'stash@{0}' };
  await runs('git_stash', args);
  expect(await call('git_stash', args)).toMatchObject({ duplicate: true });
  expect(git('stash', 'list', '--format=%gd')).toBe('stash@{0}');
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

test.each([
  ['git_add', { paths: ['countersign.yaml'] }],
  ['git_add', { paths: ['.countersign'], force: true }],
  ['git_commit', { message: 'wip', filesToStage: ['./countersign.yaml'] }],
  ['git_diff', { paths: ['countersign.yaml'], includeUntracked: true }],
  ['git_show', { object: 'HEAD', filePath: 'countersign.yaml' }],
])("%s cannot name the gateway's own files: %j", async (tool, args) => {
  expect(await call(tool, { path: gateway.folder, ...args })).toMatchObject({
    status: 'denied',
    reason: expect.stringContaining('is closed to agents'),
  });
});
