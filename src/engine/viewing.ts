import type { StoredRequest } from '../core/record.js';
import type { Viewing } from '../core/request-view.js';
import { createRedactor } from '../policy/redact.js';
import type { Parts } from './parts.js';

export const viewingOf = ({ links }: Pick<Parts, 'links'>, { record, payload }: StoredRequest): Viewing => ({
  links,
  mask: createRedactor(payload.sent?.args ?? {}, record.redact),
  now: Date.now(),
});
