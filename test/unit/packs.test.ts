import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { checkTexts } from '../../src/config/check-rules.js';
import { loadConfig } from '../../src/config/load.js';
import { builtInPacks, parseBuiltInPacks } from '../../src/config/packs.js';
import { createDecisionFinder } from '../../src/policy/possible-decisions.js';
import { ToolCatalog } from '../../src/policy/tools.js';
import { isReversible } from '../../src/policy/guards.js';
import { probeFinding } from '../../src/policy/plan.js';
import { createRulebook } from '../../src/policy/rulebook.js';
import { resultScope } from '../../src/policy/scope.js';
import { evaluate } from '../../src/expr/index.js';
import { ROOT } from '../support/gateway.js';
import { inputOf, judge, textResult } from '../support/rulebook.js';

const config = loadConfig({ command: ['server'], env: {} });
const catalog = new ToolCatalog(config);
const CALLER = { server: 'default', agent: 'local', env: 'dev' };

/** What a pack alone says, with no annotations to fall back on. */
function classify(serverName, tool, args, context = {}) {
  const call = { ...CALLER, tool, args };
  const { rules, problem } = catalog.describe(call, { serverName });
  expect(problem).toBeUndefined();
  if (rules.kind === 'read') return 'read';
  if (rules.kind === undefined || rules.reversible === undefined) return 'unclassified';
  return isReversible(rules, false, { ...call, context }) ? 'runs' : 'asks';
}

test('the build keeps all that the packs say', () => {
  expect(builtInPacks()).toEqual(parseBuiltInPacks());
});

test.each(config.packs.map((pack) => [pack.name, pack]))(
  'every expression in the %s pack parses',
  (_name, pack) => expect(checkTexts(pack, [])).toEqual([]),
);

test.each([
  ['- button "Next"', 'runs'],
  ['- button "‹ Back" [expanded]', 'runs'],
  ['- link "Next page":\n    - /url: "#"', 'runs'],
  ['- link "Payments guide":\n    - /url: docs/guide.html', 'runs'],
  ['- checkbox "Gift wrap"', 'runs'],
  ['- button "Next: place order"', 'asks'],
  ['- button "Next 支付"', 'asks'],
  ['- button "Search, удалить"', 'asks'],
  ['- button "Next": Pay', 'asks'],
  ['- link "Next":\n    - /url: /checkout/pay', 'asks'],
  ['- link "Go":\n    - /url: javascript:pay()', 'asks'],
  ['- checkbox "I agree to the terms"', 'asks'],
  ['- generic: Next', 'asks'],
  ['- button', 'asks'],
  ['', 'asks'],
])('a click on %j %s', (element, expected) =>
  expect(classify('Playwright', 'browser_click', { target: 'e1' }, { element })).toBe(expected),
);

test.each([
  ['write_file', { content: 'new' }, 'new', 'happened'],
  ['write_file', { content: 'new' }, 'old', 'absent'],
  ['edit_file', { edits: [{ oldText: 'old', newText: 'older' }] }, 'older', 'happened'],
  ['edit_file', { edits: [{ oldText: 'old', newText: '' }] }, "someone else's old", 'absent'],
])('the probe for %s %j finds %j: %s', async (tool, args, now, expected) => {
  const resultOf = (text) => ({ content: [{ type: 'text', text }] });
  const scope = { call: { ...CALLER, tool, args: { path: 'a', ...args } }, request: {} };
  const { plan, context } = await createRulebook(config).judge({
    ...scope,
    upstream: { serverName: 'secure-filesystem-server' },
    history: {},
    grants: [],
    read: async () => ({ kind: 'result', result: resultOf('old') }),
  });
  expect(probeFinding(plan, { ...scope, context, result: resultOf(now) })).toBe(expected);
});

const TOOLS_FILE = join(ROOT, '../shared/data/github-mcp-tools.json');
const listed = existsSync(TOOLS_FILE) ? JSON.parse(readFileSync(TOOLS_FILE, 'utf8')).tools : undefined;

(listed ? describe : describe.skip)(
  `GitHub's tools${listed ? '' : ' (no ../shared/data/github-mcp-tools.json)'}`,
  () => {
    const SAMPLES = { string: 'x', number: 1, boolean: true, array: [], object: {} };
    const classes = (tools) =>
      tools.flatMap(({ name, required, properties, methodValues }) =>
        (methodValues ?? [undefined]).map((method) => {
          const args = Object.fromEntries(required.map((key) => [key, SAMPLES[properties[key]] ?? 'x']));
          return [
            [name, method].filter(Boolean).join(' '),
            classify('github-mcp-server', name, { ...args, method }),
          ];
        }),
      );

    test('every read is a read, and every write is classified, by method too', () => {
      const [reads, writes] = [true, false].map((isRead) =>
        listed.filter((tool) => tool.readOnlyHint === isRead),
      );
      expect([reads.length, writes.length]).toEqual([58, 59]);
      expect(classes(reads).filter(([, found]) => found !== 'read')).toEqual([]);
      expect(classes(writes).filter(([, found]) => found !== 'runs' && found !== 'asks')).toEqual([]);
    });

    test('nothing that deletes, merges, pushes or starts a workflow runs unasked', () => {
      const grave = classes(listed).filter(([name]) =>
        /delete|merge|push|^actions_run|_file$|^create_(?!branch)/.test(name),
      );
      expect(grave.length).toBeGreaterThan(15);
      expect(grave.filter(([, found]) => found !== 'asks')).toEqual([]);
    });
  },
);

test.each([
  ['label_write', { method: 'create' }, 'runs'],
  ['label_write', { method: 'obliterate' }, 'asks'],
  ['pull_request_review_write', { method: 'create' }, 'runs'],
  ['pull_request_review_write', { method: 'create', event: 'APPROVE' }, 'asks'],
  ['update_pull_request', { state: 'closed' }, 'runs'],
  ['update_pull_request', { base: 'release' }, 'asks'],
  ['add_issue_comment', { reaction: '+1' }, 'runs'],
])('%s %j %s', (tool, args, expected) => expect(classify('github-mcp-server', tool, args)).toBe(expected));

describe('the possible decisions that doctor prints', () => {
  const GIT = '@cyanheads/git-mcp-server';
  const possibleDecisions = (settings, serverName, tool, takes) => {
    const inputSchema = { properties: Object.fromEntries(takes.map((name) => [name, {}])) };
    const upstream = { serverName, definition: { name: tool, inputSchema } };
    return createDecisionFinder({ ...config, ...settings }).possibleDecisions({ ...CALLER, tool }, upstream);
  };

  test('shows the write behind a tool that lists by default', () => {
    const found = possibleDecisions({}, GIT, 'git_branch', ['mode', 'force']);
    expect(found).toMatchObject({ kinds: ['read', 'once'], decisions: ['allow', 'pending'] });
    expect(found.dependsOn).toContain('args.force');
  });

  test('ignores an argument that the tool does not take', () =>
    expect(possibleDecisions({}, GIT, 'git_commit', ['message']).decisions).toEqual(['allow']));

  test('follows policies and risk as far as they are known', () => {
    const policy = { id: 'p', match: { tool: 'pay' }, effect: 'allow', deny: "risk.mode == 'danger'" };
    const withRule = (when) => ({
      policies: [policy],
      risk: { ...config.risk, rules: [{ when, set_mode: 'danger' }] },
    });
    expect(possibleDecisions(withRule({ env: 'prod' }), 'x', 'pay', ['sum']).decisions).toEqual(['allow']);
    expect(possibleDecisions(withRule({ env: 'dev' }), 'x', 'pay', ['sum']).decisions).toEqual(['deny']);
    expect(possibleDecisions(withRule({ args: { sum: { gt: 5 } } }), 'x', 'pay', ['sum'])).toMatchObject({
      decisions: ['deny', 'allow'],
      dependsOn: ['risk'],
    });
    expect(possibleDecisions(withRule({}), 'x', 'other', []).decisions).toEqual(['deny']);
  });
});

test.each([
  ['[{"a": 1}]', [{ a: 1 }]],
  ['{"items": [{"a": 1}], "total": 1}', [{ a: 1 }]],
  ['# total: 1\n\na,b\r\n1,"x,\n# ""y"""\r\n', [{ a: '1', b: 'x,\n# "y"' }]],
  ['', []],
  ['# total: 0\n\n', []],
  ['Service unavailable', undefined],
  ['null', undefined],
  ['a,b\n1', undefined],
])('result.rows of %j is %j', (text, rows) =>
  expect(evaluate('result.rows', resultScope({ call: {}, result: textResult(text) })).value).toEqual(rows),
);

test.each([
  [{ dryRun: true, files: [{ path: 'a', Other: 1 }], extra: 1 }, 'allow'],
  [{ dryRun: true, DRYRUN: false }, 'deny'],
  [{ fileſ: [] }, 'deny'],
  [{ files: [{ Path: 'a' }] }, 'deny'],
])('the letter case of the arguments %j gives %s, for a read too', async (args, decision) => {
  const inputSchema = { properties: { dryRun: {}, files: { items: { properties: { path: {} } } } } };
  const upstream = { definition: { name: 'refund', inputSchema, annotations: { readOnlyHint: true } } };
  expect(await judge({}, args, { upstream })).toMatchObject({ decision });
});

test.each([
  ['(mysql)', 'select count(*) from `t` # all', 'read'],
  ['(mariadb)', 'show tables', 'read'],
  ['(mysql)', 'select sleep(9)', 'asks'],
  ['(sqlserver)', 'select 1', 'asks'],
])('DBHub %s: %j %s', async (database, sql, expected) => {
  const definition = { name: 'execute_sql_shop', annotations: { title: `Execute SQL on shop ${database}` } };
  const call = { ...CALLER, tool: definition.name, args: { sql } };
  const { decision } = await createRulebook(config).judge(
    inputOf(call, { upstream: { serverName: 'DBHub MCP Server', definition } }),
  );
  expect(decision).toBe(expected === 'read' ? 'allow' : 'pending');
});
