// An undo from a snapshot is a request like any other, but no upstream and no policy has a part in it.
import type { Config } from '../config/schema.js';
import { countChanges, type UndoPlan } from '../core/disk-changes.js';
import { hashJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { Halt } from '../core/lifecycle.js';
import type { RequestRecord } from '../core/record.js';
import { planLines } from '../core/snapshot-undo.js';
import type { Assessment } from '../core/verdicts.js';
import type { Report } from '../ledger/requests/outcomes.js';
import { approvalRule } from '../policy/policies.js';
import { snapshotsOf, withRestore } from './snapshots.js';

export const RESTORE_PROFILE = {
  kind: 'once',
  window: 0,
  targets: [],
  redact: [],
} satisfies Assessment['profile'];

const requestsIn = (args: JsonObject) => ({ requests: args.requests as string[] });

async function whyNot(config: Config, args: JsonObject): Promise<Halt | undefined> {
  const plan = await snapshotsOf(config).planUndo(requestsIn(args));
  if (!plan.ok) return { status: 'failed', reason: 'Its snapshot cannot be used', detail: plan.message };
  const { changes, left } = plan.value;
  if (countChanges(changes) > 0 || left.length === 0) return undefined;
  const detail = planLines(plan.value, 20).slice(2).join('').trim();
  return { status: 'stale', reason: 'State changed, read it again: nothing can be put back', detail };
}

export async function assessRestore(
  config: Config,
  record: RequestRecord,
  args: JsonObject,
): Promise<Assessment> {
  const outbound = { server: record.server, tool: record.tool, args };
  const call = hashJson(outbound);
  const { requests } = requestsIn(args);
  return {
    profile: RESTORE_PROFILE,
    verdict: {
      decision: 'allow',
      policyId: null,
      risk: { mode: 'safe', score: config.risk.modes.safe?.score ?? 0, reasons: [] },
      reversible: true,
      rule: approvalRule(config.approvals),
      configSha256: config.sha256,
      pins: {},
      frozen: { definition: 'none', address: 'none', kind: 'once', effectKey: 'none', call },
      sentSha256: call,
      probed: false,
    },
    matched: 'none',
    reason: null,
    summary: `Undo ${requests.length === 1 ? `request ${requests[0]}` : `${requests.length} steps`} from a snapshot`,
    judged: { context: {}, plan: { outbound, lookups: [], resendable: false, charges: [] }, watches: [] },
    halt: record.executor === 'client' ? undefined : await whyNot(config, args),
  };
}

export function reportOfRestore(config: Config, record: RequestRecord, done: UndoPlan): Report {
  const text = [`Undone in ${done.root}:`, ...planLines(done), ...done.warnings].join('\n');
  const result = { content: [{ type: 'text', text }], structuredContent: { ...done } };
  const outcome = { status: 'succeeded', executed: 'yes', reason: null } as const;
  return withRestore(config, record, { outcome, resultSha256: hashJson(result), ended: { result } });
}

/** Only the holder of the claim comes here. */
export async function restore(config: Config, record: RequestRecord, args: JsonObject): Promise<Report> {
  const done = await snapshotsOf(config).undo(requestsIn(args), record.id);
  if (done.ok) return reportOfRestore(config, record, done.value);
  const outcome = { status: 'failed', executed: 'no', reason: 'Its snapshot cannot be used' } as const;
  return { outcome, ended: { detail: done.message } };
}
