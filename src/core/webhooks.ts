import { sha256 } from './hash.js';
import { needsSettling } from './lifecycle.js';
import type { RequestRecord } from './record.js';

export const WEBHOOK_EVENTS = [
  'request.pending',
  'request.ended',
  'request.unknown',
  'tools.changed',
  'gateway.paused',
  'gateway.resumed',
] as const;
export type WebhookEvent = (typeof WEBHOOK_EVENTS)[number];

/** Names a receiver in the ledger and in Temporal, where its URL, which may hold a secret, must not go. */
export const receiverOf = ({ url }: { url: string }): string => sha256(url).slice(0, 32);

/** What a change of a request announces. An outcome that is settled later ends a second time. */
export function eventsOfChange(before: RequestRecord | undefined, after: RequestRecord): WebhookEvent[] {
  if (after.status === 'pending') return before?.status === 'pending' ? [] : ['request.pending'];
  if (!after.ending || after.ending === before?.ending) return [];
  return needsSettling(after) && !(before && needsSettling(before))
    ? ['request.ended', 'request.unknown']
    : ['request.ended'];
}
