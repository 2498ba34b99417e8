import type { RequestView } from '../core/views.js';

const STANDING_MS = 3_600_000;

/** What a button on a Slack card carries, so that a click names the exact request that was shown. */
export const buttonValue = ({ id, hash }: { id: string; hash: string }): string => `${id} ${hash}`;

export function readButtonValue(value: string): { id: string; hash: string } | undefined {
  const [, id, hash] = /^(\S+) ([0-9a-f]{64})$/.exec(value) ?? [];
  return id && hash ? { id, hash } : undefined;
}

/** A card has no room to edit a condition, so it offers the narrowest standing approval, and never one for any arguments. */
export function offeredInSlack({ standing_offer: offer }: RequestView) {
  const choice = offer?.choices[0];
  return offer && choice?.if !== undefined
    ? { choice, expiresMs: Math.min(STANDING_MS, offer.longest_ms) }
    : undefined;
}
