import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Config } from '../../config/schema.js';
import { formatDuration } from '../../core/duration.js';
import { messageOf, ok, refuse } from '../../core/result.js';
import { offeredInSlack, readButtonValue } from '../../notify/slack-button.js';
import { safeLine } from '../../notify/slack-card.js';
import { createWebClient, describeFailure } from '../../notify/slack-client.js';
import { rejectForm, submittedFormSchema } from '../../notify/slack-reject-form.js';
import type { Approver, Gate } from '../../service/gate.js';

export interface SlackParts {
  gate: Pick<Gate, 'findApprover' | 'vote' | 'status' | 'standing'>;
  config: () => Config;
  logger: Logger;
}

const RETRY_WAIT_MS_MAX = 30_000;

interface Click {
  user: string;
  channel: string;
  button: string;
  vote: 'approve' | 'reject' | 'standing';
  comment?: string;
  /** Lets us open a form, for three seconds. */
  trigger?: string;
}

const buttonSchema = z
  .object({
    type: z.literal('block_actions'),
    user: z.object({ id: z.string().min(1) }),
    channel: z.object({ id: z.string() }),
    trigger_id: z.string().optional(),
    actions: z.tuple([z.object({ action_id: z.enum(['approve', 'reject', 'standing']), value: z.string() })]),
  })
  .transform(({ user, channel, trigger_id, actions: [{ action_id, value }] }) => ({
    user: user.id,
    channel: channel.id,
    button: value,
    vote: action_id,
    trigger: trigger_id,
  }));

const clickSchema: z.ZodType<Click> = z.union([buttonSchema, submittedFormSchema]);

/** False if the form could not be shown. The click then rejects at once, since a rejection must not be lost. */
async function askForReason({ config, logger }: SlackParts, { user, channel, button, trigger }: Click) {
  const { slack } = config();
  if (!slack || trigger === undefined) return false;
  try {
    await createWebClient(slack, logger).views.open({
      trigger_id: trigger,
      view: rejectForm(channel, button),
    });
    return true;
  } catch (error) {
    logger.warn(
      { slack_user: user, problem: describeFailure(error).problem },
      'could not ask for a reason in Slack',
    );
    return false;
  }
}

async function giveStanding({ gate }: SlackParts, approver: Approver, shown: { id: string; hash: string }) {
  const found = await gate.status(approver, shown.id);
  if (!found.ok) return found;
  const { agent, user, server, tool, status } = found.value.request;
  const offered = offeredInSlack(found.value.request);
  if (!offered)
    return refuse('not_pending', `This request takes no standing approval: its status is ${status}.`);
  const { choice, expiresMs } = offered;
  const terms = { agent, user: user ?? undefined, server, tool, if: choice.if, session: choice.session };
  const given = await gate.standing.give(approver, { ...terms, expiresMs, channel: 'slack', request: shown });
  if (!given.ok) return given;
  return ok(
    `Calls like this have your approval for ${formatDuration(expiresMs)}. To end that sooner, use the dashboard's Authority page, or run: countersign standing revoke ${given.value.id}`,
  );
}

/** Returns what the clicker must be told, if anything. */
async function castVote(parts: SlackParts, click: Click): Promise<string | undefined> {
  const { gate, logger } = parts;
  const { user, vote, comment } = click;
  const notCounted = (why: string) => {
    logger.info({ slack_user: user }, 'a Slack click did not count');
    return `Your click did not count. ${why}`;
  };
  const approver = gate.findApprover({ slack: user });
  if (!approver) return notCounted(`No approver in the gateway's config has the Slack member ID ${user}.`);
  const shown = readButtonValue(click.button);
  if (!shown) return notCounted('The button names no request.');
  if (vote === 'standing') {
    const given = await giveStanding(parts, approver, shown);
    return given.ok ? given.value : notCounted(given.message);
  }
  if (vote === 'reject' && (await askForReason(parts, click))) return undefined;
  const result = await gate.vote(approver, shown.id, { vote, comment, channel: 'slack', hash: shown.hash });
  return result.ok ? undefined : notCounted(result.message);
}

async function tellPrivately(parts: SlackParts, click: Click, text: string, retriesLeft = 2): Promise<void> {
  const { slack } = parts.config();
  if (!slack) return;
  try {
    const { chat } = createWebClient(slack, parts.logger);
    await chat.postEphemeral({ channel: click.channel, user: click.user, text: safeLine(text) });
  } catch (error) {
    const { problem, retryAfterMs = Infinity } = describeFailure(error);
    if (retriesLeft > 0 && retryAfterMs <= RETRY_WAIT_MS_MAX) {
      await sleep(retryAfterMs, undefined, { ref: false });
      return tellPrivately(parts, click, text, retriesLeft - 1);
    }
    parts.logger.warn({ slack_user: click.user, problem }, 'could not answer a Slack click');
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
