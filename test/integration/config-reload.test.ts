import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { loadConfig } from '../../src/config/load.js';
import { suspectedLoosening } from '../../src/config/loosening.js';
import { tempFolder } from '../support/gateway.js';

const folder = tempFolder();
const file = join(folder, 'countersign.yaml');
afterAll(() => rmSync(folder, { recursive: true }));

const SECTIONS = {
  servers: 'servers:\n  - name: pay\n    command: pay\n',
  agents: 'agents:\n  - name: bot\n    token: token-of-the-bot-0123456789abcdef\n',
  approvers: 'approvers:\n  - name: dev-1\n    token: token-of-dev-1-0123456789abcdef\n',
  policies:
    'policies:\n  - id: small\n    match: {}\n    effect: allow\n    deny: args.amount > 5 or args.all\n',
  tools: 'tools:\n  - match: { tool: refund }\n    kind: once\n    window: forever\n',
  budgets: 'budgets:\n  - id: daily\n    match: { tool: refund }\n    per: 1d\n    limit: 5\n',
};
const WHOLE = Object.values(SECTIONS).join('');

function version(text: string) {
  writeFileSync(file, text);
  return { config: loadConfig({ config: file, env: {} }), texts: new Map([[file, text]]) };
}

function versionIfValid(text: string) {
  try {
    return version(text);
  } catch {
    return undefined;
  }
}

test.each(
  Object.keys(SECTIONS).flatMap((last) => [
    [last, ''],
    [last, 'mode: enforce\n'],
  ]),
)('a file that ends with %s is not applied, wherever its save stops, with %j added above', (last, edit) => {
  const { [last]: end, ...others } = SECTIONS as Record<string, string>;
  const text = Object.values(others).join('') + end;
  const whole = version(text);
  const cuts = Array.from(text.trimEnd(), (_, at) => versionIfValid(edit + text.slice(0, at)));
  // The watcher has its own refusal for a config with no server.
  const valid = cuts.filter((cut) => cut?.config.servers.length);
  expect(valid.length).toBeGreaterThan(0);
  expect(valid.filter((cut) => !suspectedLoosening(whole, cut)).map(({ texts }) => texts.get(file))).toEqual(
    [],
  );
});

test.each(['agents', 'tools', 'budgets'])('a config that drops its %s is told so', (key) => {
  const after = version(WHOLE.replace(SECTIONS[key], ''));
  expect(suspectedLoosening(version(WHOLE), after)).toBe(`The config has lost its ${key}`);
});

const AGENTS_LAST = SECTIONS.servers + SECTIONS.agents;

test.each([
  ['a changed rule', WHOLE, WHOLE.replace('> 5', '> 50')],
  ['leaving observe', `${WHOLE}mode: observe\n`, WHOLE],
  [
    'removing the last of two agents',
    `${AGENTS_LAST}  - { name: b, token: token-b-0123456789abcdef }\n`,
    AGENTS_LAST,
  ],
  ['emptying budgets on purpose', WHOLE, WHOLE.replace(SECTIONS.budgets, 'budgets: []\n')],
  ['a changed rule in the last section', WHOLE, WHOLE.replace('limit: 5', 'limit: 6')],
  ['shutting every agent out', WHOLE, WHOLE.replace(SECTIONS.agents, 'agents: []\n')],
])('%s applies at once', (_name, before, after) => {
  expect(suspectedLoosening(version(before), version(after))).toBeUndefined();
});
