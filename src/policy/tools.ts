import { absolute } from '../config/paths.js';
import type { ToolConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import type { Profile, UpstreamFacts } from '../core/judgement.js';
import type { Call, Kind } from '../core/request.js';
import { ok } from '../core/result.js';
import { renderTexts } from '../expr/index.js';
import { unevaluable } from './denial.js';
import { compileGlobs, compileMatch, conditionHolds, type Names } from './match.js';
import { callScope } from './scope.js';

const DEFAULT_WINDOW_MS = 86_400_000;
const FILE = 'file:';

/** All the `tools` entries that match one call, merged. */
export type ToolRules = Omit<ToolConfig, 'match'>;

export interface ToolFacts {
  rules: ToolRules;
  profile: Profile;
  /** Set when an entry's `if` or the target cannot be evaluated; judging then denies. */
  problem?: string;
}

export function mergeEntries(entries: ToolConfig[]): ToolRules {
  const merged: ToolRules = {};
  for (const entry of entries) {
    const given = Object.entries<unknown>(entry).filter(
      ([key, value]) => key !== 'match' && value !== undefined,
    );
    Object.assign(merged, Object.fromEntries(given), {
      refuse: [...(merged.refuse ?? []), ...(entry.refuse ?? [])],
      redact: [...new Set([...(merged.redact ?? []), ...(entry.redact ?? [])])],
      context: { ...merged.context, ...entry.context },
    });
  }
  return merged;
}

export function annotatedKind({ definition }: UpstreamFacts): Kind {
  if (definition?.annotations?.readOnlyHint === true) return 'read';
  return definition?.annotations?.idempotentHint === true ? 'idempotent' : 'once';
}

/** One name for a file, whether the agent wrote its path in full, from the base folder or from `~`. */
const anchorTarget = (target: string, folder: string | undefined): string =>
  folder !== undefined && target.startsWith(FILE)
    ? FILE + absolute(folder, target.slice(FILE.length))
    : target;

const compileEntries = (entries: ToolConfig[]) =>
  entries.map((entry) => ({ entry, fits: compileMatch(entry.match) }));

/** What config and packs say of each tool. */
export class ToolCatalog {
  private readonly own;
  private readonly packs;
  private readonly chosen;
  private readonly folders;

  constructor(config: Config) {
    this.own = compileEntries(config.tools);
    this.packs = config.packs.map((pack) => ({
      name: pack.name,
      serves: compileGlobs(pack.servers),
      entries: compileEntries(pack.tools),
    }));
    this.chosen = new Map(config.servers.map((server) => [server.name, server.pack]));
    this.folders = new Map(Object.entries(config.baseFolders ?? {}));
  }

  packOf(server: string, { serverName }: UpstreamFacts) {
    const chosen = this.chosen.get(server);
    if (chosen !== undefined) return this.packs.find((pack) => chosen !== 'none' && pack.name === chosen);
    return serverName === undefined ? undefined : this.packs.find((pack) => pack.serves(serverName));
  }

  /** Every entry that could apply on this server, the pack's first. */
  entriesOn(server: string, upstream: UpstreamFacts) {
    return [...(this.packOf(server, upstream)?.entries ?? []), ...this.own];
  }

  /** The entries whose globs fit, whatever their `if` says. */
  candidates(call: Names, upstream: UpstreamFacts): ToolConfig[] {
    return this.entriesOn(call.server, upstream)
      .filter(({ fits }) => fits(call))
      .map(({ entry }) => entry);
  }

  targetsOf(templates: ToolRules['target'], call: Call) {
    const targets = renderTexts(templates ?? [], callScope(call));
    const folder = this.folders.get(call.server);
    return targets.ok ? ok(targets.value.map((target) => anchorTarget(target, folder))) : targets;
  }

  describe(call: Call, upstream: UpstreamFacts): ToolFacts {
    const scope = callScope(call);
    let problem: string | undefined;
    // An entry whose `if` fails is kept, so that what it redacts stays redacted in the denial.
    const entries = this.candidates(call, upstream).filter(({ match }) => {
      const applies = conditionHolds(match.if, scope);
      if (!applies.ok) problem ??= unevaluable('The `if` of a tools entry', applies.problem);
      return !applies.ok || applies.value;
    });
    const rules = mergeEntries(entries);
    const kind = problem === undefined ? (rules.kind ?? annotatedKind(upstream)) : 'once';
    const targets = this.targetsOf(rules.target, call);
    if (!targets.ok) problem ??= unevaluable("The tool's target", targets.problem);
    const profile = {
      kind,
      window: rules.window ?? DEFAULT_WINDOW_MS,
      targets: targets.ok ? [...new Set(targets.value)] : [],
      redact: rules.redact ?? [],
    };
    return { rules, profile, problem };
  }

  /** True only when no arguments could bring the tool back. */
  alwaysHides(call: Names, upstream: UpstreamFacts): boolean {
    const last = this.candidates(call, upstream).findLast(
      ({ hide, match }) => hide === false || (hide === true && match.if === undefined),
    );
    return last?.hide === true;
  }
}
