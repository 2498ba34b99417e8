import type { JsonObject } from './json.js';
import type { RequestView } from './views.js';

export type Delivery =
  | { ok: true; card: JsonObject }
  /** `problem` is shown to approvers, so it holds no secret. */
  | { ok: false; problem: string; retryAfterMs?: number };

export interface Notifier {
  /** Posts the request's card, or updates the one given. One attempt; never throws. */
  show(request: RequestView, card: JsonObject | null, channel?: string): Promise<Delivery>;
}
