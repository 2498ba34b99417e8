import { configSchema } from '../../src/config/schema.js';
import { packSchema } from '../../src/config/rules-schema.js';
import { createRulebook } from '../../src/policy/rulebook.js';

export const REQUEST = { id: 'req-1', hash: 'f'.repeat(64), created_at: '2026-01-01T00:00:00.000Z' };
export const ALLOW_ALL = [{ id: 'all', match: {}, effect: 'allow' }];

export const textResult = (text: string, more = {}) => ({ content: [{ type: 'text', text }], ...more });
export const textReply = (text: string, more = {}) => ({ kind: 'result', result: textResult(text, more) });

export const callOf = (args = {}, names = {}) => ({
  agent: 'ci-bot',
  env: 'dev',
  server: 'pay',
  tool: 'refund',
  args,
  ...names,
});

export const configOf = ({ packs = [], ...settings }) => ({
  ...configSchema.parse({ policies: ALLOW_ALL, ...settings }),
  packs: packs.map((pack) => packSchema.parse(pack)),
  sha256: '',
  files: [],
  warnings: [],
});

export const rulebookOf = (settings, options?) => createRulebook(configOf(settings), options);

export const inputOf = (call, more = {}) => ({
  call,
  request: REQUEST,
  upstream: {},
  history: {},
  grants: [],
  read: async () => ({ kind: 'not_sent', cause: 'no server' }),
  ...more,
});

/** Judges `pay.refund` with these arguments. Policy allows everything unless `settings` says otherwise. */
export const judge = (settings, args = {}, more = {}) =>
  rulebookOf(settings).judge(inputOf(callOf(args), more));

/** Settings with one `tools` entry, which matches every call. */
export const tool = (entry, settings = {}) => ({ tools: [{ match: {}, ...entry }], ...settings });
