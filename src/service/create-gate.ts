import { createAccountService } from './accounts.js';
import { createAuthority } from './authority.js';
import { createCalls } from './calls.js';
import { createClientCalls } from './client-calls.js';
import { createDecisions } from './decisions.js';
import type { Gate } from './gate.js';
import { createIdentities } from './identities.js';
import type { ServiceParts } from './intake.js';
import { createQueries } from './queries.js';
import { createToolChanges } from './tool-changes.js';

export const createGate = (parts: ServiceParts): Gate => ({
  ...createIdentities(parts),
  ...createCalls(parts),
  ...createClientCalls(parts),
  ...createDecisions(parts),
  ...createAuthority(parts),
  ...createQueries(parts),
  accounts: createAccountService(parts),
  ...createToolChanges(parts),
  log: parts.ledger.log,
  onChange: (listener) => parts.ledger.feed.changes.on(({ id, status }) => listener({ id, status })),
  onActivity: (listener) => parts.ledger.feed.activity.on(listener),
});
