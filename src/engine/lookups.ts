import { isClientServer } from '../config/servers.js';
import { factsOfTool } from '../core/definitions.js';
import { hashJson } from '../core/hash.js';
import type { JsonObject } from '../core/json.js';
import type { JudgeInput, Lookup, Plan, ReadTool, UpstreamFacts, Watch } from '../core/judgement.js';
import { callOf, factsOf, type RequestRecord, routeOf } from '../core/record.js';
import type { Route } from '../core/upstream.js';
import { callerKey } from '../core/request.js';
import { readLookup } from '../policy/plan.js';
import type { ReadingParts } from './parts.js';

const LOOKUP_MS_MAX = 30_000;
const LOOKUP_KEY_CHARS = 16;

/** Stands for a pin that could not be read. It equals no hash, so whatever depends on it is stale. */
export const UNREAD = 'unread';

/** Throws an `upstream` Fault when the server cannot be reached. Of a client server, the caller says all there is. */
export async function askUpstream(
  { definitions, rules }: ReadingParts,
  route: Route,
  tool: string,
  { fresh = false, given = {} }: { fresh?: boolean; given?: JsonObject } = {},
): Promise<UpstreamFacts> {
  if (isClientServer(rules().config, route.server))
    return { serverName: route.server, definition: { name: tool }, given };
  return factsOfTool(await definitions.of(route, { fresh }), tool);
}

/** Reads on the request's own connection. */
export const readerFor =
  ({ upstreams, rules }: ReadingParts, record: RequestRecord): ReadTool =>
  async ({ server, tool, args }) => {
    const timeoutMs = Math.min(
      LOOKUP_MS_MAX,
      rules().config.servers.find(({ name }) => name === server)?.timeout ?? LOOKUP_MS_MAX,
    );
    const read = () =>
      upstreams.callTool(
        routeOf(record, server),
        { tool, args },
        { harmless: true, timeoutMs, traceparent: record.traceparent },
      );
    const reply = await read();
    return reply.kind === 'lost' && !reply.late ? read() : reply;
  };

/** The same for two lookups that would give the same value. */
export const lookupKey = ({ call, value, optional }: Lookup): string =>
  hashJson([call, value ?? null, optional ?? null]).slice(0, LOOKUP_KEY_CHARS);

/** Notes the lookups of one judging, for replay. */
export function noteLookups() {
  const lookups: Record<string, string> = {};
  const values: JsonObject = {};
  const lookUp: JudgeInput['lookUp'] = async (lookup, read) => {
    const found = await read();
    if (found.ok) [lookups[lookupKey(lookup)], values[lookup.name]] = [lookup.name, found.value];
    return found;
  };
  function beside(context: JsonObject) {
    const names = Object.keys(values);
    if (names.length === 0) return {};
    return names.every((name) => Object.hasOwn(context, name)) ? { lookups } : { lookups, withheld: values };
  }
  return { lookUp, beside };
}

export const pinnedIn = (plan: Plan | undefined): Lookup[] => plan?.lookups.filter(({ pin }) => pin) ?? [];

/** The hash of each lookup's value now, by name. */
export async function readPins(
  parts: ReadingParts,
  record: RequestRecord,
  args: JsonObject,
  context: JsonObject,
  lookups: Lookup[],
) {
  const scope = { call: callOf(record, args), request: factsOf(record), context };
  const pins: Record<string, string> = {};
  for (const lookup of lookups) {
    const found = await readLookup(lookup, scope, readerFor(parts, record));
    pins[lookup.name] = found.ok ? hashJson(found.value ?? null) : UNREAD;
  }
  return pins;
}

/**
 * Where it is noted what this request's caller has seen of a target: for its window, then for its agent, which a
 * window that has not seen the target goes by. Two tools share a note when they read the same target in the same way.
 */
export function seenKeys(
  { agent, user, sessionName, session }: RequestRecord,
  { target, lookup }: Watch,
): string[] {
  const ofAgent = hashJson([
    callerKey({ agent, user }),
    lookup.call.server,
    target,
    lookup.call.tool,
    lookup.value,
  ]);
  const window = sessionName ?? session;
  return window === undefined ? [ofAgent] : [hashJson([ofAgent, window]), ofAgent];
}

export const seenAs = (record: RequestRecord, watch: Watch, hash = UNREAD): Record<string, string> =>
  Object.fromEntries(
    [...seenKeys(record, watch), ...(record.kind === 'read' ? readKeys(record, watch) : [])].map((key) => [
      key,
      hash,
    ]),
  );

/** Where the caller's last read is noted, which its own writes leave standing. */
export const readKeys = (record: RequestRecord, watch: Watch): string[] =>
  seenKeys(record, watch).map((key) => hashJson([key, 'read']));
