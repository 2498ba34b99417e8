import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { DEFAULT_LIMITS, holds, openSnapshots, workspaceOf } from '../../src/workspace/snapshots/index.js';
import { tempFolder } from '../support/processes.mjs';
import { busyRepository, filesIn, sh, stateOf } from '../support/workspace.js';

const parent = tempFolder();
afterAll(() => rmSync(parent, { recursive: true }));

function value(result) {
  if (!result.ok) throw new Error(result.message);
  return result.value;
}

let count = 0;
function workspace(limits = {}, prepare = '') {
  const root = busyRepository(join(parent, String(++count)));
  const user = (script: string) => sh(root, script);
  user(prepare);
  const folder = join(root, '../store');
  const snapshots = openSnapshots({ ...DEFAULT_LIMITS, ...limits }, { folder });
  let requests = 0;
  async function start(options = {}) {
    const request = `r${++requests}`;
    value(
      await snapshots.begin({
        request,
        session: 's',
        before: value(await snapshots.take(root)).id,
        ...options,
      }),
    );
    return request;
  }
  async function agent(script: string, options = {}) {
    const request = await start(options);
    user(script);
    value(await snapshots.finish(request));
    return request;
  }
  const undo = async (target) =>
    value(await snapshots.undo(typeof target === 'string' ? { request: target } : target, `r${++requests}`));
  return {
    root,
    folder,
    snapshots,
    user,
    start,
    agent,
    undo,
    text: (name) => readFileSync(join(root, name), 'utf8'),
  };
}
const leftBy = ({ left }) => left.map(({ path }) => path);

test('a snapshot runs none of the repository’s programs, converts nothing, changes nothing, and is private', async () => {
  const { root, folder, agent, undo, snapshots, text } = workspace(
    {},
    `printf '#!/bin/sh\\ntouch %s/../ran\\n' "$PWD" > ../spy; chmod +x ../spy; mkdir .git/hooks
    for hook in post-index-change reference-transaction post-checkout; do cp ../spy .git/hooks/$hook; done
    for key in core.fsmonitor filter.spy.clean filter.spy.smudge; do git config $key "$PWD/../spy"; done
    echo '* text=auto eol=lf filter=spy' > .gitattributes; printf 'a\\r\\nb\\n' > mixed.txt`,
  );
  const before = filesIn(root, { withGit: true });
  await snapshots.take(root);
  expect(filesIn(root, { withGit: true })).toEqual(before);
  await undo(await agent('rm mixed.txt .git/index'));
  expect([text('mixed.txt'), existsSync(join(root, '../ran')), statSync(folder).mode & 0o777]).toEqual([
    'a\r\nb\n',
    false,
    0o700,
  ]);
});

test('a change that keeps the size and the time of a file is seen', async () => {
  const { agent, snapshots } = workspace({}, 'sleep 0.1');
  const request = await agent(
    'cp -p dist/out.js ../old; echo BUILT > dist/out.js; touch -r ../old dist/out.js',
  );
  expect(snapshots.changesOf(request)).toMatchObject({ changed: ['dist/out.js'] });
});

test('what was staged, stashed, committed or packed since stays', async () => {
  const { agent, user, undo } = workspace();
  const request = await agent('git reset -q; git stash drop -q; git branch -qD spike; git branch made');
  user(
    'git add notes.md; echo three >> README.md; git stash push -q -m newer README.md; git branch mine; git gc -q --prune=now',
  );
  expect(leftBy(await undo(request))).toEqual([]);
  expect(
    user("git diff --cached --name-only; git branch --format='%(refname:short)'; git show spike:idea.md"),
  ).toBe('notes.md\nsrc/lib.js\nmain\nmine\nspike\nidea\n');
  expect(
    user('for n in 0 1 2; do git show stash@{$n}:README.md | tail -1; done; git fsck --no-dangling'),
  ).toBe('three\ntwo\none\n');
});

test.each([
  [
    'the agent, below a commit of the user’s',
    'git add notes.md; git commit -qm agent',
    'git commit -qm mine src/app.js',
  ],
  ['the user', 'git add notes.md', 'git commit -qm mine'],
])('a file that was committed by %s is not staged for deletion', async (_, command, since) => {
  const { agent, user, undo } = workspace();
  const request = await agent(`${command}; echo x > other; git add other`);
  user(`git reset -q other; ${since}; git add other`);
  expect(leftBy(await undo(request))).toContain('.git/index: notes.md');
  expect(user('git status --short notes.md other')).toBe('');
});

test('staged work comes back after a commit of other files', async () => {
  const { agent, user, undo } = workspace();
  const request = await agent('git reset -q --hard');
  user('git add notes.md; git commit -qm mine');
  expect(leftBy(await undo(request))).toEqual([]);
  expect(user('git diff --cached --name-only')).toBe('src/lib.js\n');
});

test('a file that has changed again comes back once the newer one is out of the way', async () => {
  const { agent, user, undo, text } = workspace();
  const request = await agent('rm notes.md; git checkout -q src/app.js');
  user('echo mine | tee notes.md src/app.js');
  expect(leftBy(await undo(request))).toEqual(['notes.md', 'src/app.js']);
  user('mv notes.md src/app.js ..; git checkout -q src/app.js');
  expect(leftBy(await undo(request))).toEqual([]);
  expect([text('notes.md'), text('src/app.js')]).toEqual(['notes\n', 'app\nunstaged\n']);
});

test.each([
  [
    'a branch with a newer commit',
    'git commit -qm agent',
    'git commit -qam mine',
    ['.git/refs/heads/main'],
    'git log -1 --format=%s',
    'mine',
  ],
  [
    'a file that was staged again',
    'git add src',
    'echo mine > src/app.js; git add src',
    ['.git/index: src/app.js'],
    'git show :src/app.js',
    'mine',
  ],
  [
    'a branch that was checked out',
    'git branch made',
    'git switch -q made',
    ['.git/refs/heads/made'],
    'git log -1 --format=%s',
    'first',
  ],
  [
    'a stash whose file cannot go back',
    'git stash -q',
    'echo mine > src/app.js',
    ['src/app.js', '.git/refs/stash'],
    'git show stash:src/app.js | tail -1',
    'unstaged',
  ],
  [
    'a moved file whose place is taken',
    'mv notes.md old.md',
    'echo mine > notes.md',
    ['notes.md', 'old.md'],
    'cat old.md',
    'notes',
  ],
  [
    'a new repository with a commit of the user’s',
    'git init -q inner',
    'git -C inner commit -q --allow-empty -m mine',
    ['inner/.git'],
    'git -C inner log --format=%s',
    'mine',
  ],
  [
    'a new folder with a file of the user’s',
    'mkdir new; touch new/a',
    'touch new/mine',
    [],
    'ls new',
    'mine',
  ],
  [
    'a folder that became a link to the outside',
    'rm src/app.js',
    'mkdir ../out; rm -r src; ln -s ../out src',
    ['src'],
    'ls ../out; echo empty',
    'empty',
  ],
  [
    'a repository that git has locked',
    'git branch -qD spike',
    'touch .git/index.lock',
    ['.git'],
    'git branch --list spike; echo none',
    'none',
  ],
])('undo leaves %s', async (_, command, since, left, look, seen) => {
  const { agent, user, undo } = workspace();
  const request = await agent(command);
  user(since);
  expect(leftBy(await undo(request)).sort()).toEqual(left.sort());
  expect(user(look).trim()).toBe(seen);
});

test('nothing is written through a link that has taken the place of a folder above the workspace', async () => {
  const { root, agent, user, snapshots } = workspace(
    {},
    'mkdir -p ../above/inner ../out/inner; echo 1 > ../above/inner/file',
  );
  const before = value(await snapshots.take(join(root, '../above/inner'))).id;
  await agent('rm ../above/inner/file', { before });
  user('rm -r ../above; ln -s out ../above');
  expect(leftBy(value(await snapshots.undo({ request: 'r1' }, 'undo')))).toContain('file');
  expect(user('ls ../out/inner')).toBe('');
});

test('an interrupted, an overlapping and a background command each bring a warning', async () => {
  const { root, start, agent, user, undo, snapshots, text } = workspace();
  const before = stateOf(root);
  const warnings = async (request) => value(await snapshots.planUndo({ request })).warnings.join();
  const interrupted = await start();
  user('rm notes.md');
  const next = await agent('echo next > next.txt');
  await snapshots.finish(interrupted, { unreported: true });
  expect(await warnings(interrupted)).toContain('never reported its end');
  expect((await undo(interrupted)).changes).toMatchObject({ added: ['notes.md'], removed: [] });
  expect(await warnings(next)).toContain('r1 may still have been running');

  const slow = await start();
  user('echo slow > README.md');
  const quick = await agent('echo quick > README.md');
  await snapshots.finish(slow);
  expect([await warnings(slow), await warnings(quick)]).toEqual(
    [quick, slow].map((id) => expect.stringContaining(`${id} ran at the same time`)),
  );

  const background = await agent('true', { background: true });
  user('rm run.sh');
  expect(await warnings(background)).toContain('in the background');
  expect(text('next.txt')).toBe('next\n');
  expect([leftBy(await undo({ session: 's' })), stateOf(root)]).toEqual([[], before]);
  expect(leftBy(await undo({ session: 's' }))).toEqual([]);
});

test('what is too large is named, never removed, and set aside where it stands in for a file that is held', async () => {
  const { root, agent, undo, snapshots, text } = workspace(
    { file_bytes: 1000 },
    'head -c 1001 /dev/zero > big.bin; head -c 1000 /dev/zero > fits.bin; mkdir node_modules; cd node_modules; touch $(seq 2001)',
  );
  const snapshot = value(await snapshots.take(root));
  const held = ['fits.bin', '.env', 'dist', 'src/new.js', 'big.bin', 'node_modules/1', '.', '../other'];
  expect(held.filter((path) => holds(snapshot, join(root, path)))).toEqual(held.slice(0, 4));
  const done = await undo(await agent('mv big.bin moved.bin; cp moved.bin notes.md; rm -r node_modules'));
  expect(leftBy(done)).toEqual(['big.bin', 'moved.bin', 'node_modules']);
  expect([text('notes.md'), text('notes.md.before-undo').length, text('moved.bin').length]).toEqual([
    'notes\n',
    1001,
    1001,
  ]);
});

test('an ignored folder that has grown large gets back the files that it lost', async () => {
  const { agent, undo, text } = workspace();
  const done = await undo(await agent('rm dist/out.js; cd dist; touch $(seq 2001)'));
  expect([leftBy(done), text('dist/out.js')]).toEqual([['dist'], 'built\n']);
});

test('of a large history, what no remote has is kept', async () => {
  const { root, agent, user, undo } = workspace(
    { total_bytes: 4_000_000 },
    'git switch -qc data; head -c 600000 /dev/urandom > data; git add data; git commit -qm data data; git push -q origin data; git switch -q main',
  );
  const before = stateOf(root);
  await undo(
    await agent(
      'git stash clear; git branch -qD spike; git reflog expire --expire=now --all; git gc -q --prune=now',
    ),
  );
  expect(stateOf(root)).toEqual(before);
  expect((await undo(await agent('rm -rf .git'))).left).toEqual([
    { path: '.git/objects', why: expect.stringContaining('git fetch --refetch') },
  ]);
  user('git fetch -q --refetch');
  expect(stateOf(root)).toEqual(before);
});

test("the gateway's state is neither copied nor taken back", async () => {
  const { root, agent, undo, text } = workspace(
    {},
    'mkdir .countersign keys; echo 1 | tee .countersign/ledger.db ledger.db',
  );
  await undo(await agent('echo 2 | tee .countersign/ledger.db ledger.db notes.md'));
  expect(['.countersign/ledger.db', 'ledger.db', 'notes.md'].map(text)).toEqual(['2\n', '2\n', 'notes\n']);
  expect(value(workspaceOf(join(root, 'src/none')))).toBe(root);
});

test('the home folder, the top and a folder past the limits are no workspace', async () => {
  for (const path of [homedir(), '/']) expect(workspaceOf(path).ok).toBe(false);
  const { root, folder, snapshots } = workspace({ total_bytes: 100_000 }, 'head -c 50001 /dev/zero > big');
  expect(await snapshots.take(root)).toMatchObject({
    ok: false,
    message: expect.stringContaining('snapshots.total_bytes'),
  });
  expect(readdirSync(join(folder, 'objects'))).toEqual([]);
});

test('a damaged snapshot changes nothing', async () => {
  const { root, folder, agent, snapshots } = workspace();
  const request = await agent('mv notes.md moved.md; echo more >> moved.md');
  sh(folder, 'echo wrong > "$(grep -rlx notes objects | xargs ls -Sr | head -1)"');
  const before = stateOf(root);
  expect(await snapshots.undo({ request }, 'undo')).toMatchObject({
    ok: false,
    message: expect.stringContaining('damaged'),
  });
  expect(stateOf(root)).toEqual(before);
});

test('pruning drops the oldest until the rest fit, even beside a snapshot, and spares what is not its own', async () => {
  const { root, folder, agent, snapshots, undo } = workspace({ total_bytes: 1_500_000 });
  mkdirSync(join(folder, 'tmp'), { recursive: true });
  writeFileSync(join(folder, 'tmp/mine.txt'), '');
  const fill = 'head -c 300000 /dev/urandom > data';
  const first = await agent(fill);
  for (let n = 0; n < 5; n++) await Promise.all([agent(fill), snapshots.prune()]);
  const before = stateOf(root);
  const last = await agent('rm -r data src');
  await snapshots.prune();
  expect(
    Number(sh(folder, "find objects -type f -printf '%s\\n' | awk '{n += $1} END {print n}'")),
  ).toBeLessThan(1_500_000);
  expect([
    (await snapshots.planUndo({ request: first })).ok,
    existsSync(join(folder, 'tmp/mine.txt')),
  ]).toEqual([false, true]);
  await undo(last);
  expect(stateOf(root)).toEqual(before);
});
