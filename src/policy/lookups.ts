import { canonicalJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { JudgeInput, Lookup, ReadTool } from '../core/judgement.js';
import { ok } from '../core/result.js';
import type { Allowance, Outcome, Scope } from '../expr/index.js';
import { type Checked, deny, type Trace } from './denial.js';
import { fillCall, readLookup } from './plan.js';
import type { ToolRules } from './tools.js';

export type LookupRule = NonNullable<ToolRules['context']>[string];

export function fillLookup(name: string, rule: LookupRule, server: string, scope: Scope): Outcome<Lookup> {
  const call = fillCall(rule.call, server, scope);
  return call.ok
    ? ok({ name, call: call.value, value: rule.value, optional: rule.optional, pin: rule.pin })
    : call;
}

/** Lookups that make the same call share its reply, so their values are of one moment. */
function sharing(read: ReadTool): ReadTool {
  const replies = new Map<string, ReturnType<ReadTool>>();
  return (call) => {
    const key = canonicalJson(call);
    const reply = replies.get(key) ?? read(call);
    replies.set(key, reply);
    return reply;
  };
}

interface Gathering {
  scope: Scope;
  context: JsonObject;
  allowance: Allowance;
  trace?: Trace;
  given?: JsonObject;
}

/** Makes the lookups in order, adding each value to `context`, which `scope` shows to the later ones. */
export async function gatherContext(
  rules: ToolRules,
  { call, request, read, earlierContext = {}, lookUp = (_lookup, ask) => ask() }: JudgeInput,
  { scope, context, allowance, trace, given }: Gathering,
): Promise<Checked<Lookup[]>> {
  const lookups = [];
  const readOnce = sharing(read);
  for (const [name, rule] of Object.entries(rules.context ?? {})) {
    const failed = (problem: string) => deny(`The lookup ${name} failed: ${problem}`);
    const lookup = allowance.covers(() => fillLookup(name, rule, call.server, scope));
    if (!lookup.ok) return failed(lookup.problem);
    const assumed = given && rule.assume !== undefined && { [name]: rule.assume };
    const kept: JsonObject = { ...(rule.pin === false && earlierContext), ...assumed, ...given };
    const found = Object.hasOwn(kept, name)
      ? ok(kept[name])
      : await lookUp(lookup.value, () =>
          readLookup(lookup.value, { call, request, context }, readOnce, allowance),
        );
    if (!found.ok) return failed(found.problem);
    context[name] = found.value;
    lookups.push(lookup.value);
    trace?.('context', `${name}, from ${lookup.value.call.tool}${rule.pin ? ', pinned' : ''}`);
  }
  return ok(lookups);
}
