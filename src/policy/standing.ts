import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../config/schema.js';
import { isObject, type JsonObject } from '../core/json.js';
import { callOf, factsOf, type Payload, type RequestRecord } from '../core/record.js';
import type { StandingTerms } from '../core/standing.js';
import { checkExpression, fail, isLiteralGlob, readsOf, type Scope, surelyHolds } from '../expr/index.js';
import { compileMatch, type Names } from './match.js';
import { createRedactor } from './redact.js';
import { callScope, NAMES } from './scope.js';

const KNOWN = NAMES.decision.filter((name) => name !== 'history');

/** What a condition sees of a request that has been judged. */
export function storedScope(record: RequestRecord, { sent, judged }: Payload): Scope {
  const risk = record.verdict?.risk ?? null;
  return {
    ...callScope(callOf(record, sent?.args ?? {})),
    request: factsOf(record),
    kind: record.kind,
    context: judged?.context ?? {},
    on_disk: judged?.onDisk ?? { paths: [], links: [] },
    reversible: record.verdict?.reversible ?? false,
    risk,
    risk_mode: risk?.mode ?? null,
    risk_score: risk?.score ?? null,
  };
}

/** Why this cannot be a condition over `storedScope`, if it cannot. */
export function conditionProblem(source: string): string | undefined {
  const problem = checkExpression(source);
  if (problem) return `does not parse at character ${problem.offset + 1}: ${problem.message}`;
  const unknown = [...readsOf(source)].find((name) => !name.includes('.') && !KNOWN.includes(name));
  return unknown && `reads \`${unknown}\`, which is not known here. Known: ${KNOWN.join(', ')}`;
}

export const namesFit = ({ agent, user, server, tool, session }: StandingTerms, record: RequestRecord) =>
  agent === record.agent &&
  user === record.user &&
  (session === undefined || session === record.sessionName) &&
  compileMatch({ server, tool })(record);

const haveSameNames = (a: object, b: object) => isDeepStrictEqual(Object.keys(a), Object.keys(b));

/** A copy in which reading any member that the mask changes is an error. */
function sealed(real: JsonObject, shown: JsonObject): JsonObject {
  const members = Object.entries(real).map(([name, value]): [string, PropertyDescriptor] => {
    const masked = shown[name];
    if (isDeepStrictEqual(value, masked)) return [name, { value, enumerable: true }];
    return isObject(value) && isObject(masked) && haveSameNames(value, masked)
      ? [name, { value: sealed(value, masked), enumerable: true }]
      : [name, { get: () => fail('it reads a redacted value'), enumerable: true }];
  });
  return Object.defineProperties({}, Object.fromEntries(members));
}

/** One that reads a masked value covers nothing: whether it held would tell its maker something of that value. */
export function conditionCovers({ if: condition }: StandingTerms, record: RequestRecord, payload: Payload) {
  if (condition === undefined) return true;
  const mask = createRedactor(payload.sent?.args ?? {}, record.redact);
  const scope = storedScope(record, payload);
  const shown = { args: mask(scope.args), context: mask(scope.context), on_disk: mask(scope.on_disk) };
  return surelyHolds(condition, sealed(scope, { ...scope, ...shown }));
}

/** The longest that any policy which could decide these calls allows. Each call is then held to its own policy's. */
export function longestStanding({ policies = [], approvals }: Config, call: Names): number {
  const isOneTool = isLiteralGlob(call.server) && isLiteralGlob(call.tool);
  const fitting = policies.filter(({ match }) => !isOneTool || compileMatch(match)(call));
  const last = isOneTool ? fitting.findIndex(({ match }) => match.if === undefined) : -1;
  const lengths = (last < 0 ? fitting : fitting.slice(0, last + 1))
    .filter(({ effect }) => effect !== 'deny')
    .map((policy) => policy.approvals?.standing ?? approvals.standing);
  return lengths.length > 0 ? Math.max(...lengths) : approvals.standing;
}
