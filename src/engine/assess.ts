import { isDeepStrictEqual } from 'node:util';
import { findAgent } from '../config/agents.js';
import { loginUrlOf } from '../config/oauth.js';
import type { ServerConfig } from '../config/schema.js';
import { isClientServer } from '../config/servers.js';
import { hashJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { Judgement, ServerCall, UpstreamFacts } from '../core/judgement.js';
import { hashTarget, hashTargets } from '../core/new-request.js';
import {
  callOf,
  factsOf,
  type Payload,
  type RequestRecord,
  reversedBy,
  routeOf,
  type Verdict,
} from '../core/record.js';
import { messageOf, needsSignIn } from '../core/result.js';
import { sizeIfLarge } from '../core/size.js';
import { shorten, visibleLine } from '../core/text.js';
import { type Grant, whyUnbound } from '../ledger/authority/grants.js';
import { reversalKey } from '../ledger/requests/reversals.js';
import type { Halt } from '../core/lifecycle.js';
import type { Assessment } from '../core/verdicts.js';
import { createRedactor, hideReplaced } from '../policy/redact.js';
import { askUpstream, noteLookups, pinnedIn, readerFor } from './lookups.js';
import type { JudgingParts, ReadingParts } from './parts.js';
import { whyStale } from './staleness.js';
import { isRestore } from '../core/snapshot-undo.js';
import { assessRestore } from './restore.js';
import { cover } from './snapshots.js';

const SUMMARY_CHARS_MAX = 500;

const hashes = new WeakMap<object, string>();

/** For things that are kept for many calls and never changed. */
function hashOnce<T extends object>(
  thing: T | undefined,
  essence: (thing: T) => unknown = (same) => same,
): string {
  if (!thing) return 'none';
  const hash = hashes.get(thing) ?? hashJson(essence(thing));
  hashes.set(thing, hash);
  return hash;
}

// Headers and environment are left out, so that rotating a credential does not void what is pending.
function destinationOf(server: ServerConfig) {
  if (server.transport === 'client') return [];
  return server.transport !== 'stdio' ? [server.base_url] : [server.command, server.args, server.cwd];
}

function rewriteOf(asked: ServerCall, { server, tool, args }: ServerCall): Verdict['rewritten'] {
  const names = Object.keys({ ...asked.args, ...args }).filter(
    (name) => !isDeepStrictEqual(asked.args[name], args[name]),
  );
  return names.length === 0 && tool === asked.tool && server === asked.server
    ? undefined
    : { server, tool, args: names };
}

type Sent = NonNullable<Payload['sent']>;
type Reached = { facts: UpstreamFacts; halt?: Halt };

async function reach(
  parts: ReadingParts,
  record: RequestRecord,
  { args, context: given }: Sent,
  grant: Grant | undefined,
  justAsked: UpstreamFacts | undefined,
): Promise<Reached> {
  const fresh = record.asked !== undefined || record.heldUntil !== undefined;
  const { config, rulebook } = parts.rules();
  const denied = (reason: string, facts = {}): Reached => ({ facts, halt: { status: 'denied', reason } });
  if (!config.servers.some(({ name }) => name === record.server))
    return denied(`The server ${record.server} is no longer in the config`);
  if (isClientServer(config, record.server) !== (record.executor === 'client'))
    return { facts: {}, halt: { status: 'stale', reason: `The transport of ${record.server} has changed` } };
  const agent = findAgent(config, record.agent);
  if (!agent) return denied(`The agent ${record.agent} is no longer in the config`);
  if (record.user !== undefined && !agent.signsIn)
    return denied(`The agent ${record.agent} no longer takes access tokens`);
  const unbound = grant && whyUnbound(grant, agent.credential);
  if (unbound) return denied(unbound);
  try {
    const ask = (again: boolean) => askUpstream(parts, routeOf(record), record.tool, { fresh: again, given });
    let facts = justAsked?.definition ? justAsked : await ask(fresh);
    // The server may have changed its tools without saying so.
    if (!fresh && (!facts.definition || rulebook.misfits(callOf(record, args), facts)))
      facts = await ask(true);
    if (facts.definition || record.observed) return { facts };
    const status = record.verdict ? 'stale' : 'denied';
    const reason = facts.withheld
      ? `This tool is new or has changed, and an approver must accept it first, with \`countersign tools ${record.server}\``
      : `The server ${record.server} has no tool of that name`;
    return { facts, halt: { status, reason } };
  } catch (error) {
    const loginUrl = needsSignIn(error) ? loginUrlOf(config, routeOf(record)) : undefined;
    return { facts: {}, halt: { status: 'failed', reason: messageOf(error), loginUrl } };
  }
}

function haltOf({ halt }: Reached, judgement: Judgement, record: RequestRecord): Halt | undefined {
  if (judgement.decision !== 'deny' || (record.observed && judgement.plan)) return halt;
  // With the server down, only a policy's own denial is the truer answer: a failed lookup is just the same outage.
  if (halt && (halt.status !== 'failed' || judgement.policyId === null)) return halt;
  return { status: 'denied', reason: judgement.reason ?? 'Policy denies it', detail: judgement.detail };
}

/** Judges a request against the config and the upstream as they are now. Nothing is written. */
export async function assess(
  parts: JudgingParts,
  record: RequestRecord,
  sent: Sent,
  { earlierContext, justAsked }: { earlierContext?: JsonObject; justAsked?: UpstreamFacts } = {},
): Promise<Assessment> {
  const { args } = sent;
  const { ledger } = parts;
  const { config, rulebook } = parts.rules();
  if (isRestore(record)) return assessRestore(config, record, args);
  const call = callOf(record, args);
  const original = reversedBy(record);
  const lastGrant = record.grants.at(-1);
  const grant = lastGrant && (await ledger.findGrant('id', lastGrant.id));
  const reached = await reach(parts, record, sent, grant, justAsked);
  const { facts } = reached;
  await rulebook.load(call, facts);
  const found = rulebook.profile(call, facts);
  const profile = {
    ...found,
    targets: hashTargets(record.server, found.targets),
    redact: [...new Set([...record.redact, ...found.redact])],
  };

  const history = profile.targets.length > 0 ? await ledger.historyOf({ ...record, ...profile }) : {};
  const noted = noteLookups();
  let covered: boolean | undefined;
  const judgement = await rulebook.judge({
    call,
    request: factsOf(record),
    upstream: facts,
    history,
    grants: lastGrant ? (grant?.chain ?? [{ ...lastGrant, allow: [], budgets: [] }]) : [],
    read: readerFor(parts, record),
    lookUp: noted.lookUp,
    async cover(wish) {
      const coverage = await cover(config, record.server, wish);
      covered = coverage.problem === undefined;
      return coverage;
    },
    earlierContext,
    reversal: original !== undefined,
    observed: record.observed,
  });
  const { context, plan } = judgement;
  const pinned = plan ? [...Object.keys(facts.given ?? {}), ...pinnedIn(plan).map(({ name }) => name)] : [];
  const pins = Object.fromEntries(pinned.map((name) => [name, hashJson(context[name] ?? null)]));
  const watches = plan ? rulebook.watches(call, facts) : [];
  const ownKey =
    plan?.effectKey === undefined || profile.kind === 'read'
      ? undefined
      : hashJson(['effect', plan.effectKey]);
  const effectKey = original === undefined ? ownKey : reversalKey(original);
  const sentSha256 = hashJson(plan?.outbound ?? null);

  const halt = haltOf(reached, judgement, record) ?? (await whyStale(parts, record, profile, watches, pins));

  const mask = createRedactor(args, profile.redact);
  const replaced = hideReplaced(judgement, mask);
  const shown = profile.redact.length === 0 ? found : rulebook.profile({ ...call, args: mask(args) }, facts);

  return {
    profile: { ...profile, redact: [...new Set([...profile.redact, ...replaced.names])] },
    verdict: {
      decision: judgement.decision,
      policyId: judgement.policyId,
      risk: judgement.risk,
      reversible: judgement.reversible,
      rule: judgement.rule,
      configSha256: config.sha256,
      pins,
      frozen: {
        definition: hashOnce(facts.definition),
        address: hashOnce(
          config.servers.find(({ name }) => name === plan?.outbound.server),
          destinationOf,
        ),
        kind: profile.kind,
        effectKey: effectKey ?? 'none',
        call: sentSha256,
      },
      sentSha256,
      rewritten: plan && rewriteOf(call, plan.outbound),
      effectKey,
      probed: plan?.confirm !== undefined,
      contextBytes: sizeIfLarge(context),
      basis: {
        serverName: facts.serverName,
        earlier: facts.earlier && hashOnce(facts.earlier),
        history: Object.keys(history).length > 0 ? history : undefined,
        covered,
      },
    },
    snapshot: judgement.snapshot,
    targets: found.targets
      .filter((name) => shown.targets.includes(name))
      .map((name) => ({ name, hash: hashTarget(record.server, name) })),
    matched: judgement.matched,
    reason: judgement.reason,
    unchecked: judgement.unchecked,
    summary:
      judgement.summary === undefined
        ? undefined
        : shorten(visibleLine(mask(judgement.summary)), SUMMARY_CHARS_MAX),
    judged: {
      context,
      detail: judgement.detail,
      diff: replaced.diff,
      onDisk: judgement.onDisk,
      plan,
      watches,
      ...noted.beside(context),
    },
    halt,
  };
}
