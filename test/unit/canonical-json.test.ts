import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { actionHash, canonicalJson, sha256 } from '../../src/core/hash.js';
import { parseJson } from '../../src/core/json.js';

const VECTORS = '../shared/data/jcs';

(existsSync(VECTORS) ? test : test.skip)(`RFC 8785's six vectors agree (skipped without ${VECTORS})`, () => {
  const names = readdirSync(`${VECTORS}/input`);
  expect(names).toHaveLength(6);
  for (const name of names) {
    const input = parseJson(readFileSync(`${VECTORS}/input/${name}`, 'utf8'));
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
