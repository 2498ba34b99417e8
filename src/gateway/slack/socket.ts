import { SocketModeClient } from '@slack/socket-mode';
import { createDispatcher } from '../../net/dispatcher.js';
import { z } from 'zod';
import { tryParseJson } from '../../core/json.js';
import { describeFailure, oneAttempt, slackLogger } from '../../notify/slack-client.js';
import { handleInteraction, type SlackParts } from './clicks.js';

const RECONNECT_MS_MIN = 250;
const RECONNECT_MS_MAX = 60_000;
const HELLO_MS_MAX = 30_000;
/** A connection that lasted this long was not a failure, so the back-off starts again. */
const STEADY_MS = 10_000;

/** Why Slack closes a socket, where coming straight back would not help. */
const REFUSALS: Record<string, string> = {
  too_many_websockets: 'The app has the 10 connections that Slack allows. Give `app_token` to fewer nodes.',
  link_disabled: "Socket Mode is turned off in the app's settings.",
};

const noticeSchema = z.object({
  type: z.enum(['hello', 'disconnect']),
  num_connections: z.number().default(1),
  reason: z.string().default(''),
});

interface Envelope {
  ack: () => Promise<void>;
  body: unknown;
}

/** Takes clicks over Socket Mode, if config has an `app_token`. Connects in the background, and never gives up. */
export function startSlackSocket(parts: SlackParts): { close(): Promise<void> } {
  const { logger } = parts;
  const { slack } = parts.config();
  if (!slack?.app_token) return { close: () => Promise.resolve() };

  const { dispatcher, hangUp } = createDispatcher();
  const client = new SocketModeClient({
    dispatcher,
    appToken: slack.app_token,
    logger: slackLogger(logger),
    clientOptions: oneAttempt(slack),
    // The client's own reconnection ends in an unhandled rejection when Slack is down, which would stop the gateway.
    autoReconnectEnabled: false,
  });
  let closed = false;
  let failures = 0;
  let attemptedAt = 0;
  let retry: NodeJS.Timeout | undefined;
  let helloDeadline: NodeJS.Timeout | undefined;

  function connect(): void {
    retry = undefined;
    attemptedAt = Date.now();
    helloDeadline = setTimeout(() => void client.disconnect(), HELLO_MS_MAX);
    client.start().then(
      () => {
        clearTimeout(helloDeadline);
        logger.info('connected to Slack');
      },
      (error: unknown) => {
        // A socket that closed before Slack's greeting gives no error.
        const failure = error ? describeFailure(error) : { problem: 'The socket closed.', retryAfterMs: 0 };
        if (!closed) logger.warn({ problem: failure.problem }, 'could not connect to Slack');
        connectLater(failure.retryAfterMs);
      },
    );
  }

  function connectLater(waitMsMin = 0): void {
    if (closed || retry) return;
    clearTimeout(helloDeadline);
    if (Date.now() - attemptedAt > STEADY_MS) failures = 0;
    retry = setTimeout(
      connect,
      Math.max(waitMsMin, Math.min(RECONNECT_MS_MIN * 2 ** failures++, RECONNECT_MS_MAX)),
    );
  }

  client.on('disconnected', hangUp);
  // The client keeps these two messages to itself.
  client.on('ws_message', (data: string | Buffer) => {
    const notice = noticeSchema.safeParse(tryParseJson(data.toString())).data;
    if (!notice) return;
    if (notice.num_connections > 1) {
      logger.warn(
        { connections: notice.num_connections },
        'the Slack app has other connections, and each click goes to only one: they must all share this ledger',
      );
    }
    if (!Object.hasOwn(REFUSALS, notice.reason)) return;
    logger.warn({ problem: REFUSALS[notice.reason] }, 'Slack closed the connection');
    connectLater(RECONNECT_MS_MAX);
  });
  client.on('disconnected', () => connectLater());
  client.on('interactive', ({ ack, body }: Envelope) => {
    ack().catch(() => logger.warn('could not acknowledge a Slack click'));
    void handleInteraction(parts, body);
  });
  connect();

  return {
    async close() {
      closed = true;
      clearTimeout(retry);
      clearTimeout(helloDeadline);
      await client.disconnect();
    },
  };
}
