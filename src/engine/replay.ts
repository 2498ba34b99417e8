// Judges stored requests again, from what judging saw at the time. No upstream is called, and nothing is written.
import type { Rulebook, UpstreamFacts } from '../core/judgement.js';
import { callOf, factsOf, reversedBy, type StoredRequest } from '../core/record.js';
import type { Replayed, Unjudged } from '../core/replay.js';
import { ok } from '../core/result.js';
import { isRestore } from '../core/snapshot-undo.js';
import type { ToolDefinition } from '../core/upstream.js';
import type { Ledger } from '../ledger/ledger.js';
import { lookupKey } from './lookups.js';

const DEFINITIONS_KEPT = 1000;
const NOT_ASKED = 'replay asks no server';

/** `enforcing` compares with what became of an observed call, which ran, and not with what was decided of it. */
export function createReplay(ledger: Ledger, rulebook: Rulebook, { enforcing }: { enforcing: boolean }) {
  // The rulebook compiles a schema once for each object.
  const definitions = new Map<string, ToolDefinition | undefined>();
  async function definitionOf(hash: string) {
    if (definitions.size > DEFINITIONS_KEPT) definitions.clear();
    if (!definitions.has(hash)) definitions.set(hash, await ledger.definitionOf(hash));
    return definitions.get(hash);
  }

  async function upstreamOf({ record, payload }: StoredRequest): Promise<UpstreamFacts | undefined> {
    const { executor, server, tool, verdict } = record;
    if (executor === 'client')
      return { serverName: server, definition: { name: tool }, given: payload.sent?.context ?? {} };
    if (!verdict?.basis) return undefined;
    const { serverName, earlier: earlierHash } = verdict.basis;
    const definition = await definitionOf(verdict.frozen.definition);
    const earlier = earlierHash === undefined ? undefined : await definitionOf(earlierHash);
    return definition && (earlier || !earlierHash) ? { serverName, definition, earlier } : undefined;
  }

  return async function replay(stored: StoredRequest): Promise<Replayed> {
    const { record, payload } = stored;
    const { id, verdict } = record;
    if (!payload.sent) return { id, why: 'erased' };
    if (!verdict) return { id, why: 'never_judged' };
    const before = enforcing && record.observed ? 'allow' : verdict.decision;
    if (isRestore(record)) return { id, before, after: before, policy_id: null, rule: 'undo' };
    const { basis } = verdict;
    const lastGrant = record.grants.at(-1);
    const grants = lastGrant ? (await ledger.findGrant('id', lastGrant.id))?.chain : [];
    if (!basis || !grants) return { id, why: 'not_recorded' };
    const upstream = await upstreamOf(stored);
    if (!upstream) return { id, why: 'no_definition' };

    const { context = {}, withheld = context, lookups = {} } = payload.judged ?? {};
    let why: Unjudged | undefined;
    const { decision, policyId, reason } = await rulebook.judge({
      call: callOf(record, payload.sent.args),
      request: factsOf(record),
      upstream,
      history: basis.history ?? {},
      grants,
      reversal: reversedBy(record) !== undefined,
      read: () => Promise.resolve({ kind: 'not_sent', cause: NOT_ASKED }),
      lookUp(lookup) {
        const name = lookups[lookupKey(lookup)];
        if (name !== undefined) return Promise.resolve(ok(withheld[name]));
        why ??= 'needs_lookup';
        return Promise.resolve({ ok: false, problem: NOT_ASKED });
      },
      cover() {
        if (basis.covered === undefined) why ??= 'needs_snapshot';
        return Promise.resolve(basis.covered ? {} : { problem: 'No snapshot covered it.' });
      },
    });
    return why
      ? { id, why }
      : { id, before, after: decision, policy_id: policyId, rule: policyId ?? reason ?? 'none' };
  };
}
