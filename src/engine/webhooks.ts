import { isoTime } from '../core/duration.js';
import type { RequestRecord } from '../core/record.js';
import { viewOf } from '../core/request-view.js';
import { receiverOf } from '../core/webhooks.js';
import type { OutboxEvent } from '../ledger/history/outbox.js';
import { postWebhook } from '../notify/webhook.js';
import type { Parts } from './parts.js';

const TURN_MS = 30_000;
/** However many events wait, a receiver that fails is left alone for this long. */
const FAILURE_PAUSE_MS = 1000;

/** These quote arguments or results, or serve only a card. */
const LEFT_OUT = ['args', 'result', 'context', 'diff', 'outbound', 'earlier', 'standing_offer', 'login_url'];

type WebhookParts = Pick<Parts, 'ledger' | 'rules' | 'links' | 'logger' | 'closing'>;

function bodyOf({ links, rules }: WebhookParts, { type, data_json, created_at }: OutboxEvent): string {
  let data = JSON.parse(data_json) as object;
  if (type.startsWith('request.')) {
    const stored = { record: data as RequestRecord, summary: null, payload: { sent: { args: {} } } };
    const view = viewOf(stored, {
      links,
      eligible: rules().eligible,
      mask: (value) => value,
      now: created_at,
    });
    data = Object.fromEntries(Object.entries(view).filter(([name]) => !LEFT_OUT.includes(name)));
  }
  return JSON.stringify({ type, timestamp: isoTime(created_at), data });
}

/** Sends what is due to one receiver, up to the first failure. Gives the wait until its next turn, if it needs one. */
export async function deliverWebhooks(parts: WebhookParts, receiver: string): Promise<number | null> {
  const { ledger, logger, closing } = parts;
  for (const until = Date.now() + TURN_MS; Date.now() < until && !closing.aborted;) {
    const event = await ledger.nextEvent(receiver);
    if (!event) return null;
    if (event.due_at > Date.now()) return event.due_at - Date.now();
    const webhook = parts.rules().config.webhooks.find((each) => receiverOf(each) === receiver);
    const problem = webhook
      ? await postWebhook(webhook, { id: event.id, body: bodyOf(parts, event) }, closing)
      : 'Its URL is not in the config';
    const dropped = await ledger.recordAttempt(event, problem === undefined);
    if (problem === undefined) continue;
    const about = { receiver: webhook ? new URL(webhook.url).host : receiver, problem };
    if (event.failures === 0)
      logger.warn({ ...about, event: event.id }, 'a webhook failed, and will be sent again');
    if (dropped > 0) logger.error({ ...about, dropped }, 'gave up on webhooks that are three days old');
    break;
  }
  return FAILURE_PAUSE_MS;
}
