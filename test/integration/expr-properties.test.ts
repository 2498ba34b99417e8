import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { checkExpression, compileGlob, evaluate, render } from '../../src/expr/index.js';

const seed = Number(process.env.SEED ?? 4);
const numRuns = Number(process.env.RUNS ?? 1500);
const withPython = spawnSync('python3', ['--version']).status === 0 ? test : test.skip;

function askPython(program: string, input: unknown) {
  const options = { input: JSON.stringify(input), encoding: 'utf8', maxBuffer: 1e8 } as const;
  return JSON.parse(spawnSync('python3', ['-c', program], options).stdout);
}

const spaced = (...parts) => fc.tuple(...parts).map((words) => words.join(' '));
const one = fc.constantFrom;

/** Mostly without brackets, so that precedence is put to the test. */
const { expression } = fc.letrec((tie) => ({
  atom: one(
    '0',
    '1',
    '2',
    '7',
    '2.5',
    '0.1',
    '3',
    '12',
    'True',
    'False',
    'None',
    "''",
    "'ab'",
    '[1, 2]',
    '[]',
  ),
  expression: fc.oneof(
    { maxDepth: 3 },
    tie('atom'),
    spaced(tie('expression'), one('+', '-', '*', '/', '%'), tie('expression')),
    spaced(
      tie('expression'),
      one('and', 'or', '<', '<=', '==', '!=', '>', 'in', 'not in'),
      tie('expression'),
    ),
    spaced(one('not', '-', '+'), tie('expression')),
    spaced(
      one('(', 'abs(', 'round(', 'floor(', 'ceil(', 'len(', 'max(1,', 'min(2.5,'),
      tie('expression'),
      one(')'),
    ),
    spaced(one('('), tie('expression'), one(') ** 2', ') ** -1')),
  ),
}));

const PYTHON_EVALUATOR = `
import json, sys, warnings
from math import floor, ceil
warnings.simplefilter('ignore')
def run(source):
    try: return {'value': eval(source)}
    except Exception as error: return {'error': str(error)}
print(json.dumps([run(source) for source in json.load(sys.stdin)]))`;

withPython("values and errors are Python's own (needs python3)", () => {
  const sources = fc.sample(expression, { seed, numRuns });
  const answers = askPython(PYTHON_EVALUATOR, sources);
  const rounded = (value) => (typeof value === 'number' ? Number(value.toPrecision(12)) + 0 : value);
  let values = 0;
  sources.forEach((source, index) => {
    const [ours, python] = [evaluate(source, {}), answers[index]];
    // JSON has one kind of number, so here 2.0 repeats a string as 2 does.
    if (python.error?.includes("non-int of type 'float'")) return;
    // There is no % formatting.
    if (!ours.ok && ours.problem.startsWith('% does not work on a string')) return;
    expect([source, ours.ok ? rounded(ours.value) : 'error']).toEqual([
      source,
      'error' in python ? 'error' : rounded(python.value),
    ]);
    if (ours.ok) values++;
  });
  expect(values).toBeGreaterThan(numRuns / 4);
});

withPython("globs are Python's fnmatch (needs python3)", () => {
  const text = (letters: string, maxLength: number) => fc.string({ unit: one(...letters), maxLength });
  const pairs = fc.sample(fc.tuple(text('ab-]!^', 3), text('ab**?[[]]!-^\\', 6)), {
    seed,
    numRuns: numRuns * 4,
  });
  const program =
    'import json, sys, fnmatch; print(json.dumps([fnmatch.fnmatchcase(*p) for p in json.load(sys.stdin)]))';
  const answers = askPython(program, pairs);
  expect(pairs.filter(([name, pattern], index) => compileGlob(pattern)(name) !== answers[index])).toEqual([]);
});

test('no source throws, and a fault lies within its source', () => {
  const pieces = one(
    ...'()[]{}.,:\'"\\#\n*-=1a '.split(''),
    'not ',
    ' for ',
    ' in ',
    ' if ',
    'max',
    '__',
    '😀',
  );
  fc.assert(
    fc.property(fc.string({ unit: pieces, maxLength: 14 }), (source) => {
      const problem = checkExpression(source);
      if (!problem) return void evaluate(source, { a: [1] });
      expect(problem.offset).toBeGreaterThanOrEqual(0);
      expect(problem.offset).toBeLessThanOrEqual(source.length);
      expect(problem.message).not.toContain('too deep');
      expect(evaluate(source, {}).ok).toBe(false);
    }),
    { seed, numRuns },
  );
});

test('no chain of fields leaves the data', () => {
  const key = one('constructor', '__proto__', 'prototype', 'length', 'toString', 'digits', 'a', 0);
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 2 }), fc.array(key, { minLength: 1, maxLength: 4 }), (a, keys) => {
      const outcome = evaluate(`args${keys.map((each) => `[${JSON.stringify(each)}]`).join('')}`, {
        args: { a },
      });
      if (!outcome.ok || outcome.value === null || typeof outcome.value === 'string') return;
      expect(JSON.stringify({ a })).toContain(JSON.stringify(outcome.value));
    }),
    { seed, numRuns },
  );
});

test('any JSON value equals its copy, and passes through a template unchanged', () => {
  fc.assert(
    fc.property(fc.json(), (text) => {
      const scope = { a: JSON.parse(text), b: JSON.parse(text) };
      expect(evaluate('a == b and a in [b]', scope)).toEqual({ ok: true, value: true });
      expect(render(['{{ a }}'], scope)).toEqual({ ok: true, value: [scope.b] });
    }),
    { seed, numRuns: 300 },
  );
});
