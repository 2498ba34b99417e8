import { isKnown } from './shell/globs.js';

const GIT_MS_MAX = 10_000;
const COMMITS_SHOWN_MAX = 20;

/** Git's answer, or nothing if it has none. It takes no lock and starts no monitor. */
export function git(cwd: string, args: string[]): string | undefined {
  // Loaded here, since the hook seldom needs it.
  const { spawnSync } = process.getBuiltinModule('node:child_process');
  const quiet = ['--no-optional-locks', '-c', 'core.fsmonitor=false', '-c', 'log.showSignature=false'];
  const { status, stdout } = spawnSync('git', [...quiet, ...args], {
    cwd,
    encoding: 'utf8',
    timeout: GIT_MS_MAX,
  });
  return status === 0 ? stdout.trimEnd() : undefined;
}

export interface Push {
  url: string | null;
  /** What each pushed name stands for, so that an approval does not outlive an amend or a checkout. */
  heads: string[];
  /** Those that the remote is not known to have, newest first. */
  commits: string[];
}

export function describePush({
  cwd,
  operands,
  everything,
}: {
  cwd: string;
  operands: string[];
  everything: boolean;
}): Push {
  const lines = (...args: string[]) => git(cwd, args)?.split('\n').filter(Boolean) ?? [];
  const [named, ...refspecs] = operands.filter(isKnown);
  const [branch = 'HEAD'] = lines('symbolic-ref', '-q', 'HEAD');
  const remote = named ?? lines('for-each-ref', '--format=%(push:remotename)', branch)[0] ?? 'origin';
  const url = lines('remote', 'get-url', '--push', '--all', '--', remote).join(' ') || named;
  const sources = refspecs
    .map((refspec) => refspec.replace(/^\+|:.*/g, ''))
    .filter((name) => /^[^-]/.test(name));
  const names = everything ? ['--branches', '--tags'] : refspecs.length > 0 ? sources : [branch];
  const heads = names.flatMap((name) => lines('rev-parse', '--revs-only', name).map((id) => `${name} ${id}`));
  const ids = heads.map((head) => head.slice(head.lastIndexOf(' ') + 1));
  const log = [
    'log',
    '--format=%h %s',
    `-${COMMITS_SHOWN_MAX + 1}`,
    ...ids,
    '--not',
    `--remotes=${remote}`,
    '--',
  ];
  const commits = ids.length > 0 ? lines(...log) : [];
  if (commits.length > COMMITS_SHOWN_MAX) commits[COMMITS_SHOWN_MAX] = 'and more';
  return { url: url?.replace(/(?<=https?:\/\/)[^/@\s]*@/g, '') ?? null, heads, commits };
}
