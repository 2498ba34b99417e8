import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

export const GIT_ENV = {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

export const sh = (cwd: string, script: string, env = {}): string =>
  execFileSync('bash', ['-ec', script], {
    cwd,
    env: { ...process.env, ...GIT_ENV, ...env },
    encoding: 'latin1',
    stdio: ['ignore', 'pipe', 'pipe'],
  });

/** `parent/work`: staged, unstaged, untracked and ignored files, two stashes, an unpushed branch and a tag. */
export function busyRepository(parent: string): string {
  const root = join(parent, 'work');
  mkdirSync(root, { recursive: true });
  sh(
    root,
    `git init -q -b main --template= . && git init -q --bare --template= ../origin.git && git remote add origin ../origin.git
    mkdir src empty; printf '.env\\ndist/\\nnode_modules/\\n' > .gitignore
    echo readme > README.md; echo app > src/app.js; echo lib > src/lib.js; echo 'echo hi' > run.sh; chmod 755 run.sh
    git add . && git commit -qm first && git push -qu origin main && git tag -a v1 -m v1
    git switch -qc spike && echo idea > idea.md && git add . && git commit -qm idea && git switch -q main
    echo one >> README.md && git stash -q && echo two >> README.md && git stash -q
    echo staged >> src/lib.js && git add src/lib.js && echo unstaged >> src/lib.js && echo unstaged >> src/app.js
    echo notes > notes.md; echo KEY=1 > .env; chmod 600 .env; mkdir dist; echo built > dist/out.js; ln -s README.md link`,
  );
  return root;
}

/** Bytes, modes and links below a folder, read with none of the product's code. Git's folders only if asked for. */
export function filesIn(root: string, { withGit = false } = {}): Record<string, string> {
  const files: Record<string, string> = {};
  const visit = (path: Buffer, name: string) => {
    const stat = lstatSync(path);
    const mode = (stat.mode & 0o7777).toString(8);
    if (stat.isSymbolicLink()) files[name] = `-> ${readlinkSync(path, 'latin1')}`;
    else if (stat.isFile())
      files[name] = `${mode} ${createHash('md5').update(readFileSync(path)).digest('hex')}`;
    else if (stat.isDirectory() && (withGit || !name.endsWith('/.git'))) {
      files[name] = `${mode} folder`;
      for (const each of readdirSync(path, 'buffer'))
        visit(Buffer.concat([path, Buffer.from('/'), each]), `${name}/${each.toString('latin1')}`);
    }
  };
  if (existsSync(root)) visit(Buffer.from(root), '.');
  return files;
}

/** The index, refs and stashes as git tells them, and that every object they need is there. */
export const gitStateOf = (root: string): string =>
  existsSync(join(root, '.git'))
    ? sh(
        root,
        `git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref; git ls-files --stage -v
        git stash list --format='%H %gs'; git config --local -l; git worktree list; ls "$(git rev-parse --git-dir)" | grep -E 'MERGE_HEAD|rebase' || true
        git fsck --connectivity-only --no-dangling --no-progress 2>&1`,
      )
    : 'no repository';

export const stateOf = (root: string, others: string[] = []) => ({
  files: filesIn(root),
  git: [root, ...others].map(gitStateOf),
});
