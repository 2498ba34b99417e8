import { type RequestRecord, reversedBy } from './record.js';
import { isOpen } from './request.js';

/** With a person's approval, a deliberate second try may take the key from the request that it follows. */
export const mayTakeOver = (record: RequestRecord, holder: RequestRecord): boolean =>
  !isOpen(holder.status) &&
  holder.identity === record.identity &&
  (record.origin.type === 'repeat' || (holder.status === 'failed' && holder.hash === record.hash));

export const heldBy = (holder: RequestRecord): string =>
  reversedBy(holder)
    ? `Request ${holder.id} (${holder.status}) is already the ${holder.origin.type} of that request`
    : `Request ${holder.id} (${holder.status}) holds the effect key of this call, so the same effect has happened or may have`;
