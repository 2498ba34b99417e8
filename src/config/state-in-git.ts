import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { promisify } from 'node:util';
import { isUrl } from './paths.js';
import type { Config } from './schema.js';
import { isSharedWithProject, STATE_FILES } from './state-folder.js';

const GIT_MS_MAX = 5000;
const NAMED_MAX = 5;
const SECRET_NAME = /authorization|token|secret|password|key$/i;
const SECRET_CHARS_MIN = 12;

type Places = Pick<Config, 'state' | 'ledger' | 'signing_key' | 'secrets_key'>;

/** Gives nothing where there is no git, no repository or no such folder. */
async function gitFiles(folder: string, flags: string[], patterns: string[]): Promise<string[] | undefined> {
  // A repository's own config can name a program for git to run.
  const args = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--full-name', ...flags, '--', ...patterns];
  const listing = promisify(execFile)('git', args, { cwd: folder, timeout: GIT_MS_MAX });
  return listing.then(
    ({ stdout }) => stdout.split('\0').filter((name) => name && basename(name) !== '.gitignore'),
    () => undefined,
  );
}

const gitFile = (file: string, flags: string[]) =>
  gitFiles(dirname(file), flags, [`:(literal)${basename(file)}`]);

async function stateFiles(
  { state, ledger, signing_key, secrets_key }: Places,
  flags: string[],
): Promise<string[]> {
  const apart = [ledger, signing_key, secrets_key]
    .filter((file) => file !== undefined)
    .filter((file) => !isUrl(file));
  const lists = await Promise.all([
    existsSync(state) ? gitFiles(state, flags, isSharedWithProject(state) ? STATE_FILES : ['.']) : undefined,
    ...apart.map((file) => gitFile(file, flags)),
  ]);
  return [...new Set(lists.flatMap((list) => list ?? []))];
}

const named = (files: string[]): string =>
  files.slice(0, NAMED_MAX).join(', ') +
  (files.length > NAMED_MAX ? ` and ${files.length - NAMED_MAX} more` : '');

/** No ignore rule hides a file that git already tracks, and the repository is the user's to change. */
export async function trackedByGit(places: Places): Promise<string | undefined> {
  const tracked = await stateFiles(places, ['--cached']);
  if (tracked.length === 0) return undefined;
  return (
    `Git tracks ${named(tracked)}, so a checkout, reset or stash can take the state back. ` +
    'Untrack them with `git rm -r --cached`, and commit. If a key or token was pushed, run `countersign keys rotate`, and delete admin.token.'
  );
}

/** What git could still take away, though it tracks none of it. */
export async function withinReachOfGit(places: Places): Promise<string | undefined> {
  const seen = await stateFiles(places, ['--others', '--exclude-standard']);
  if (seen.length > 0) return `Git can see ${named(seen)}. Move that out of the repository, or ignore it.`;
  if ((await stateFiles(places, ['--others'])).length === 0) return undefined;
  return 'The state is inside a git repository. Git ignores it, but `git clean -x` and `git stash --all` would take it. Move it out, and name its new place in `state`.';
}

function secretsIn({ agents = [], approvers = [], servers, slack, oidc }: Config): string[] {
  const headers = servers.flatMap((server) => ('headers' in server ? Object.entries(server.headers) : []));
  const variables = servers.flatMap((server) => ('env' in server ? Object.entries(server.env) : []));
  return [
    ...[...agents, ...approvers].map(({ token }) => token),
    ...[...headers, ...variables].filter(([name]) => SECRET_NAME.test(name)).map(([, value]) => value),
    ...[slack?.bot_token, slack?.app_token, slack?.signing_secret, oidc?.client_secret],
  ].filter((secret): secret is string => secret !== undefined && secret.length >= SECRET_CHARS_MIN);
}

/** `git_diff`, `git_show` and `git_add .` reach a file without naming it, so no guard can close it. */
export async function secretsInSightOfGit(config: Config): Promise<string | undefined> {
  const secrets = secretsIn(config);
  const holdsSecret = (file: string) => {
    try {
      const text = readFileSync(file, 'utf8');
      return file === config.env_file || secrets.some((secret) => text.includes(secret));
    } catch {
      return false;
    }
  };
  const files = config.files.filter(holdsSecret);
  const lists = await Promise.all(
    files.map((file) => gitFile(file, ['--cached', '--others', '--exclude-standard'])),
  );
  const seen = lists.flatMap((list) => list ?? []);
  if (seen.length === 0) return undefined;
  return (
    `Git can see the secrets in ${named(seen)}, so an agent with a git tool can read or commit them. ` +
    'Keep them in an `env_file` that is outside the repository, or that git ignores and does not track. Replace any that were committed.'
  );
}
