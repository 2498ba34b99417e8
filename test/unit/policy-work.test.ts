import { describe, expect, test } from '@jest/globals';
import { RE2JS } from 're2js';
import { estimatedSize } from '../../src/expr/regex-cost.js';
import { checkGrantTerms } from '../../src/policy/grants.js';
import { ALLOW_ALL, callOf, inputOf, judge, rulebookOf, textReply, tool } from '../support/rulebook.js';

const times = (count: number, make: (index: number) => unknown) =>
  Array.from({ length: count }, (_, at) => make(at));

// False, after 900,000 steps that take no time: a search for a letter is far quicker than its price.
const COSTLY = "'x' in args.text or 'y' in args.text or 'z' in args.text";
const args = { text: 'a'.repeat(9_600_000), items: times(3000, (at) => at) };
const RULES_SPENT = 'the rules for this call take more than 10000000 steps together';

const grantOf = (conditions, budgets = []) => ({
  id: 'g',
  name: 'helper',
  allow: conditions.map((condition) => ({ server: '*', tool: '*', if: condition })),
  budgets,
});

describe("a call's grants", () => {
  const SPENT = "the conditions of this token's grants take more than 1000000 steps together";

  test('stop after their steps, however many rules are left', async () => {
    let reads = 0;
    const counted = Object.defineProperty({}, 'text', { enumerable: true, get: () => (reads++, args.text) });
    const grants = [grantOf([...times(99, () => COSTLY), 'True'])];
    const { decision, reason } = await judge({}, counted, { grants });
    expect([decision, reason]).toEqual(['deny', `The grant helper does not allow this call: ${SPENT}`]);
    expect(reads).toBeLessThan(10);
  });

  test('share those steps along the chain, and so do their budgets', async () => {
    const link = grantOf([`not (${COSTLY})`]);
    expect((await judge({}, args, { grants: [link] })).decision).toBe('allow');
    expect((await judge({}, args, { grants: [link, link] })).reason).toContain(SPENT);
    const budgeted = grantOf([undefined], [{ id: 'b', match: { if: COSTLY }, limit: 1 }]);
    expect((await judge({}, args, { grants: [budgeted, budgeted] })).reason).toContain(
      "the budgets of this token's grants take more than",
    );
  });

  test.each([
    ['Unicode classes', "any(matches('b', '\\\\pL' * 50 + str(i)) for i in [1, 2, 3, 4, 5])"],
    ['ranges that ignore case', "matches('b', '(?i)' + '[B-\\\\x{1e942}]' * 100)"],
    ['SQL', "any(sql('select ' + str(i), 'sqlite') == 1 for i in args.items)"],
    ["MySQL's SQL", "sql('select 1', 'mysql') == sql('select 2', 'mysql')"],
  ])('pay for %s', async (_, condition) => {
    expect((await judge({}, args, { grants: [grantOf([condition])] })).reason).toContain(SPENT);
  });

  test("cannot use up the steps of the operator's rules", async () => {
    const policies = [
      ...times(11, (at) => ({ id: `p${at}`, match: { if: COSTLY }, effect: 'allow' })),
      { id: 'ask', match: {}, effect: 'allow', require_approval_if: 'True' },
    ];
    const grants = [grantOf([`not (${COSTLY})`], [{ id: 'b', match: { if: COSTLY }, limit: 1 }])];
    const judged = await judge(tool({ summary: '{{ tool }}' }, { policies }), args, { grants });
    expect(judged).toMatchObject({ decision: 'pending', policyId: 'ask', summary: 'refund' });
  });

  test("do not keep an observed call off the config's budgets", async () => {
    const grants = [grantOf([undefined], [{ id: 'b', match: { if: '1 / 0' }, limit: 1 }])];
    const settings = { budgets: [{ id: 'all', match: {}, limit: 5, per: '1h' }] };
    const { plan } = await judge(settings, {}, { grants, observed: true });
    expect(plan.charges).toMatchObject([{ budget: 'all' }]);
  });

  test('are refused when made if their patterns are too costly or too many', () => {
    const { allow } = grantOf(times(100, (at) => `matches(tool, '${'\\\\pL'.repeat(50)}${at}')`));
    expect(checkGrantTerms(allow, [])).toMatch(/too costly: its regular expressions take more than/);
    const naming = (count, make) => checkGrantTerms([{ server: '*', tool: times(count, make) }], []);
    expect([naming(1000, (at) => `t${at}`), naming(500, (at) => `t${at}*`)]).toEqual([undefined, undefined]);
    expect(naming(1001, (at) => `t${at}`)).toMatch(/at most 1000 names and globs/);
    expect(naming(501, (at) => `t${at}*`)).toMatch(/500 wildcards/);
  });
});

describe("the config's rules", () => {
  const many = (make) => times(12, make);
  const named = (value) => Object.fromEntries(many((at) => [`n${at}`, value]));
  const budgets = many((at) => ({ id: `b${at}`, match: { if: COSTLY }, limit: 1, per: '1h' }));
  const policies = [
    ...many((at) => ({ id: `p${at}`, match: { if: COSTLY }, effect: 'allow' })),
    ...ALLOW_ALL,
  ];

  test.each([
    ['policies', { policies }],
    ['tools entries', { tools: many(() => ({ match: { if: COSTLY } })) }],
    ['refusals', tool({ refuse: many(() => ({ if: COSTLY, reason: 'No' })) })],
    ['risk variables that nothing reads', { risk: { vars: named(COSTLY) } }],
    ['risk rules', { risk: { rules: many((at) => ({ name: `r${at}`, when: { if: COSTLY } })) } }],
    ['budgets', { budgets }],
    ["lookups' values", tool({ context: named({ call: { tool: 'look' }, value: COSTLY }) })],
    [
      "lookups' templates",
      tool({ context: named({ call: { tool: 'look', args: { a: `{{ ${COSTLY} }}` } } }) }),
    ],
    ['policies and budgets together', { policies: policies.slice(6), budgets: budgets.slice(6) }],
  ])('deny a call whose %s take too many steps', async (_, settings) => {
    const judged = await judge(settings, args, { read: async () => textReply('') });
    expect(judged).toMatchObject({ decision: 'deny', reason: expect.stringContaining(RULES_SPENT) });
  });

  test("count the patterns of a tool's schema", async () => {
    const inputSchema = { type: 'object', properties: { text: { type: 'string', pattern: '[ab]{300}' } } };
    const judged = await judge({}, args, { upstream: { definition: { name: 'refund', inputSchema } } });
    expect(judged).toMatchObject({ decision: 'deny', reason: expect.stringContaining(RULES_SPENT) });
  });

  test('withhold a stored result on the same terms, and start each call afresh', async () => {
    const rulebook = rulebookOf({ policies });
    expect(rulebook.forbids(inputOf(callOf(args)), {})).toContain(RULES_SPENT);
    expect((await rulebook.judge(inputOf(callOf({ text: 'a' })))).decision).toBe('allow');
  });

  test('judge a call through 1,000 ordinary policies', async () => {
    const ordinary = times(1000, (at) => ({
      id: `p${at}`,
      match: { if: `args.amount > 0 and matches(args.customer, '^cus_${at}_[a-z0-9]+$')` },
      effect: 'allow',
    }));
    const judged = await judge({ policies: ordinary }, { amount: 5, customer: 'cus_999_a1' });
    expect(judged).toMatchObject({ decision: 'allow', policyId: 'p999' });
  });
});

test.each([
  'a{900}',
  '(ab{30}){20}c',
  '(?:[)(]x){2,400}',
  '\\(a{100}\\){5}',
  '[[:alpha:]]{50,}',
  '(a|bc){100}?',
])('the size of %s is foreseen to within a factor of three', (pattern) => {
  const ratio = estimatedSize(pattern) / RE2JS.compile(pattern).programSize();
  expect([ratio > 1 / 3, ratio < 3]).toEqual([true, true]);
});
