import { ok } from '../core/result.js';
import { createAccountService } from './accounts.js';
import { createAuthority } from './authority.js';
import { createCalls } from './calls.js';
import { createClientCalls } from './client-calls.js';
import { createDecisions } from './decisions.js';
import type { Approver, Gate, ReceiptLog } from './gate.js';
import { createIdentities } from './identities.js';
import type { ServiceParts } from './intake.js';
import { createObservedReport } from './observed.js';
import { createQueries } from './queries.js';
import { lacksRight } from './rights.js';
import { createStanding } from './standing.js';
import { createToolChanges } from './tool-changes.js';

function guardedLog({ ledger: { log }, rules }: ServiceParts): ReceiptLog {
  const notAdmin = (who: Approver) => lacksRight(rules().config, who, 'admin');
  return {
    keys: () => log.keys(),
    checkpoint: () => log.checkpoint(),
    entries: async (who, from, limit) => notAdmin(who) ?? ok(await log.entries(from, limit)),
    inclusion: async (who, index, size) => notAdmin(who) ?? log.inclusion(index, size),
    consistency: async (who, from, to) => notAdmin(who) ?? log.consistency(from, to),
  };
}

export const createGate = (parts: ServiceParts): Gate => ({
  ...createIdentities(parts),
  ...createCalls(parts),
  ...createClientCalls(parts),
  ...createDecisions(parts),
  ...createAuthority(parts),
  ...createQueries(parts),
  observed: createObservedReport(parts),
  standing: createStanding(parts),
  accounts: createAccountService(parts),
  ...createToolChanges(parts),
  log: guardedLog(parts),
  onChange: (listener) => parts.ledger.feed.changes.on(({ id, status }) => listener({ id, status })),
  onActivity: (listener) => parts.ledger.feed.activity.on(listener),
});
