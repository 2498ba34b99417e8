import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { actionHash, canonicalJson, hashJson, sha256 } from '../../src/core/hash.js';
import { extended, parseJson, stringifyJson } from '../../src/core/json.js';

const VECTORS = '../shared/data/jcs';

(existsSync(VECTORS) ? test : test.skip)(`RFC 8785's six vectors agree (skipped without ${VECTORS})`, () => {
  const names = readdirSync(`${VECTORS}/input`);
  expect(names).toHaveLength(6);
  for (const name of names) {
    // One vector has more digits than a double holds, which `parseJson` would keep.
    const input = JSON.parse(readFileSync(`${VECTORS}/input/${name}`, 'utf8'));
    expect(canonicalJson(input)).toBe(readFileSync(`${VECTORS}/output/${name}`, 'utf8'));
  }
});

test('the action hash is over these exact bytes', () => {
  const call = { tool: 'refund', server: 'pay', env: 'dev', agent: 'ci-bot', args: { b: 1.0, a: ['é', -0] } };
  const bytes =
    '{"agent":"ci-bot","args":{"a":["é",0],"b":1},"env":"dev","idempotency_key":null,"server":"pay","tool":"refund"}';
  expect(actionHash(call, null)).toBe(sha256(bytes));
});

test('keys that mean something to JavaScript are data like any other', () => {
  const text = '{"__proto__":{"a":1},"constructor":2,"toJSON":{"a":1,"b":2},"z":3}';
  const shuffled = '{"z":3,"toJSON":{"b":2,"a":1},"constructor":2,"__proto__":{"a":1}}';
  expect(canonicalJson(parseJson(shuffled))).toBe(text);
});

test('the order of keys never changes the form', () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (object) => {
      expect(canonicalJson(Object.fromEntries(Object.entries(object).reverse()))).toBe(canonicalJson(object));
    }),
    { seed: 8785 },
  );
});

const hashOf = (digits) =>
  actionHash({ tool: 't', server: 's', env: 'e', agent: 'a', args: parseJson(`{"v":${digits}}`) }, null);
const bytesWith = (digits) =>
  `{"agent":"a","args":{"v":${digits}},"env":"e","idempotency_key":null,"server":"s","tool":"t"}`;

test.each([
  ['1.0', '1'],
  ['10.50', '10.5'],
  ['-0.0', '0'],
  ['1E3', '1000'],
  ['1e21', '1e+21'],
  ['1000000000000000000000', '1e+21'],
  ['9007199254740992.0', '9007199254740992'],
  ['9007199254740993', '9007199254740993'],
  ['0.10000000000000001', '0.10000000000000001'],
  ['1e400', '1e400'],
  ['1e-400', '1e-400'],
])('%s is hashed as %s', (digits, hashed) => expect(hashOf(digits)).toBe(sha256(bytesWith(hashed))));

test('every number is written back as it came, and text that looks like one stays text', () => {
  const number = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][-+]?\d{1,3})?$/);
  const text = fc.string({ unit: fc.constantFrom('"', '\\', ':', ',', '[', '1.0', '-0') });
  fc.assert(
    fc.property(number, text, number, (first, words, second) => {
      const json = `{"a":${first},"b":${JSON.stringify(words)},"c":[${second},{"__proto__":${first}}]}`;
      expect([stringifyJson(parseJson(json)), parseJson(json).b]).toEqual([json, words]);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a number that has been changed since it was read loses its spelling', () => {
  expect(stringifyJson(extended(parseJson('{"a":1.0,"b":2.0}'), { b: 3 }))).toBe('{"a":1.0,"b":3}');
});

test('a large value, which is hashed in pieces, has the hash of its canonical form', () => {
  const long = fc
    .tuple(fc.nat(3), fc.constantFrom('😀', '"\\\n', 'é😀', 'a'))
    .map(([shift, unit]) => 'x'.repeat(shift) + unit.repeat(70_000));
  const wide = fc.jsonValue({ maxDepth: 1 }).map((item) => Array(3000).fill(item));
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.oneof(long, wide, fc.jsonValue())), long, (object, text) => {
      const value = { ...object, 10: [text, undefined], 9: parseJson('1e400'), gone: undefined };
      expect(hashJson(value)).toBe(sha256(canonicalJson(value)));
    }),
    { seed: 8785, numRuns: 25 },
  );
  const halfAPair = [`${'x'.repeat(98_303)}\ud83d`, 'y'];
  expect(hashJson(halfAPair)).toBe(sha256(JSON.stringify(halfAPair)));
});
