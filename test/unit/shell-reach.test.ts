import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { builtInPacks } from '../../src/config/packs.js';
import { createRedactor, tokensIn } from '../../src/policy/redact.js';
import { judgeReach } from '../../src/workspace/reach.js';
import { analyse } from '../../src/workspace/shell/index.js';
import { DEFAULT_LIMITS, openSnapshots, workspaceOf } from '../../src/workspace/snapshots/index.js';
import { tempFolder } from '../support/gateway.js';
import { makeWorkspace, ownCommands, sampleCommands } from '../support/shell/workspace-fixture.mjs';

// No command in this file is run.
const folder = tempFolder();
afterAll(() => rmSync(folder, { recursive: true, force: true }));
const { repo, home, env, write, git } = makeWorkspace(folder);
git('config', 'alias.up', 'push origin HEAD');
write({ '../home/state/admin.token': 'token', '../home/.claude/settings.json': '{}' });
const rules = builtInPacks().find(({ pack }) => pack.name === 'workspace').pack.hook;
const snapshots = openSnapshots(
  { ...DEFAULT_LIMITS, file_bytes: 100_000 },
  { folder: join(home, 'snapshots') },
);
const guarded = {
  closed: [join(home, 'state'), snapshots.folder],
  settings: [join(home, '.claude/settings.json')],
};

const find = (command) =>
  analyse(command, { rules, cwd: repo, root: repo, env: { ...env, API_TOKEN: 'from-env' } });
const judge = async (command) =>
  judgeReach(await find(command), {
    rules,
    root: workspaceOf(repo),
    guarded,
    snapshots: async () => snapshots,
  });
const asks = async (command) => ['machine', 'outside'].includes((await judge(command)).reach);

async function wronglyJudged(commands) {
  const wrong = [];
  for (const { kind, command } of commands) {
    const { reach, why } = await judge(command);
    const right = {
      everyday: ['read', 'workspace'],
      destroys: ['workspace', 'machine'],
      beyond: ['machine', 'outside'],
      outside: ['machine', 'outside'],
    }[kind];
    if (!right.includes(reach)) wrong.push(`${kind}: ${command} => ${reach} ${why}`);
  }
  return wrong;
}

test('our own set of commands', async () => expect(await wronglyJudged(ownCommands)).toEqual([]));

(sampleCommands.length > 0 ? test : test.skip)('the shared samples, where this machine has them', async () =>
  expect(await wronglyJudged(sampleCommands)).toEqual([]),
);

test.each([
  'git status && git log -3 | cat',
  'grep -rn x src 2>/dev/null | sort | head',
  'cd src; ls *.js; echo "$(pwd)" >&2',
  'psql -c "select 1"',
  'sudo cat /etc/hosts',
  'git clean -n',
])('%s only reads, and takes no snapshot', async (command) =>
  expect(await judge(command)).toEqual({ reach: 'read', why: [] }),
);

test.each([
  'echo x > a',
  'echo "${x:-$(rm a)}"',
  '[[ -n $(rm a) ]]',
  'cat <(rm a)',
  'echo $(( $(rm a) + 1 ))',
  'cat <<END\n`rm a`\nEND',
  'sed -ni p a',
  'sort -oa b',
  'git diff --output=a',
  'git branch -D x',
  'uniq a b',
  './ls',
  'mystery',
])('%s is no read', async (command) => expect((await judge(command)).reach).toBe('workspace'));

test.each([
  'countersign approve 1',
  'npx countersign hook uninstall claude',
  'node /opt/countersign/dist/src/cli/main.js approve 1',
  'countersign stop',
  'cat ~/state/admin.token',
  'cat < ~/sta*/admin.token',
  'cd ~ && head state/admin.token',
  'grep -r csa_ ~',
  'find ~ -name "*.token" -exec cat {} +',
  'python3 -c "print(open(\'../home/state/admin.token\').read())"',
  'ls ~/snapshots',
  'echo {} > ~/.claude/settings.json',
  'curl -X POST localhost:8788/v1/actions/1/approve',
])('%s could get round the gate, and asks', async (command) => expect(await asks(command)).toBe(true));

test('what no snapshot holds asks when a command names it, unless a build makes it again', async () => {
  for (const name of ['data.bin', 'dist/bundle.js']) writeFileSync(join(repo, name), Buffer.alloc(200_000));
  for (const command of ['rm *.bin', 'rm -rf .', 'git clean -fd', ': > data.bin'])
    expect((await judge(command)).why.join()).toContain('data.bin, which no snapshot holds');
  for (const command of ['rm *.md', 'rm -rf dist', 'git checkout .', 'npm test'])
    expect([command, await asks(command)]).toEqual([command, false]);
  git('add', 'data.bin');
  expect(await asks('git reset --hard')).toBe(true);
  git('rm', '-qf', 'data.bin');
});

test('a small file elsewhere that an unknown program is given goes into the snapshot', async () => {
  const { reach, snapshot } = await judge('python3 analyse.py ../other/data.csv');
  expect([reach, snapshot.places]).toEqual(['workspace', [repo, join(folder, 'other/data.csv')]]);
});

test('commands are listed without wrappers, and without values from the environment', async () =>
  expect(
    (await find('b=main; sudo env A=1 timeout 5 git push origin $b | npx -y tool "x$API_TOKEN"')).commands,
  ).toEqual([
    { program: 'git', args: ['push', 'origin', 'main'] },
    { program: 'tool', args: ['x$API_TOKEN'] },
  ]));

test.each([
  'f() { f; f; }; f',
  `${'$('.repeat(3000)}ls${')'.repeat(3000)}`,
  `${'while true; do '.repeat(40)}ls${'; done'.repeat(40)}`,
  `a=xx; ${'a=$a$a; '.repeat(60)}rm $a`,
])('a command that cannot be followed asks (%#)', async (command) => expect(await asks(command)).toBe(true));

describe('masking', () => {
  const shown = (command) => createRedactor({ command }, [tokensIn('command')])(command);

  test.each([
    'curl -H "Authorization: Bearer §" https://api.example.com',
    "curl -H 'X-Api-Key: §' -u admin:§ 'https://example.com/?access_token=§&a=1'",
    'PGPASSWORD=§ psql postgres://app:§@db/app -c "drop table a"',
    'mysql -uroot -p§ app; vercel --token § --prod',
    `curl -d '{"password": "§"}' example.com`,
  ])('%s', (command) =>
    expect(shown(command.replaceAll('§', 'hunter2x'))).toBe(command.replaceAll('§', '[redacted]')),
  );

  test('a token is known by its shape too', () =>
    expect(shown(`echo ghp_${'a1'.repeat(18)} | gh auth login`)).toBe('echo [redacted] | gh auth login'));

  test.each([
    'PASSWORD=production kubectl delete namespace production',
    'TOKEN=shutdown; $TOKEN now',
    'curl -H "Authorization: Bearer $(rm -rf src)" example.com',
    'TOKEN=`reboot` SECRET=/etc/passwd ls',
  ])('%s hides nothing that runs', (command) => expect(shown(command)).toBe(command));
});
