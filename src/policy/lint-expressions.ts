import { suggest } from '../config/problem.js';
import type { RiskConfig, ToolConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import { STATUSES } from '../core/request.js';
import { checkExpression, evaluate, expressionsIn, readsOf, unknownName } from '../expr/index.js';
import { riskExpressions } from './risk.js';
import { NAMES } from './scope.js';

/** Some expressions, where they stand, and the names that they can see there. */
type Site = [place: string, sources: (string | boolean | undefined)[], names: string[]];

const FIELDS = {
  request: ['id', 'hash', 'created_at'],
  risk: ['mode', 'score', 'reasons', 'rules'],
  result: ['text', 'json', 'rows', 'structured', 'content', 'is_error'],
  history: [...STATUSES],
  on_disk: ['paths', 'links'],
};
/** In `risk`, any other name may be one of the call's arguments. */
const NEVER_ARGUMENTS = ['true', 'false', 'null', 'none', 'risk', 'risk_mode', 'risk_score'];

function toolSites(entry: ToolConfig, at: string): Site[] {
  const { context = {}, refuse = [], confirm, undo, diff } = entry;
  const undoIf = readsOf(undo?.if ?? '').has('result') ? NAMES.result : NAMES.lookup;
  return [
    [`${at}.match.if`, [entry.match.if], NAMES.entry],
    [`${at}.target`, expressionsIn(entry.target), NAMES.call],
    ...Object.entries(context).flatMap(([name, { call, value }]): Site[] => [
      [`${at}.context.${name}.call`, expressionsIn(call.args), NAMES.lookup],
      [`${at}.context.${name}.value`, [value], NAMES.result],
    ]),
    [`${at}.snapshot`, expressionsIn(entry.snapshot), NAMES.lookup],
    [`${at}.reversible`, [entry.reversible], NAMES.lookup],
    ...refuse.map((rule, index): Site => [`${at}.refuse[${index}].if`, [rule.if], NAMES.decision]),
    [`${at}.summary`, expressionsIn(entry.summary), NAMES.decision],
    [`${at}.why_ask`, expressionsIn(entry.why_ask), NAMES.decision],
    [`${at}.diff`, [diff?.before, diff?.after, diff?.within], NAMES.decision],
    [`${at}.effect_key`, expressionsIn(entry.effect_key), NAMES.decision],
    [`${at}.instead`, expressionsIn(entry.instead?.args), NAMES.decision],
    [`${at}.confirm.call`, expressionsIn(confirm?.call.args), NAMES.decision],
    [`${at}.confirm.happened`, [confirm?.happened], NAMES.result],
    [`${at}.error_if`, [entry.error_if], NAMES.result],
    [`${at}.no_effect_if`, [entry.no_effect_if], NAMES.result],
    [`${at}.undo.if`, [undo?.if], undoIf],
    [`${at}.undo`, expressionsIn([undo?.call.args, undo?.afterwards?.args]), NAMES.result],
  ];
}

function riskSite(risk: RiskConfig): Site {
  const sources = riskExpressions(risk);
  const read = sources.flatMap((source) => [...readsOf(source)]);
  const possible = read.filter((name) => !NEVER_ARGUMENTS.includes(name));
  return ['risk', sources, [...NAMES.risk, ...Object.keys(risk.vars), ...possible]];
}

function sitesOf(config: Config): Site[] {
  return [
    ...(config.policies ?? []).flatMap((policy): Site[] => [
      [`policy ${policy.id}: match.if`, [policy.match.if], NAMES.decision],
      [`policy ${policy.id}: deny`, [policy.deny], NAMES.decision],
      [`policy ${policy.id}: require_approval_if`, [policy.require_approval_if], NAMES.decision],
    ]),
    riskSite(config.risk),
    ...config.tools.flatMap((entry, index) => toolSites(entry, `tools[${index}]`)),
    // A pack for the hook reads a context that no lookup names.
    ...config.packs
      .filter(({ hook }) => !hook)
      .flatMap(({ name, tools }) =>
        tools.flatMap((entry, index) => toolSites(entry, `pack ${name}: tools[${index}]`)),
      ),
    ...config.budgets.map(({ id, match, sum, each }): Site => [
      `budget ${id}`,
      [match.if, sum, each],
      NAMES.decision,
    ]),
  ];
}

function problemsOf(source: string, names: string[], fields: Map<string, string[]>): string[] {
  const unparsed = checkExpression(source);
  if (unparsed) return [`can never run: ${unparsed.message}`];
  const reads = [...readsOf(source)];
  const constant = reads.length === 0 ? evaluate(source, {}) : undefined;
  if (constant && !constant.ok) return [`can never run: ${constant.problem}`];
  return reads.flatMap((read) => {
    const [name = '', field] = read.split('.');
    if (field === undefined) {
      if (names.includes(name)) return [];
      return NEVER_ARGUMENTS.includes(name)
        ? unknownName(name)
        : `${unknownName(name)}; known here: ${names.join(', ')}`;
    }
    const known = fields.get(name);
    return !known || known.includes(field) ? [] : `\`${read}\` is always None${suggest(field, known)}`;
  });
}

export function lintExpressions(config: Config): string[] {
  const entries = [...config.tools, ...config.packs.flatMap((pack) => pack.tools)];
  const context = entries.flatMap((entry) => [
    ...Object.keys(entry.context ?? {}),
    ...(entry.snapshot ? ['snapshot'] : []),
  ]);
  const fields = new Map(Object.entries({ ...FIELDS, context }));
  // The caller of a client server may give any context.
  if (config.servers.some(({ transport }) => transport === 'client')) fields.delete('context');
  return sitesOf(config).flatMap(([place, sources, names]) =>
    sources
      .filter((source) => typeof source === 'string')
      .flatMap((source) => problemsOf(source, names, fields))
      .map((problem) => `${place}: ${problem}`),
  );
}
