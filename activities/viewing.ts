import type { StoredRequest } from '../src/core/record.js';
import type { Viewing } from '../src/core/request-view.js';
import { createRedactor } from '../src/policy/redact.js';
import type { Parts } from './parts.js';

export const viewingOf = ({ links }: Parts, { record, payload }: StoredRequest): Viewing => ({
  links,
  mask: createRedactor(payload.sent?.args ?? {}, record.redact),
  now: Date.now(),
});
