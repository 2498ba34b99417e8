import { z } from 'zod';
import { WEBHOOK_EVENTS } from '../core/webhooks.js';
import { httpUrl, match } from './values.js';

const SECRET_BYTES_MIN = 16;

/** The key, as the Standard Webhooks libraries read it from a secret. */
export const webhookKey = (secret: string): Buffer => Buffer.from(secret.replace(/^whsec_/, ''), 'base64');

const isSecret = (secret: string): boolean =>
  z.base64().safeParse(secret.replace(/^whsec_/, '')).success &&
  webhookKey(secret).length >= SECRET_BYTES_MIN;

export const webhookSchema = z.strictObject({
  url: httpUrl.describe('Where events are posted.'),
  secret: z
    .string()
    .refine(isSecret, 'expected whsec_ and 16 or more bytes in base64, as from `openssl rand -base64 32`')
    .describe('Signs each event: `whsec_`, then random bytes in base64.'),
  events: z.array(z.enum(WEBHOOK_EVENTS)).min(1).optional().describe('The events to send. Absent: all.'),
  match: match.optional().describe('The requests to tell of. Absent: all. It does not narrow other events.'),
});

export const notifySchema = z.strictObject({
  desktop: z.boolean().default(false).describe("Shows a notice on the gateway's desktop when a call waits."),
});

export type WebhookConfig = z.output<typeof webhookSchema>;
