import type { ToolConfig } from '../config/rules-schema.js';
import { canonicalJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { UpstreamFacts, Watch } from '../core/judgement.js';
import type { Call } from '../core/request.js';
import { expressionsIn, readsOf } from '../expr/index.js';
import { fillLookup, type LookupRule } from './lookups.js';
import { patternsOf } from './match.js';
import { callScope } from './scope.js';
import { mergeEntries, type ToolCatalog, type ToolRules } from './tools.js';

const PLAIN_ARGUMENT = /^\{\{\s*args\.(\w+)\s*\}\}$/;

const seenLookups = (rules: ToolRules) =>
  Object.entries(rules.context ?? {}).filter(([, rule]) => rule.pin === 'seen');

const namesIn = (template: unknown) =>
  new Set(expressionsIn(template).flatMap((source) => [...readsOf(source)]));

/** Of several targets, such as a move's two ends, a lookup reads those made from most of its own arguments. */
function targetsRead(rule: LookupRule, target: ToolRules['target']): string[] {
  const names = namesIn(rule.call.args);
  const templates = [target ?? []].flat();
  const shared = templates.map((template) => [...namesIn(template)].filter((name) => names.has(name)).length);
  return templates.filter((_template, index) => shared[index] === Math.max(...shared));
}

function watchesOf(
  catalog: ToolCatalog,
  name: string,
  rule: LookupRule,
  target: ToolRules['target'],
  call: Call,
): Watch[] {
  const lookup = fillLookup(name, rule, call.server, callScope(call));
  const targets = catalog.targetsOf(targetsRead(rule, target), call);
  return lookup.ok && targets.ok ? targets.value.map((each) => ({ target: each, lookup: lookup.value })) : [];
}

/** The write's names for a read's arguments: `{ id: "{{ args.charge }}" }` says that `id` is `charge`. */
function asWriteArguments(rule: LookupRule, args: JsonObject): JsonObject {
  const renamed = Object.entries(rule.call.args).flatMap(([key, template]): [string, unknown][] => {
    const name = typeof template === 'string' ? PLAIN_ARGUMENT.exec(template)?.[1] : undefined;
    return name !== undefined && Object.hasOwn(args, key) ? [[name, args[key]]] : [];
  });
  return { ...args, ...Object.fromEntries(renamed) };
}

/** For each tool that an entry with a `pin: seen` lookup names, all that is said of that tool. */
function watchedTools(catalog: ToolCatalog, call: Call, upstream: UpstreamFacts): ToolRules[] {
  const merged = (entry: ToolConfig, tool: string): ToolRules[] => {
    const candidates = catalog.candidates({ ...call, tool }, upstream);
    if (!candidates.includes(entry)) return [];
    return [mergeEntries(candidates.filter((each) => each === entry || each.match.if === undefined))];
  };
  return catalog
    .entriesOn(call.server, upstream)
    .filter(({ entry }) => seenLookups(entry).length > 0)
    .flatMap(({ entry }) => patternsOf(entry.match.tool).flatMap((tool) => merged(entry, tool)));
}

/** A read of several things at once: each of its `paths` is a `path`. */
const singleReads = (read: Call): Call[] =>
  Object.entries(read.args).flatMap(([key, items]) =>
    Array.isArray(items) && key.endsWith('s')
      ? items.map((item: unknown) => ({ ...read, args: { [key.slice(0, -1)]: item } }))
      : [],
  );

function shownByRead(catalog: ToolCatalog, write: ToolRules, read: Call, targets: string[]): Watch[] {
  return seenLookups(write).flatMap(([name, rule]) => {
    if (rule.call.tool === read.tool && (rule.call.server ?? read.server) === read.server) {
      return watchesOf(catalog, name, rule, write.target, {
        ...read,
        args: asWriteArguments(rule, read.args),
      });
    }
    return [read, ...singleReads(read)]
      .flatMap((each) => watchesOf(catalog, name, rule, write.target, each))
      .filter((watch) => targets.includes(watch.target));
  });
}

export function findWatches(catalog: ToolCatalog, call: Call, upstream: UpstreamFacts): Watch[] {
  const { rules, profile } = catalog.describe(call, upstream);
  const watches =
    profile.kind === 'read'
      ? watchedTools(catalog, call, upstream).flatMap((write) =>
          shownByRead(catalog, write, call, profile.targets),
        )
      : seenLookups(rules).flatMap(([name, rule]) => watchesOf(catalog, name, rule, rules.target, call));
  return [...new Map(watches.map((watch) => [canonicalJson(watch), watch])).values()];
}
