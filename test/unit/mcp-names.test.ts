import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { aliasUri, splitAlias, splitName, toolName } from '../../src/gateway/mcp/names.js';

const name = fc.oneof(
  fc.string({ unit: fc.constantFrom('a', 'b', '_', '-', '.'), minLength: 1, maxLength: 6 }),
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 80, size: 'max' }),
);
const runs = { seed: 7, numRuns: 1000 };

test('plain names are joined unchanged', () => {
  expect(toolName('my_git-1', 'git__log')).toBe('my_git-1__git__log');
});

test("every name is one that model APIs accept, behind a client's prefix", () => {
  fc.assert(
    fc.property(name, name, (server, tool) => {
      expect(`mcp__countersign__${toolName(server, tool)}`).toMatch(/^[A-Za-z0-9_-]{1,64}$/);
    }),
    runs,
  );
});

test('a name leads back to its own server, whatever the others are called', () => {
  fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 1 }), name, (servers, tool) => {
      for (const server of servers) expect(splitName(servers, toolName(server, tool))?.server).toBe(server);
    }),
    runs,
  );
});

test.each([
  ['a__b', 'c', 'a', 'b__c'],
  ['a_', 'b', 'a', '_b'],
  ['a', 'b.c', 'a', 'b_c'],
  ['a', `${'x'.repeat(60)}1`, 'a', `${'x'.repeat(60)}2`],
])('%s and %s do not collide with %s and %s', (server, tool, otherServer, otherTool) => {
  expect(toolName(server, tool)).not.toBe(toolName(otherServer, otherTool));
});

test('an alias gives back its server and URI', () => {
  expect(splitAlias(aliasUri('my/srv', 'file:///a b/é?x#y'))).toEqual({
    server: 'my/srv',
    uri: 'file:///a b/é?x#y',
  });
  expect(splitAlias('file:///a')).toBeUndefined();
});
