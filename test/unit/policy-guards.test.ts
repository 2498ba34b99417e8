import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, describe, expect, test } from '@jest/globals';
import { localDisk } from '../../src/engine/local-disk.js';
import { ExactNumber } from '../../src/core/json.js';
import { createRedactor } from '../../src/policy/redact.js';
import { callOf, inputOf, judge, rulebookOf, textReply, tool } from '../support/rulebook.js';

describe('the input schema', () => {
  const check = (inputSchema, args, annotations = {}) =>
    judge({}, args, { upstream: { definition: { name: 'refund', inputSchema, annotations } } });
  const of = (a, more = {}) => ({ type: 'object', properties: { a }, ...more });

  test.each([
    [of({ type: 'integer' }), 42, '42'],
    [of({ type: 'integer' }), new ExactNumber('9007199254740993'), 1.5],
    [of({ prefixItems: [{ type: 'string' }] }), ['x'], [1]],
    [of({ items: [{ type: 'string' }] }), ['x'], [1]],
    [
      of(
        { $ref: '#/definitions/b' },
        { $schema: 'http://json-schema.org/draft-07/schema#', definitions: { b: { const: 1 } } },
      ),
      1,
      2,
    ],
    [of({ pattern: '^(a+)+$' }), 'aa', `${'a'.repeat(5000)}!`],
    [of({ type: 'string', pattern: '^(?!x)' }), 'a', 1],
    [
      of({ uniqueItems: true }),
      [{ b: 1 }, { b: 2 }],
      [
        { b: 1, c: 2 },
        { c: 2, b: 1 },
      ],
    ],
    [of({ type: 'integer' }), 1, new ExactNumber('1.000000000000000001')],
    [of({ exclusiveMinimum: 1 }), new ExactNumber('1.000000000000000001'), 1],
    [
      of({ uniqueItems: true }),
      ...['8', '7'].map((last) => ['7', last].map((end) => new ExactNumber(`796060714310146457${end}`))),
    ],
    [of({ maximum: 5, exclusiveMaximum: true }), 4, 5],
    [of({ items: { minimum: 5, exclusiveMinimum: false } }), [5], [4]],
    [of({ type: 'string', enum: ['x'], default: null }), null, 'y'],
    [of({ anyOf: [{ type: 'string' }], default: null }), null, 7],
    [of({ $ref: '#/$defs/b', default: null }, { $defs: { b: { type: 'string' } } }), null, 7],
    [of({ allOf: [{ type: 'string' }], nullable: true }), null, 7],
    [of({ type: 'string', default: 'x' }), 'y', null],
    [of({ const: { default: null, type: 'x' } }), { default: null, type: 'x' }, null],
    [of({ multipleOf: 0.01 }, { $async: true }), 19.99, 0.001],
  ])('%j', async (schema, good, bad) => {
    expect((await check(schema, { a: good })).decision).toBe('allow');
    expect(await check(schema, { a: bad })).toMatchObject({
      decision: 'deny',
      detail: expect.stringContaining('args.a'),
    });
  });

  test('a required member may be left out only if it has a default', async () => {
    const decisionFor = async (member) => (await check(of(member, { required: ['a'] }), {})).decision;
    expect([await decisionFor({ default: 'css' }), await decisionFor({ type: 'string' })]).toEqual([
      'allow',
      'deny',
    ]);
  });

  test('fills in no default, and leaves reads alone', async () => {
    expect((await check(of({ default: 1 }), {})).plan.outbound.args).toEqual({});
    expect((await check(of({ type: 'integer' }), { a: 'x' }, { readOnlyHint: true })).decision).toBe('allow');
  });

  test('a schema that is not one asks a person', async () => {
    expect((await check(of({ type: 'whole' }), { a: 1 })).decision).toBe('pending');
  });
});

describe('paths', () => {
  const top = realpathSync(mkdtempSync(`${tmpdir()}/paths-`));
  const site = `${top}/site`;
  for (const folder of ['site/sub', 'site-old/deep']) mkdirSync(`${top}/${folder}`, { recursive: true });
  symlinkSync(`${top}/site-old/deep`, `${site}/out`);
  symlinkSync(`${top}/not-yet`, `${site}/dangling`);
  symlinkSync(`${site}/sub`, `${site}/in`);
  symlinkSync(`${site}/sub`, `${top}/site-old/back`);
  symlinkSync(site, `${top}/alias`);
  afterAll(() => rmSync(top, { recursive: true }));

  const servers = [{ name: 'pay', transport: 'stdio', command: 'x' }];
  const decide = async (args, allow = site) => {
    const settings = tool({ paths: { args: ['path', 'files.path'], allow: [allow] } }, { servers });
    return (await rulebookOf(settings, { disk: localDisk }).judge(inputOf(callOf(args)))).decision;
  };

  test.each(['', '/', '/new/file', '/sub/../a', '/in/a', '/..a'])('site%s is inside', async (rest) => {
    expect(await decide({ path: site + rest })).toBe('allow');
    expect(await decide({ path: site + rest }, `${top}/alias`)).toBe('allow');
  });

  test.each([
    '/..',
    '/../site-old',
    '-old/a',
    '/out/a',
    '/out/../a',
    '/dangling',
    '-old/back',
    '/.. ',
    '/..\\a',
    '/a\0',
  ])('site%j is not', async (rest) => expect(await decide({ path: site + rest })).toBe('deny'));

  test.each(['~/a', 'a', './a', '', 7, { a: 1 }])('%j is denied', async (path) => {
    expect(await decide({ path })).toBe('deny');
  });

  test('every path of a list counts, at any depth', async () => {
    expect(await decide({ path: [site, site], files: [{ path: site }] })).toBe('allow');
    expect(await decide({ path: [site, top] })).toBe('deny');
    expect(await decide({ files: [{ path: site }, { path: top }] })).toBe('deny');
  });
});

describe('lookups and refusals', () => {
  const context = {
    id: { call: { tool: 'find', args: { name: '{{ args.name }}' } } },
    balance: {
      call: { tool: 'get', args: { id: '{{ context.id }}' } },
      value: 'result.json.left',
      pin: true,
    },
  };
  const settings = tool({ context, refuse: [{ if: 'context.balance < args.amount', reason: 'Too much' }] });
  const reader =
    (calls = []) =>
    async (call) => {
      calls.push(call);
      return textReply(call.tool === 'find' ? 'ch_1' : '{"left": 50}');
    };

  test('later lookups use earlier ones, and only pins are read again', async () => {
    const calls = [];
    const first = await judge(settings, { name: 'a', amount: 50 }, { read: reader(calls) });
    expect(first).toMatchObject({ decision: 'allow', context: { id: 'ch_1', balance: 50 } });
    await judge(
      settings,
      { amount: 50 },
      { read: reader(calls), earlierContext: { id: 'ch_0', balance: 9 } },
    );
    expect(calls.map(({ args }) => args)).toEqual([{ name: 'a' }, { id: 'ch_1' }, { id: 'ch_0' }]);
  });

  test('a refusal that holds or fails denies', async () => {
    expect(await judge(settings, { amount: 51 }, { read: reader() })).toMatchObject({ reason: 'Too much' });
    expect((await judge(settings, { amount: '1' }, { read: reader() })).decision).toBe('deny');
  });

  test.each([
    textReply('hunter2', { isError: true }),
    textReply('hunter2 is not JSON'),
    { kind: 'rpc_error', error: { code: -32603, message: 'hunter2' } },
    { kind: 'lost', cause: 'timeout' },
  ])('the reply %j denies, unquoted', async (reply) => {
    const judged = await judge(tool({ context }), {}, { read: async () => reply });
    expect(judged.decision).toBe('deny');
    expect(judged.reason).not.toContain('hunter2');
  });

  test('`optional` forgives an error result, and no lost reply', async () => {
    const optional = tool({ context: { id: { ...context.id, optional: true } } });
    const read = async () => textReply('none', { isError: true });
    expect(await judge(optional, {}, { read })).toMatchObject({ decision: 'allow', context: { id: null } });
    expect((await judge(optional)).decision).toBe('deny');
  });
});

describe('access', () => {
  const grant = (name, ...allow) => ({ id: name, name, allow, budgets: [] });
  const wide = grant('wide', { server: '*', tool: '*' });
  const small = grant('small', { server: 'pay', tool: ['refund'], if: 'args.amount < 10' });

  test.each([
    [9, 'allow'],
    [10, 'deny'],
    ['9', 'deny'],
  ])('every grant must allow: %j gives %s', async (amount, decision) => {
    expect((await judge({}, { amount }, { grants: [small, wide] })).decision).toBe(decision);
    expect((await judge({}, { amount }, { grants: [wide, small] })).decision).toBe(decision);
  });

  test('a tool is listed unless no arguments could reach it', () => {
    const hides = (match) => rulebookOf({ tools: [{ match, hide: true }] });
    expect(hides({}).lists(callOf(), {}, [])).toBe(false);
    expect(hides({ if: 'args.force' }).lists(callOf(), {}, [small])).toBe(true);
    expect(rulebookOf({}).lists(callOf({}, { tool: 'charge' }), {}, [small])).toBe(false);
  });

  test('a hidden tool is denied, except to an undo', async () => {
    expect((await judge(tool({ hide: true }))).decision).toBe('deny');
    expect((await judge(tool({ hide: true }), {}, { reversal: true })).decision).toBe('allow');
  });

  test('a stored result is withheld for a denial, and not for a need of approval', () => {
    const rulebook = rulebookOf({
      policies: [{ id: 'p', match: {}, effect: 'pending', deny: 'context.frozen' }],
    });
    expect(rulebook.forbids(inputOf(callOf()), { frozen: false })).toBeUndefined();
    expect(rulebook.forbids(inputOf(callOf()), { frozen: true })).toContain('denies');
    expect(rulebook.forbids(inputOf(callOf({ amount: 10 }), { grants: [small] }), {})).toContain('small');
  });
});

describe('redaction', () => {
  const args = {
    Card: '4242 "42"',
    nested: [{ cvc: 123, pin: 98765 }],
    note: 'card 4242 "42", code 123, order 91234',
  };

  test('masks keys at any depth and their values wherever they recur', () => {
    const redact = createRedactor(args, ['card', 'CVC', 'pin']);
    expect(redact(args)).toEqual({
      Card: '[redacted]',
      nested: [{ cvc: '[redacted]', pin: '[redacted]' }],
      note: 'card [redacted], code [redacted], order 91234',
    });
    expect(redact([JSON.stringify({ echo: args.Card }), 98765, 5])).toEqual([
      '{"echo":"[redacted]"}',
      '[redacted]',
      5,
    ]);
    expect(createRedactor(args, [])(args)).toBe(args);
  });

  const SECRET = 'pä"ß/<%41>\\n🔑';
  const ascii = (text) =>
    JSON.stringify(text).replace(
      /[^ -~]|[<>]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );

  test.each([
    ['\\u escapes', ascii],
    ['\\u escapes in capitals', (text) => ascii(text).replaceAll('00e4', '00E4').replaceAll('/', '\\/')],
    ['JSON inside JSON', (text) => JSON.stringify(ascii(text))],
    ['percent escapes', encodeURIComponent],
  ])('masks an echo with %s, and nothing around it', (_name, echo) => {
    const around = (middle) => echo(`é\n${middle}\té ${middle}`).replace(/%5B(redacted)%5D/g, '[$1]');
    expect(createRedactor({ key: SECRET }, ['key'])(around(SECRET))).toBe(around('[redacted]'));
  });

  test('masks every one of 20,000 values', () => {
    const cards = Array.from({ length: 20_000 }, (_, at) => `card-${at}.`);
    expect(createRedactor({ cards }, ['cards'])(cards.join(' '))).toBe(
      cards.map(() => '[redacted]').join(' '),
    );
  });

  test('masks values that overlap, and a text that is too costly to search', () => {
    expect(createRedactor({ key: ['abcdef', 'defghi'] }, ['key'])('<abcdefghi>')).toBe('<[redacted]>');
    const alike = Array.from({ length: 500 }, (_, at) => `${'a'.repeat(at + 4)}b`);
    expect(createRedactor({ alike }, ['alike'])(`${'a'.repeat(100_000)}b`)).toBe('[redacted]');
  });

  test('masks a value that comes back as a key', () =>
    expect(createRedactor({ key: ['k-one', 'k-two'] }, ['key'])({ 'k-one': 1, 'k-two': 2 })).toEqual({
      '[redacted] #1': 1,
      '[redacted] #2': 2,
    }));

  test.each([
    [
      { card: { additionalProperties: false } },
      { card: { 'k-4242': 1 } },
      'args.card must NOT have additional properties',
    ],
    [
      { card: { additionalProperties: { type: 'string' } } },
      { card: { 'k-4242': 1 } },
      'args.card must be string',
    ],
    [
      { by: { additionalProperties: { type: 'string' } } },
      { card: 'k/42~42', by: { 'k/42~42': 1 } },
      'args.by.[redacted] must be string',
    ],
    [
      { by: { additionalProperties: false } },
      { card: '42'.repeat(400), by: { ['42'.repeat(400)]: 1 } },
      'args.by must NOT have additional properties: "[redacted]"',
    ],
  ])('a schema error quotes nothing that is redacted: %j', async (properties, given, detail) => {
    const upstream = { definition: { name: 'refund', inputSchema: { properties } } };
    expect(await judge(tool({ redact: ['card'] }), given, { upstream })).toMatchObject({
      decision: 'deny',
      detail,
    });
  });

  test('summary and diff are made from masked arguments, and the call is not', async () => {
    const entry = {
      redact: ['card'],
      summary: '{{ upper(args.Card) }}',
      diff: { before: 'None', after: 'args.note' },
    };
    const { summary, diff, plan } = await judge(tool(entry), args);
    expect(summary).toBe('[REDACTED]');
    expect(diff).toEqual({ before: '', after: 'card [redacted], code 123, order 91234' });
    expect(plan.outbound.args).toEqual(args);
  });
});
