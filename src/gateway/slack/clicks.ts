import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Config } from '../../config/schema.js';
import { messageOf } from '../../core/result.js';
import { readButtonValue } from '../../notify/slack-button.js';
import { safeLine } from '../../notify/slack-card.js';
import { createWebClient, describeFailure } from '../../notify/slack-client.js';
import type { Gate } from '../../service/gate.js';

export interface SlackParts {
  gate: Pick<Gate, 'findApprover' | 'vote'>;
  config: () => Config;
  logger: Logger;
}

const RETRY_WAIT_MS_MAX = 30_000;

const clickSchema = z.object({
  type: z.literal('block_actions'),
  user: z.object({ id: z.string().min(1) }),
  channel: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.enum(['approve', 'reject']), value: z.string() })]),
});

type Click = z.output<typeof clickSchema>;

/** Returns what the clicker must be told, if the click did not count. */
async function castVote(
  { gate, logger }: SlackParts,
  { user, actions: [button] }: Click,
): Promise<string | undefined> {
  const notCounted = (why: string) => {
    logger.info({ slack_user: user.id }, 'a Slack click did not count');
    return `Your click did not count. ${why}`;
  };
  const approver = gate.findApprover({ slack: user.id });
  if (!approver) return notCounted(`No approver in the gateway's config has the Slack member ID ${user.id}.`);
  const shown = readButtonValue(button.value);
  if (!shown) return notCounted('The button names no request.');
  const result = await gate.vote(approver, shown.id, {
    vote: button.action_id,
    channel: 'slack',
    hash: shown.hash,
  });
  return result.ok ? undefined : notCounted(result.message);
}

async function tellPrivately(parts: SlackParts, click: Click, text: string, retriesLeft = 2): Promise<void> {
  const { slack } = parts.config();
  if (!slack) return;
  try {
    const { chat } = createWebClient(slack, parts.logger);
    await chat.postEphemeral({ channel: click.channel.id, user: click.user.id, text: safeLine(text) });
  } catch (error) {
    const { problem, retryAfterMs = Infinity } = describeFailure(error);
    if (retriesLeft > 0 && retryAfterMs <= RETRY_WAIT_MS_MAX) {
      await sleep(retryAfterMs, undefined, { ref: false });
      return tellPrivately(parts, click, text, retriesLeft - 1);
    }
    parts.logger.warn({ slack_user: click.user.id, problem }, 'could not answer a Slack click');
  }
}

/** Acts on an interaction that has been authenticated and acknowledged. Never throws. */
export async function handleInteraction(parts: SlackParts, payload: unknown): Promise<void> {
  const click = clickSchema.safeParse(payload).data;
  if (!click) return;
  const answer = await castVote(parts, click).catch((error: unknown) => {
    parts.logger.error({ error: messageOf(error) }, 'could not record a vote from Slack');
    return 'The gateway met a fault, and your click may not have counted. Look at the request in the dashboard, or click again.';
  });
  if (answer) await tellPrivately(parts, click, answer);
}
