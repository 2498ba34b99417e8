import { describe, expect, test } from '@jest/globals';
import { createDecisionFinder } from '../../src/policy/possible-decisions.js';
import { checkGrantTerms } from '../../src/policy/grants.js';
import { hadNoEffect, probeFinding, reversalOf } from '../../src/policy/plan.js';
import {
  callOf,
  configOf,
  judge,
  REQUEST,
  rulebookOf,
  textReply,
  textResult,
  tool,
} from '../support/rulebook.js';

const policy = (terms) => ({ policies: [{ id: 'p', match: {}, effect: 'allow', ...terms }] });
const annotated = (annotations) => ({ definition: { name: 'refund', annotations } });

describe('policy', () => {
  test.each([
    [{ deny: '' }, 'allow'],
    [{ deny: 'True', require_approval_if: 'True' }, 'deny'],
    [{ effect: 'deny', require_approval_if: 'True' }, 'deny'],
    [{ deny: 'args.gone > 1' }, 'deny'],
    [{ deny: 'False if True else False' }, 'deny'],
    [{ require_approval_if: 'args.gone > 1' }, 'pending'],
    [{ require_approval_if: 'history.rejected or risk_score or risk.score' }, 'allow'],
    [{ match: { agent: ['other', 'ci-*'], env: 'd?v' } }, 'allow'],
    [{ match: { tool: 'Refund' } }, 'deny'],
  ])('%j gives %s', async (terms, decision) => {
    expect((await judge(policy(terms))).decision).toBe(decision);
  });

  test('a failing `if` denies, where skipping it would reach an allow', async () => {
    const policies = [{ id: 'big', match: { if: 'args.n > 5' }, effect: 'pending' }, ...policy({}).policies];
    expect(await judge({ policies }, { n: 1 })).toMatchObject({ decision: 'allow', policyId: 'p' });
    expect(await judge({ policies }, { n: '9' })).toMatchObject({ decision: 'deny', policyId: 'big' });
  });

  test('by default reads and reversible calls run, and all else asks', async () => {
    const none = { policies: undefined };
    const undo = { call: { tool: 'cancel' }, if: 'args.small' };
    expect(await judge(none)).toMatchObject({ decision: 'pending', policyId: 'default' });
    expect((await judge(none, {}, { upstream: annotated({ readOnlyHint: true }) })).decision).toBe('allow');
    expect((await judge(tool({ undo }, none), { small: true })).decision).toBe('allow');
    expect((await judge(tool({ undo }, none), { small: false })).decision).toBe('pending');
    expect((await judge(tool({ reversible: '1 / 0' }, none))).decision).toBe('pending');
  });

  test.each([
    ['no policy matches', [], false],
    [
      'a policy denies',
      [
        { match: {}, effect: 'deny' },
        { match: {}, effect: 'allow' },
      ],
      false,
    ],
    ['a policy denies at times, and none allows', [{ match: { if: 'args.big' }, effect: 'deny' }], false],
    [
      'a policy denies only at times',
      [
        { match: { if: 'args.big' }, effect: 'deny' },
        { match: {}, effect: 'allow' },
      ],
      true,
    ],
    ['a policy asks about', [{ match: { tool: 'cancel' }, effect: 'pending' }], true],
  ])('with an undo that %s, the call counts as reversible or not', async (_what, others, reversible) => {
    const policies = [
      { id: 'own', match: { tool: 'refund' }, effect: 'allow', require_approval_if: 'not reversible' },
      ...others.map((each, index) => ({ id: `other-${index}`, ...each })),
    ];
    const settings = tool({ undo: { call: { tool: 'cancel' } } }, { policies });
    const decision = reversible ? 'allow' : 'pending';
    expect(await judge(settings)).toMatchObject({ reversible, decision });
    expect(createDecisionFinder(configOf(settings)).possibleDecisions(callOf(), {}).decisions).toEqual([
      decision,
    ]);
  });

  test("a policy's approvals override the top-level ones, key by key", async () => {
    const settings = {
      approvals: { roles: ['ops'], expires: '2h' },
      ...policy({ approvals: { quorum: 2, expires: '1m' } }),
    };
    expect((await judge(settings)).rule).toMatchObject({
      roles: ['ops'],
      quorum: 2,
      expiresMs: 60_000,
      holdMs: 45_000,
    });
  });
});

describe('risk', () => {
  const risky = (rule, more = {}) => ({ risk: { rules: [rule], ...more } });

  test.each([
    [{ eq: 1 }, true, 'danger', 'allow'],
    [{ ne: 1 }, undefined, 'danger', 'allow'],
    [{ in: ['1'] }, 1, 'safe', 'allow'],
    [{ gt: '5', lte: 6 }, 6, 'danger', 'allow'],
    [{ gt: 5 }, undefined, 'safe', 'allow'],
    [{ gt: 5 }, '6', 'safe', 'pending'],
    [{ gt: 5, eq: 7 }, '6', 'safe', 'allow'],
    [{ contains: 'x' }, ['x'], 'safe', 'pending'],
  ])('%j on %j gives %s and %s', async (predicates, a, mode, decision) => {
    const settings = risky({ when: { args: { a: predicates } }, set_mode: 'danger' });
    expect(await judge(settings, a === undefined ? {} : { a })).toMatchObject({ decision, risk: { mode } });
  });

  test('an argument hides no built-in name', async () => {
    const settings = risky({ score_expr: "max(score, n) + (env == 'dev')" });
    expect((await judge(settings, { n: 10.5, max: 1, score: 99, env: 'x' })).risk.score).toBe(12);
  });

  test('a failed variable matters only to a call that reads it, even through another', async () => {
    const settings = risky({ score_expr: 'use and b' }, { vars: { a: 'gone', b: 'a + 1' } });
    expect((await judge(settings, { use: false })).decision).toBe('allow');
    expect(await judge(settings, { use: true })).toMatchObject({
      decision: 'pending',
      reason: expect.stringContaining('variable a'),
    });
  });
});

describe('tools and packs', () => {
  const refuse = (reason) => [{ if: `args.${reason}`, reason }];
  const packs = [
    {
      name: 'p',
      servers: ['pay-*'],
      tools: [{ match: {}, kind: 'idempotent', window: '1s', redact: ['a'], refuse: refuse('x') }],
    },
  ];
  const server = (pack) => [{ name: 'pay', transport: 'stdio', command: 'x', pack }];
  const named = { serverName: 'pay-server', ...annotated({ readOnlyHint: true }) };

  test.each([
    [undefined, named, 'idempotent'],
    ['none', named, 'read'],
    ['p', {}, 'idempotent'],
    [undefined, { serverName: 'other', ...annotated({ idempotentHint: true }) }, 'idempotent'],
    [undefined, annotated({ readOnlyHint: 'true' }), 'once'],
  ])('the pack %s and %j give the kind %s', (pack, upstream, kind) => {
    expect(rulebookOf({ packs, servers: server(pack) }).profile(callOf(), upstream).kind).toBe(kind);
  });

  test('config wins over the pack, and refusals and redactions add up', async () => {
    const settings = tool(
      { kind: 'once', redact: ['b'], refuse: refuse('y'), target: ['t:{{ 1 }}', '{{ None }}'] },
      { packs },
    );
    expect(rulebookOf(settings).profile(callOf(), named)).toEqual({
      kind: 'once',
      window: 1000,
      redact: ['a', 'b'],
      targets: ['t:1'],
    });
    for (const name of ['x', 'y'])
      expect((await judge(settings, { [name]: 1 }, { upstream: named })).reason).toBe(name);
  });

  test.each([
    { match: { if: '1 / 0' }, kind: 'read' },
    { target: '{{ 1 / 0 }}' },
    { effect_key: '{{ 1 / 0 }}' },
    { instead: { tool: 'move', args: { a: '{{ 1 / 0 }}' } } },
  ])('%j denies, and is no read', async (entry) => {
    expect((await judge(tool(entry))).decision).toBe('deny');
    expect(rulebookOf(tool(entry)).profile(callOf(), {}).kind).toBe('once');
  });

  test('a read watches what a later write pins, whatever it calls the argument', () => {
    const now = { call: { tool: 'get', args: { id: '{{ args.to }}' } }, pin: 'seen' };
    const rulebook = rulebookOf({
      tools: [
        { match: { tool: ['get', 'list'] }, kind: 'read' },
        { match: { tool: 'mo*' }, target: ['k:{{ args.from }}', 'k:{{ args.to }}'] },
        { match: { tool: 'move' }, context: { now } },
      ],
    });
    const watches = (name, args) => rulebook.watches(callOf(args, { tool: name }), {});
    expect(watches('move', { from: 'a', to: 'b' })).toMatchObject([{ target: 'k:b' }]);
    expect(watches('get', { id: 'b' })).toEqual(watches('move', { from: 'a', to: 'b' }));
    expect(watches('list', { to: 'b' })).toEqual([]);
  });
});

describe('the plan', () => {
  const after = (result) => ({ call: callOf({ n: 5 }), request: REQUEST, context: {}, result });

  test('a precondition is added only if the schema has it and the agent gave none', async () => {
    const settings = tool({
      idempotency_arg: 'key',
      context: { v: { call: { tool: 'get' }, send_as: 'etag' } },
    });
    const sent = async (args, properties) => {
      const upstream = { definition: { name: 'refund', inputSchema: { properties } } };
      return (await judge(settings, args, { upstream, read: async () => textReply('v1') })).plan.outbound
        .args;
    };
    expect(await sent({}, { etag: {} })).toEqual({ etag: 'v1', key: REQUEST.id });
    expect(await sent({ etag: 'v0' }, { etag: {} })).toEqual({ etag: 'v0', key: REQUEST.id });
    expect(await sent({}, {})).toEqual({ key: REQUEST.id });
  });

  test("another tool sent `instead` is never resent on this one's key, and a reversal skips it", async () => {
    const settings = tool({
      idempotency_arg: 'key',
      instead: { tool: 'move', args: { to: 't/{{ request.id }}' } },
    });
    expect((await judge(settings)).plan).toMatchObject({
      outbound: { tool: 'move', args: { to: 't/req-1' } },
      resendable: false,
    });
    expect((await judge(settings, {}, { reversal: true })).plan.outbound.tool).toBe('refund');
  });

  test("a call is charged to config's budgets and each grant's, in decimal", async () => {
    const budget = { id: 'b', match: {}, sum: 'args.n * 0.1', limit: 0.3, each: 'agent' };
    const grants = [
      {
        id: 'g',
        name: 'g',
        allow: [{ server: '*', tool: '*' }],
        budgets: [{ id: 'c', match: {}, limit: 2, per: 5, over: 'deny' }],
      },
    ];
    expect((await judge({ budgets: [{ ...budget, per: '1s' }] }, { n: 3 }, { grants })).plan.charges).toEqual(
      [
        { budget: 'b', each: 'ci-bot', amount: '0.3', limit: '0.3', perMs: 1000, over: 'deny' },
        { budget: 'c', grant: 'g', each: '', amount: '1', limit: '2', perMs: 5, over: 'deny' },
      ],
    );
  });

  test.each([
    [textResult('{"done": true}'), 'happened'],
    [textResult('{"done": false}'), 'absent'],
    [textResult('{}'), 'unclear'],
    [textResult('<html>'), 'unclear'],
    [textResult('{"done": false}', { isError: true }), 'unclear'],
  ])('the probe result %j is %s', async (result, finding) => {
    const { plan } = await judge(tool({ confirm: { call: { tool: 'get' }, happened: 'result.json.done' } }));
    expect(probeFinding(plan, after(result))).toBe(finding);
  });

  test('`no_effect_if` and an undo are read from the result, and a failure is a no', async () => {
    const undo = {
      if: 'result.json.id',
      call: { tool: 'cancel', args: { id: '{{ result.json.id }}', n: '{{ args.n }}' } },
    };
    const { plan } = await judge(tool({ undo, no_effect_if: 'result.json.declined' }));
    expect(hadNoEffect(plan, after(textResult('{"declined": true}')))).toBe(true);
    expect(hadNoEffect(plan, after(textResult('declined')))).toBe(false);
    expect(reversalOf(plan, after(textResult('{"id": 7}')))).toEqual({
      undo: { server: 'pay', tool: 'cancel', args: { id: 7, n: 5 } },
    });
    expect(reversalOf(plan, after(textResult('done')))).toBeUndefined();
  });

  test("a grant's expression that does not parse is named", () => {
    expect(checkGrantTerms([{ server: '*', tool: '*', if: 'args.a' }], [])).toBeUndefined();
    expect(checkGrantTerms([{ server: '*', tool: '*', if: 'args.a <' }], [])).toContain('allow[0].if');
  });
});

test.each([
  ['an argument where nobody signs in', {}, 'danger'],
  ['never an argument where users do', { oidc: { issuer: 'https://login.example.com', agents: {} } }, 'safe'],
])('in a risk rule, `user` is %s', async (_what, settings, mode) => {
  const risk = { rules: [{ name: 'root', when: { if: "user == 'root'" }, set_mode: 'danger' }] };
  expect((await judge({ risk, ...settings }, { user: 'root' })).risk).toMatchObject({ mode });
});

test.each([
  [undefined, 'deny'],
  ['alice', 'allow'],
])('`match.user` of * gives a call for the user %s: %s', async (user, decision) => {
  const call = callOf({}, { user });
  expect(await judge(policy({ match: { user: '*' } }), {}, { call })).toMatchObject({ decision });
});
