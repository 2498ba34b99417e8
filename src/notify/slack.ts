import type { Logger } from 'pino';
import type { JsonObject } from '../core/json.js';
import type { Notifier } from '../core/notifier.js';
import type { RequestView } from '../core/views.js';
import { renderCard } from './slack-card.js';
import { createWebClient, describeFailure, type SlackConfig, slackErrorCode } from './slack-client.js';

export function createSlackNotifier({ slack, logger }: { slack: SlackConfig; logger: Logger }): Notifier {
  const { chat } = createWebClient(slack, logger);
  // A 429 is about the app, not one card, so every request waits it out.
  let pause = { untilMs: 0, problem: '' };

  async function post(request: RequestView, to = slack.channel): Promise<JsonObject> {
    const { channel, ts } = await chat.postMessage({
      channel: to,
      ...renderCard(request),
      mrkdwn: false,
      parse: 'none',
      unfurl_links: false,
      unfurl_media: false,
    });
    return { channel, ts };
  }

  async function update(request: RequestView, card: { channel: string; ts: string }): Promise<JsonObject> {
    try {
      await chat.update({ ...card, ...renderCard(request), parse: 'none' });
      return card;
    } catch (error) {
      if (slackErrorCode(error) !== 'message_not_found') throw error;
      // Someone deleted the card. A request that still waits needs one.
      return request.status === 'pending' ? post(request, card.channel) : card;
    }
  }

  return {
    async show(request, card, to) {
      const pauseMs = pause.untilMs - Date.now();
      if (pauseMs > 0) return { ok: false, problem: pause.problem, retryAfterMs: pauseMs };
      try {
        const { channel, ts } = card ?? {};
        const posted = typeof channel === 'string' && typeof ts === 'string';
        return { ok: true, card: await (posted ? update(request, { channel, ts }) : post(request, to)) };
      } catch (error) {
        const failure = describeFailure(error);
        if (failure.retryAfterMs)
          pause = { untilMs: Date.now() + failure.retryAfterMs, problem: failure.problem };
        logger.warn({ request_id: request.id, problem: failure.problem }, 'could not show the Slack card');
        return { ok: false, ...failure };
      }
    },
  };
}
