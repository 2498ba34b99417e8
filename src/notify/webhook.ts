import { createHmac } from 'node:crypto';
import { type WebhookConfig, webhookKey } from '../config/notice-schema.js';
import { fetchOutside } from '../net/fetch.js';

const ANSWER_MS_MAX = 15_000;

/** One attempt, signed as Standard Webhooks has it. Gives what went wrong, in words that hold no secret. */
export async function postWebhook(
  { url, secret }: WebhookConfig,
  { id, body }: { id: string; body: string },
  stop: AbortSignal,
): Promise<string | undefined> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', webhookKey(secret))
    .update(`${id}.${timestamp}.${body}`)
    .digest('base64');
  const late = AbortSignal.timeout(ANSWER_MS_MAX);
  try {
    const { ok, status } = await fetchOutside(url, {
      method: 'POST',
      body,
      headers: {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      },
      signal: AbortSignal.any([stop, late]),
    });
    return ok ? undefined : `It answered HTTP ${status}`;
  } catch (error) {
    if (late.aborted) return 'It did not answer in time';
    return `It could not be reached (${(error as NodeJS.ErrnoException).code ?? 'no answer'})`;
  }
}
