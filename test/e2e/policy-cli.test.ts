import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { loadConfig } from '../../src/config/load.js';
import { lint } from '../../src/policy/lint.js';
import { ROOT, runCli, tempFolder } from '../support/processes.mjs';

const EXAMPLES = join(ROOT, 'config/examples');
const bundles = readdirSync(EXAMPLES).filter((name) => !name.includes('.'));

test.each(bundles)('the example %s lints clean and passes its own tests', async (name) => {
  const config = join(EXAMPLES, name, 'countersign.yaml');
  const needed = [...readFileSync(config, 'utf8').matchAll(/\$\{(\w+)\}/g)].map(([, variable]) => variable);
  const env = Object.fromEntries(needed.map((each) => [each, `https://example.com/${each}`]));
  expect(lint(loadConfig({ config, env }))).toEqual([]);
  const run = await runCli(['policy', 'test', '--config', config, join(EXAMPLES, name, 'tests.yaml')], {
    env,
  });
  expect(run).toMatchObject({ code: 0, stdout: expect.stringMatching(/^(✓ .*\n){5,}OK\n$/) });
});

const cwd = tempFolder();
afterAll(() => rmSync(cwd, { recursive: true }));
mkdirSync(join(cwd, 'configs'));
const FILES = {
  'configs/policy.yaml': `policies:
  - { id: prod, match: { env: prod }, effect: allow, deny: "risk.mode == 'danger'", require_approval_if: risk.score > 10 }
  - { id: late, match: { env: prod, tool: x }, effect: deny }`,
  'configs/risk.yaml': `risk:
  modes: { safe: { score: 0 }, review: { score: 50 }, danger: { score: 90 } }
  rules: [{ when: { args: { n: { gt: 5 } } }, set_mode: review, reason: Large }]`,
  'cases.yaml': `\uFEFFtests:\r
  - { name: risky, input: { server: s, tool: t, env: prod }, risk: { mode: danger, score: 90 }, expect: deny }\r
  - { name: wrong, input: { server: s, tool: t }, expect: allow }\r\n`,
  'typo.yaml': 'tests:\n  - input: {}\n    expect: allowed\n',
};
for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
const policy = (...args: string[]) => runCli(['policy', ...args], { cwd });

test("lint finds ctrl's files, warns and exits 0, unless strict", async () => {
  const stdout = expect.stringMatching(/^WARN no catch-all.*\nWARN policy late is shadowed by prod.*\nOK\n$/);
  expect(await policy('lint')).toMatchObject({ code: 0, stdout });
  expect((await policy('lint', '--strict')).code).toBe(1);
});

test('explain gives the decision, the policy and the risk, and names bad arguments', async () => {
  const explain = (args: string) =>
    policy(...'explain --server s --tool t --env prod --json --args'.split(' '), args);
  expect(JSON.parse((await explain('{"n": 6}')).stdout)).toMatchObject({
    decision: 'pending',
    policy_id: 'prod',
    risk: { mode: 'review', score: 50, reasons: ['Large'] },
  });
  expect(await explain('[1]')).toMatchObject({ code: 2, stderr: expect.stringContaining('--args') });
});

test("test prints ctrl's lines, exits 1 on a failure, and places a fault in the file", async () => {
  const { code, stdout } = await policy('test', 'cases.yaml');
  expect(code).toBe(1);
  expect(stdout).toContain(
    '✓ risky  (s.t env=prod) => deny\n✗ wrong  (s.t env=) => got deny, expected allow\n',
  );
  expect(await policy('test', 'typo.yaml')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('typo.yaml:3'),
  });
});
