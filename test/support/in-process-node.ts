import { pino } from 'pino';
import { createDefinitions } from '../../src/engine/definitions.js';
import { createSteps } from '../../src/engine/steps.js';
import { createResults } from '../../src/load/results.js';
import { createCallers } from '../../src/service/callers.js';
import { createGate } from '../../src/service/create-gate.js';

/** The real service and engine, with no Temporal: the test runs each step itself. `rules` gives those in force. */
export function inProcessNode(ledger, upstreams, rules, otherParts = {}) {
  const { signal } = new AbortController();
  const parts = {
    ledger,
    upstreams,
    accounts: {},
    rules,
    waking: () => undefined,
    placement: { queueFor: () => undefined, isHere: () => true },
    // With no Temporal, a request keeps its turn until the test runs it.
    turns: { take: async () => () => undefined },
    results: createResults(() => rules().config.limits.bytes_in_flight),
    callers: createCallers(),
    callerOf: () => undefined,
    links: { request: () => '', run: () => null },
    closing: signal,
    givingUp: signal,
    logger: pino({ level: 'silent' }),
    ...otherParts,
  };
  const whole = { ...parts, definitions: createDefinitions({ ...parts, config: () => rules().config }) };
  return { gate: createGate(whole), steps: createSteps(whole) };
}
