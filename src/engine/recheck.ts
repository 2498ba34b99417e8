import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasQuorum } from '../core/approvals.js';
import { type JsonObject, stringifyJson } from '../core/json.js';
import type { Charge } from '../core/judgement.js';
import { type FrozenPart, type RequestRecord, reversedBy, type Verdict } from '../core/record.js';
import { shorten } from '../core/text.js';
import type { Halt } from '../core/lifecycle.js';
import type { Assessment } from '../core/verdicts.js';
import { createRedactor } from '../policy/redact.js';
import { assess } from './assess.js';
import type { JudgingParts } from './parts.js';

const VALUE_CHARS_MAX = 400;
const RECONNECT_MS = 500;

const PART_NAMES: Record<FrozenPart, string> = {
  definition: "The tool's definition",
  address: "The server's address",
  kind: 'The kind of this tool',
  effectKey: 'The effect key',
  call: 'The call to send',
};

interface Frozen {
  record: RequestRecord;
  verdict: Verdict;
  args: JsonObject;
  given?: JsonObject;
  context: JsonObject;
}

function differenceFrom({ record, verdict, args, context }: Frozen, now: Assessment): Halt | undefined {
  const differing = <Name extends string>(was: Record<Name, string>, is: Record<Name, string>) =>
    (Object.keys({ ...was, ...is }) as Name[]).filter((name) => was[name] !== is[name]);
  const pins = differing(verdict.pins, now.verdict.pins);
  if (pins.length > 0) {
    // Masked before it is cut, or half of a secret would no longer be recognised.
    const mask = createRedactor(args, record.redact);
    const [was, is] = [mask(context), mask(now.judged.context)];
    const show = (value: unknown) => shorten(stringifyJson(value ?? null), VALUE_CHARS_MAX);
    return {
      status: 'stale',
      reason: `State changed, read it again: ${pins.join(', ')} changed after this call was judged`,
      detail: pins.map((name) => `${name} was ${show(was[name])}, and is now ${show(is[name])}.`).join('\n'),
    };
  }
  if (!record.observed && !isDeepStrictEqual(record.targets, now.profile.targets))
    return { status: 'stale', reason: 'The target of this call changed after it was judged' };
  const [part] = differing(verdict.frozen, now.verdict.frozen);
  return part === undefined
    ? undefined
    : { status: 'stale', reason: `${PART_NAMES[part]} changed after this call was judged` };
}

/** Judges again just before the send. Gives what must stop the call, or else the charges that apply now. */
export async function recheck(
  parts: JudgingParts,
  frozen: Frozen,
): Promise<{ halt: Halt } | { charges: Charge[]; snapshot?: string }> {
  const { record, args, given, context } = frozen;
  const judgeAgain = () => assess(parts, record, { args, context: given }, { earlierContext: context });
  let now = await judgeAgain();
  // A person's approval is not thrown away over a server that is just restarting.
  const retryUntil = Date.now() + parts.rules().config.timing.send_by;
  while (
    now.halt?.status === 'failed' &&
    !now.halt.loginUrl &&
    record.votes.length > 0 &&
    Date.now() < retryUntil
  ) {
    await sleep(RECONNECT_MS);
    now = await judgeAgain();
  }
  if (now.halt && now.halt.status !== 'stale') return { halt: now.halt };

  const difference = now.judged.plan && !record.observed ? differenceFrom(frozen, now) : undefined;
  const halt = difference ?? now.halt;
  if (halt) return { halt };

  const askedByPolicy = now.verdict.decision === 'pending' && !record.observed && !reversedBy(record);
  if (
    (askedByPolicy || record.votes.length > 0) &&
    !hasQuorum(record, now.verdict.rule, parts.rules().eligible)
  ) {
    return {
      halt: { status: 'stale', reason: 'Policy now asks for approval that this request does not have' },
    };
  }
  return { charges: now.judged.plan?.charges ?? [], snapshot: now.snapshot };
}
