import type { ToolConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import { type Disk, NO_DISK } from '../core/disk.js';
import type { Profile, UpstreamFacts } from '../core/judgement.js';
import type { Call, Kind } from '../core/request.js';
import { ok } from '../core/result.js';
import { mentionsSql, renderTexts } from '../expr/index.js';
import { unevaluable } from './denial.js';
import { Files, type FilesRule } from './files.js';
import { compileGlobs, compileMatch, conditionHolds, type Names } from './match.js';
import { tokensIn } from './redact.js';
import { callScope } from './scope.js';

const DEFAULT_WINDOW_MS = 86_400_000;
const STRICTNESS: Record<Kind, number> = { read: 0, idempotent: 1, once: 2 };

/** All the `tools` entries that match one call, merged. */
export type ToolRules = Omit<ToolConfig, 'match'>;

export interface ToolFacts {
  rules: ToolRules;
  profile: Profile;
  /** The `files` of every entry whose globs fit, whatever its `if` says, since an `if` may read `on_disk`. */
  fileRules: FilesRule[];
  onDisk: { paths: string[]; links: string[] };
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
      redact: [
        ...new Set([
          ...(merged.redact ?? []),
          ...(entry.redact ?? []),
          ...(entry.mask_tokens ?? []).map(tokensIn),
        ]),
      ],
      context: { ...merged.context, ...entry.context },
    });
  }
  return merged;
}

export function annotatedKind({ definition }: UpstreamFacts): Kind {
  if (definition?.annotations?.readOnlyHint === true) return 'read';
  return definition?.annotations?.idempotentHint === true ? 'idempotent' : 'once';
}

const compileEntries = (entries: ToolConfig[]) =>
  entries.map((entry) => ({ entry, fits: compileMatch(entry.match) }));

/** What config and packs say of each tool. */
export class ToolCatalog {
  private readonly own;
  private readonly packs;
  private readonly chosen;
  readonly files;

  constructor(config: Config, disk: Disk = NO_DISK) {
    this.own = compileEntries(config.tools);
    this.packs = config.packs.map((pack) => ({
      name: pack.name,
      usesSql: mentionsSql(pack.tools),
      serves: compileGlobs(pack.servers),
      entries: compileEntries(pack.tools),
    }));
    this.chosen = new Map(config.servers.map((server) => [server.name, server.pack]));
    this.files = new Files(config, disk);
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
    return targets.ok ? ok(targets.value.map((target) => this.files.target(call.server, target))) : targets;
  }

  /** An `if` may read any part of a definition, so a change that waits counts only where it makes the kind stricter. */
  describe(call: Call, upstream: UpstreamFacts): ToolFacts {
    const offered = this.describeAs(call, upstream);
    if (!upstream.earlier) return offered;
    const accepted = this.describeAs(call, { ...upstream, definition: upstream.earlier });
    return STRICTNESS[offered.profile.kind] > STRICTNESS[accepted.profile.kind] ? offered : accepted;
  }

  private describeAs(call: Call, upstream: UpstreamFacts): ToolFacts {
    const candidates = this.candidates(call, upstream);
    const fileRules = candidates.flatMap(({ files }) => files ?? []);
    const onDisk = this.files.onDisk(fileRules, call);
    const scope = {
      on_disk: onDisk,
      ...callScope(call),
      definition: upstream.definition ?? null,
      context: upstream.given ?? {},
    };
    let problem: string | undefined;
    // An entry whose `if` fails is kept, so that what it redacts stays redacted in the denial.
    const entries = candidates.filter(({ match }) => {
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
    return { rules, profile, fileRules, onDisk, problem };
  }

  /** True only when no arguments could bring the tool back. */
  alwaysHides(call: Names, upstream: UpstreamFacts): boolean {
    const last = this.candidates(call, upstream).findLast(
      ({ hide, match }) => hide === false || (hide === true && match.if === undefined),
    );
    return last?.hide === true;
  }
}
