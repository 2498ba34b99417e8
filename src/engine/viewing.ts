import type { StoredRequest } from '../core/record.js';
import type { Viewing } from '../core/request-view.js';
import { createRedactor } from '../policy/redact.js';
import type { Parts } from './parts.js';

export const viewingOf = (
  { links, rules }: Pick<Parts, 'links' | 'rules'>,
  { record, payload }: StoredRequest,
): Viewing => ({
  links,
  eligible: rules().eligible,
  mask: createRedactor(payload.sent?.args ?? {}, record.redact),
  now: Date.now(),
});
