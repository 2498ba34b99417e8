import { describe, expect, test } from '@jest/globals';
import { ExactNumber, parseJson } from '../../src/core/json.js';
import { checkExpression, checkTemplate, compileGlob, evaluate, render } from '../../src/expr/index.js';

const args =
  parseJson(`{"n": 7, "text": "héllo😀", "list": [1, 2, 3], "none": null, "from": "a", "secret": "hunter2",
  "id": 9007199254740993, "rows": [{"v": 1}, {"v": 5}], "__proto__": {"own": true}}`);
const scope = { args };

test.each([
  ['1 + 2 * 3 - 4 / 8', 6.5],
  ['[-7 % 3, 7 % -3, 5.5 % 2, -2 ** 2, 2 ** -1, 2 ** 3 ** 2, True + True]', [2, -2, 1.5, -4, 0.5, 512, 2]],
  ['[1_000, 0x10, 0o17, 0b11, 1e3, .5, 100. * 2, "1. x"]', [1000, 16, 15, 3, 1000, 0.5, 200, '1. x']],
  ['[not 0 and 0, not 1 or 5, not 1 == 2, 0 or "" or None, 1 and "x"]', [0, 5, true, null, 'x']],
  ['[1 < 2 < 3, 3 > 2 > 2, (3 > 2) > 0, 1 < 0 < missing]', [true, false, true, false]],
  [
    "[True == 1, '1' == 1, None == 0, [1, [2]] == [1.0, [2]], [1, 2] < [1, 3]]",
    [true, false, false, true, true],
  ],
  ["['\\uffff' < '😀', 'll' in args.text, 4 not in args.list, 'n' in args]", [true, true, true, true]],
  ['[round(0.5), round(1.5), round(-2.5), round(2.675, 2), round(1250, -2)]', [0, 2, -2, 2.67, 1200]],
  ['[floor(-1.5), ceil(1.2), sqrt(9), log(8, 2), abs(-3), min(3, 1), max([1, 4])]', [-2, 2, 3, 3, 3, 1, 4]],
  ["['a' 'b' + 'c' * 2, r'\\d\\n', '\\d\\x41\\101\\n']", ['abcc', '\\d\\n', '\\dAA\n']],
  ["[args.from, args['n'], args.list[-1], args.list[9], args.gone.deeper]", ['a', 7, 3, null, null]],
  ["[args.get('gone', 1), args.get('none', 1), len(args.text), args.text[-1]]", [1, null, 6, '😀']],
  ['[any(r.v > 4 for r in args.rows), all(r.v > 4 for r in args.rows), all([])]', [true, false, true]],
  ['sum(a * b for a in args.list if a > 1 for b in args.list)', 30],
  ['list(sum(x for x in args.list) + x for x in [10, 20])', [16, 26]],
  ['any(1 / x for x in [1, 0])', true],
  ["[matches('ab12', r'\\d+$'), capture('ref=e7', r'=(\\w+)'), capture('x', 'y')]", [true, 'e7', null]],
  [
    "[matches('a+b', re_escape('a+b')), 'A/b'.lower().split('/'), '-'.join(['a', 'b'])]",
    [true, ['a', 'b'], 'a-b'],
  ],
  ["[normpath('/a//b/../c/'), normpath('/'), startswith('ab', ['x', 'a'])]", ['/a/c', '/', true]],
  ["git_blob_sha('hello\\n')", 'ce013625030ba8dba906f756967f9e9ca394464a'],
  ['[args.id == 9007199254740993, args.id == 9007199254740992, args.id > 2 ** 53]', [true, false, true]],
  [
    '[1.000000000000000001 > 1, 1.000000000000000001 == 1.000000000000000002, 1.50 == 1.5]',
    [true, false, true],
  ],
  ['1.000000000000000001 * 3 - 1', new ExactNumber('2.000000000000000003')],
  ['abs(-.1000000000000000000001)', new ExactNumber('0.1000000000000000000001')],
  ['[floor(0.99999999999999999999), ceil(1.000000000000000001), round(2.500000000000000001)]', [0, 2, 3]],
  [
    '[round(0.125000000000000000001, 2), -1.000000000000000001 % 1 < 1, 1.000000000000000001 / 2]',
    [0.13, true, 0.5],
  ],
  ['floor(args.id)', new ExactNumber('9007199254740993')],
  ['args.id + 0.5', new ExactNumber('9007199254740993.5')],
  ['args.id + 1', new ExactNumber('9007199254740994')],
  [
    "[args.constructor, args['toString'], 'valueOf' in args, args['__proto__'].own]",
    [null, null, false, true],
  ],
  ['  1 +  # a comment\n  2', 3],
])('%s', (source, value) => {
  expect(evaluate(source, scope)).toEqual({ ok: true, value });
});

test.each([
  ['true', 'write True'],
  ['constructor', 'unknown name'],
  ['1 / 0', 'division by zero'],
  ['log(0)', 'above zero'],
  ['sqrt(-1)', 'not a real number'],
  ['args.secret > 1', 'a string cannot be ordered against a number'],
  ['args.gone > 1', 'None cannot be ordered'],
  ['args.secret.length', 'a string has no fields'],
  ["matches('a', args.secret + '(')", 'not valid RE2'],
  ["'a' * 10 ** 9", 'repetition'],
  ['9 ** 9 ** 9', 'too large'],
  ['[[[0] * 9999] * 9999] * 9999', 'steps'],
  ["sum(1 for a in 'x' * 9999 for b in 'x' * 9999)", 'steps'],
  ["replace('a' * 99999, 'a', 'b' * 99999)", 'builds text'],
  ["matches('a' * 99999, '[ab]{999}')", 'steps'],
])('%s fails when reached, and quotes no value', (source, problem) => {
  const outcome = evaluate(source, scope);
  expect(outcome).toEqual({ ok: false, problem: expect.stringContaining(problem) });
  expect(JSON.stringify(outcome)).not.toContain('hunter2');
});

test.each([
  ['1 +', 3],
  ['a = 1', 2],
  ['a) + (b', 0],
  ['False and 7 // 2', 12],
  ['1 if a else 2', 0],
  ['a is None', 2],
  ['a | b', 2],
  ['{1: 2}', 0],
  ["f'{a}'", 0],
  ['[a for a in b]', 0],
  ['lambda: 1', 0],
  ['max(*a)', 4],
  ['max(a, key=b)', 10],
  ['a and open(b)', 6],
  ['args.__class__', 5],
  ['__import__', 0],
  ['a[1:]', 2],
  ["a or matches(b, '(?=c)')", 5],
  ['007', 0],
  [' ', 0],
])('%j is refused at load, at offset %i', (source, offset) => {
  expect(checkExpression(source)).toMatchObject({ offset });
});

test('length and nesting are bounded, on both sides of the line', () => {
  expect(checkExpression('1'.padEnd(10_000))).toBeUndefined();
  expect(checkExpression('1'.padEnd(10_001))?.message).toContain('longer');
  expect(checkExpression(`${'('.repeat(98)}1${')'.repeat(98)}`)).toBeUndefined();
  for (const deep of [
    `${'('.repeat(99)}1${')'.repeat(99)}`,
    `${'not '.repeat(101)}1`,
    `${'-'.repeat(101)}1`,
  ]) {
    expect(checkExpression(deep)?.message).toContain('nested');
  }
});

test('patterns that make other engines backtrack are answered', () => {
  const hostile = { text: `${'a'.repeat(50_000)}!` };
  expect(evaluate("matches(text, '(a+)+$')", hostile)).toEqual({ ok: true, value: false });
  expect(evaluate("glob(text, '*a*a*a*a*a*a*a*b')", hostile)).toEqual({ ok: true, value: false });
});

test.each([
  ['*', 'a/b.c\n', true],
  ['get_*', 'Get_x', false],
  ['a?c', 'a😀c', true],
  ['a*a', 'a', false],
  ['[a-c]x', 'bx', true],
  ['[!a-c]x', 'bx', false],
  ['[^a]', '^', true],
  ['[]]', ']', true],
  ['[!]', '[!]', true],
  ['[c-a]', 'b', false],
  ['[*]', 'x', false],
  ['a[', 'a[', true],
  ['{a,b}', 'a', false],
  ['\\*', '\\x', true],
])('the glob %j on %j is %s', (pattern, text, expected) => {
  expect(compileGlob(pattern)(text)).toBe(expected);
});

describe('templates', () => {
  test('one hole keeps its type, None leaves a field out, and text is text', () => {
    const template = {
      a: '{{ args.list }}',
      b: '{{ args.gone }}',
      c: ['#{{ args.id }} {{ "}}" }}'],
      d: null,
    };
    expect(render(template, scope)).toEqual({
      ok: true,
      value: { a: [1, 2, 3], c: ['#9007199254740993 }}'], d: null },
    });
  });

  test('what a hole gives is not filled again', () => {
    expect(render('{{ a }}!', { a: '{{ b }}', b: 1 })).toEqual({ ok: true, value: '{{ b }}!' });
  });

  test('a fault is placed within the whole template', () => {
    expect(checkTemplate('ab {{ a }} {{ nope(1) }}')).toEqual({
      message: 'unknown function `nope`',
      offset: 14,
    });
    expect(checkTemplate('ab {{ a')).toMatchObject({ offset: 3 });
  });
});
