import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { openSnapshots } from '../../src/workspace/snapshots/index.js';
import { ROOT, tempFolder } from '../support/processes.mjs';
import { busyRepository, filesIn, sh, stateOf } from '../support/workspace.js';

const SEED = Number(process.env.SNAPSHOT_SEED ?? 15);
const RUNS = Number(process.env.SNAPSHOT_RUNS ?? 6);
const parent = tempFolder();
afterAll(() => {
  sh(parent, 'chmod -R u+rwx .');
  rmSync(parent, { recursive: true });
});

/** As bash reads them. One is not UTF-8, and two differ only in their Unicode form. */
const NAMES =
  String.raw`README.md notes.md .env src src/app.js src/lib.js dist dist/out.js link empty run.sh sub/file
  ./-rf a\ b $'line\nbreak' $'\xff\xfe' $'\xc3\xa9' $'e\xcc\x81' \* \"\\ __proto__ Notes.md deep/er/est`.split(
    /(?<!\\)\s+/,
  );

const FILE_OPERATIONS = [
  'echo $N >> A',
  'mkdir -p "$(dirname A)"; printf "$N\\r\\n\\0\\xff" > A',
  ': > A',
  'rm -rf A',
  'rm -rf A; mkdir -p A; echo $N > A/inner',
  'rm -rf A; echo $N > A',
  'rm -rf A; ln -s B A',
  'rm -rf A; ln -s "$OUTSIDE" A; exit',
  'mv -T A B',
  'cp -a A B',
  'ln A B',
  'chmod 750 A',
  'test -f A && chmod 400 A',
  'test -d A && chmod 555 A',
  'rm -rf ./*',
];
const GIT_OPERATIONS = [
  'git add -A',
  'git add -N .',
  'git add -A; git commit -m $N',
  'git commit --amend -m $N',
  'git reset --hard',
  'git reset --hard HEAD~',
  'git reset',
  'git clean -ffdx',
  'git rm -rf --cached .',
  'git stash -u',
  'git stash pop',
  'git stash drop stash@{1}',
  'git stash clear',
  'git switch -c topic/$N',
  'git checkout -f spike',
  'git checkout --detach',
  'git branch -D spike; git branch spike/$N',
  'git tag -d v1',
  'git merge --no-commit --no-ff spike',
  'git status; git pack-refs --all',
  'git branch -D spike; git stash clear; git reflog expire --expire=now --all; git gc --prune=now',
  'git remote remove origin',
  'git worktree add -b w$N inner$N',
  'git submodule deinit -f --all',
  'cd sub; echo $N > file; git commit -am $N',
  'rm -rf .git',
  'rm -rf .git; git init',
];

const WORKSPACES: Record<string, (folder: string) => string> = {
  'a repository': busyRepository,
  'a repository with a submodule': (folder) => {
    const root = busyRepository(folder);
    sh(folder, 'git init -q --template= lib; cd lib; echo 1 > file; git add .; git commit -qm one');
    sh(
      root,
      'git -c protocol.file.allow=always submodule -q add "$PWD/../lib" sub; cd sub; echo 2 > file; git commit -qam two',
    );
    return root;
  },
  'a linked worktree': (folder) => {
    sh(
      busyRepository(folder),
      'git worktree add -qb side ../linked; cd ../linked; echo 1 >> README.md; git add .; echo 2 > .env',
    );
    return join(folder, 'linked');
  },
  'a folder that is no repository': (folder) => {
    const root = busyRepository(folder);
    rmSync(join(root, '.git'), { recursive: true });
    return root;
  },
};

const name = fc.constantFrom(...NAMES);
const operation = fc
  .tuple(fc.oneof(fc.constantFrom(...FILE_OPERATIONS), fc.constantFrom(...GIT_OPERATIONS)), name, name)
  .map(([text, a, b]) => text.replace(/(?<![-\w])[AB]\b/g, (which) => (which === 'A' ? a : b)));
const commands = fc.array(fc.array(operation, { minLength: 1, maxLength: 4 }), {
  minLength: 1,
  maxLength: 3,
});

function value<T>(result: { ok: true; value: T } | { ok: false; message: string }): T {
  if (!result.ok) throw new Error(result.message);
  return result.value;
}

let count = 0;
test.each(Object.keys(WORKSPACES))(
  `in %s, undo gives back the bytes, modes, links, index and refs, and can be undone (seed ${SEED})`,
  async (kind) => {
    const property = fc.asyncProperty(commands, fc.boolean(), async (steps, isWholeSession) => {
      const folder = join(parent, String(++count));
      mkdirSync(join(folder, 'outside'), { recursive: true });
      const root = WORKSPACES[kind](folder);
      sh(root, `for name in ${NAMES.slice(12, -1).join(' ')}; do echo "$name" > "$name"; done`);
      const snapshots = openSnapshots(undefined, { folder: join(folder, 'store') });
      const env = { OUTSIDE: join(folder, 'outside'), GIT_CEILING_DIRECTORIES: folder };
      // An operation may leave a repository that git cannot read, and that too has to come back.
      const state = () => {
        try {
          return stateOf(root, [join(root, 'sub'), join(folder, 'work')]);
        } catch {
          return { files: filesIn(root), git: ['broken'] };
        }
      };

      // Files that were written a moment ago are always read again, so a pause is what tries the quick way.
      const settle = () => sleep(steps.length % 2 === 1 ? 60 : 0);
      await settle();
      const states = [state()];
      expect(states[0].git).not.toContain('broken');
      for (const [at, operations] of steps.entries()) {
        value(
          await snapshots.begin({
            request: `r${at}`,
            session: 's',
            before: value(await snapshots.take(root)).id,
          }),
        );
        sh(root, operations.map((each, n) => `(N=${at}${n}; ${each}) || true`).join('\n'), env);
        await settle();
        value(await snapshots.finish(`r${at}`));
        states.push(state());
      }
      const outside = filesIn(env.OUTSIDE);

      const targets = isWholeSession ? [0] : [...steps.keys()].reverse();
      for (const at of targets) {
        const target = isWholeSession ? { session: 's' } : { request: `r${at}` };
        const planned = value(await snapshots.planUndo(target));
        const done = value(await snapshots.undo(target, `undo${at}`));
        expect(done).toMatchObject({ left: [], warnings: [], changes: planned.changes });
        expect(state()).toEqual(states[at]);
      }
      for (const at of targets.reverse()) value(await snapshots.undo({ request: `undo${at}` }, `redo${at}`));
      expect(state()).toEqual(states.at(-1));
      expect(filesIn(env.OUTSIDE)).toEqual(outside);
      sh(parent, `chmod -R u+rwx ${count}; rm -r ${count}`);
    });
    await fc.assert(property, {
      seed: SEED + kind.length,
      numRuns: RUNS + 1,
      examples: [[[['rm -rf .git; git init', 'git add -A']], false]],
      endOnFailure: true,
    });
  },
  RUNS * 15_000,
);

test('a kill in mid-snapshot or mid-undo harms neither the workspace nor the next try', async () => {
  const [root, folder] = [busyRepository(join(parent, 'killed')), join(parent, 'killed', 'store')];
  mkdirSync(join(root, 'many'));
  for (let n = 0; n < 3000; n++) writeFileSync(join(root, 'many', String(n)), `file ${n}`);
  const [before, everything] = [stateOf(root), filesIn(root, { withGit: true })];
  const killDuring = async (call: string, watched: string) => {
    const script = `import { openSnapshots } from ${JSON.stringify(join(ROOT, 'dist/src/workspace/snapshots/index.js'))};
      await openSnapshots(undefined, { folder: ${JSON.stringify(folder)} }).${call}`;
    const child = spawn(process.execPath, ['--input-type=module', '-e', script]);
    const exited = once(child, 'exit');
    while (child.exitCode === null && !(existsSync(watched) && readdirSync(watched).length > 20))
      await new Promise(setImmediate);
    child.kill('SIGKILL');
    expect(await exited).toEqual([null, 'SIGKILL']);
  };

  await killDuring(`take(${JSON.stringify(root)})`, join(folder, 'objects'));
  expect(readdirSync(join(folder, 'snapshots'))).toEqual([]);
  expect(filesIn(root, { withGit: true })).toEqual(everything);

  const snapshots = openSnapshots(undefined, { folder });
  value(await snapshots.begin({ request: 'r', before: value(await snapshots.take(root)).id }));
  sh(root, 'rm -rf .git many src');
  value(await snapshots.finish('r'));
  await killDuring(`undo({ request: 'r' }, 'first')`, join(root, 'many'));
  expect(value(await snapshots.undo({ request: 'r' }, 'second')).left).toEqual([]);
  expect(stateOf(root)).toEqual(before);
});
