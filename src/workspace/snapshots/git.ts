const OUTPUT_BYTES_MAX = 512 * 2 ** 20;
const TIMEOUT_MS = 60_000;

/** A repository's config can name programs to run and remotes to fetch from. None of them is used. */
const INERT = ['core.fsmonitor=false', 'core.hooksPath=/dev/null', 'protocol.allow=never'];

/** Runs one of git's plumbing commands. Undefined if it fails, or if git is not installed. */
export async function git(
  cwd: string,
  args: string[],
  { input, env }: { input?: Buffer | string; env?: Record<string, string> } = {},
): Promise<Buffer | undefined> {
  const { execFile } = await import('node:child_process');
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
  return new Promise((resolve) => {
    const child = execFile(
      'git',
      [...INERT.flatMap((setting) => ['-c', setting]), ...args],
      {
        cwd,
        env: { ...Object.fromEntries(inherited), GIT_OPTIONAL_LOCKS: '0', GIT_NO_LAZY_FETCH: '1', ...env },
        encoding: 'buffer',
        maxBuffer: OUTPUT_BYTES_MAX,
        timeout: TIMEOUT_MS,
      },
      (error, output) => resolve(error ? undefined : output),
    );
    child.stdin?.on('error', () => undefined).end(input);
  });
}
