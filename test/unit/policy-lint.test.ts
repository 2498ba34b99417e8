import { expect, test } from '@jest/globals';
import { lint } from '../../src/policy/lint.js';
import { ALLOW_ALL, configOf, tool } from '../support/rulebook.js';

const policies = (...terms) => ({
  policies: [
    ...terms.map((each, at) => ({ id: `p${at}`, match: { tool: 'a' }, effect: 'allow', ...each })),
    ...ALLOW_ALL,
  ],
});
const pair = (first, second) => policies({ match: first }, { match: second });

test.each([
  [{ policies: [] }, 'no catch-all'],
  [pair({ tool: 'get_*' }, { tool: ['get_a', 'get_b?*'], env: 'prod' }), 'p1 is shadowed by p0'],
  [policies({ deny: 'arg.amount > 1' }), 'unknown name `arg`'],
  [policies({ deny: 'args.force == true' }), 'write True'],
  [policies({ deny: 'risk.scor > 1' }), 'did you mean "score"?'],
  [policies({ deny: 'context.balance' }), 'always None'],
  [policies({ deny: "1 > 'a'" }), 'can never run'],
  [policies({ deny: '1 +' }), 'can never run'],
  [policies({ effect: 'deny', require_approval_if: 'args.a' }), 'a denial is final'],
  [policies({ match: { if: 'False' } }), 'never holds'],
  [
    {
      ...policies({ match: { server: 'pya' } }),
      servers: [{ name: 'pay', transport: 'stdio', command: 'x' }],
    },
    'did you mean "pay"?',
  ],
  [tool({ target: '{{ context }}' }), 'tools[0].target: unknown name `context`'],
  [tool({ refuse: [{ if: 'result.text', reason: 'r' }] }), 'unknown name `result`'],
  [{ risk: { vars: { a: 'amount or null' } } }, 'write None'],
])('%j warns: %s', (settings, warning) => {
  expect(lint(configOf(settings))).toEqual([expect.stringContaining(warning)]);
});

test.each([
  pair({ tool: 'get_?' }, { tool: 'get_*' }),
  pair({ tool: 'a' }, { tool: ['a', 'b'] }),
  pair({ if: 'args.a' }, { tool: 'a' }),
  policies({ deny: 'any(x.a for x in args.items)' }),
])('%j is clean', (settings) => {
  expect(lint(configOf(settings))).toEqual([]);
});
