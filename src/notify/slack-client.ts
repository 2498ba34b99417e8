import {
  type Logger as SlackLogger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from '@slack/web-api';
import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { fetchOutside } from '../net/fetch.js';

export type SlackConfig = NonNullable<Config['slack']>;

const CALL_TIMEOUT_MS = 8000;

const REMEDIES: Record<string, string> = {
  channel_not_found:
    'Check `slack.channel` and `approvals.slack_channel`, and invite the app to that channel.',
  not_in_channel: 'Invite the app to the channel.',
  is_archived: 'The channel is archived.',
  invalid_auth: 'Check the tokens under `slack`.',
  not_authed: 'Check the tokens under `slack`.',
  token_revoked: 'Install the app again and use its new token.',
  account_inactive: 'Install the app again and use its new token.',
  not_allowed_token_type: '`bot_token` starts with xoxb- and `app_token` with xapp-.',
  missing_scope: 'The bot token needs chat:write, and the app token connections:write.',
};

/** The packages' own lines may quote tokens, socket URLs and whole messages, so only their existence is logged. */
export function slackLogger(logger: Logger): SlackLogger {
  const ignore = () => undefined;
  const note = () => logger.debug("Slack's client reported a problem");
  return {
    debug: ignore,
    info: ignore,
    warn: note,
    error: note,
    setLevel: ignore,
    setName: ignore,
    getLevel: () => LogLevel.WARN,
  };
}

/** One attempt for each call: whoever calls decides when to try again. */
export const oneAttempt = ({ api_url }: SlackConfig): WebClientOptions => ({
  ...(api_url ? { slackApiUrl: api_url } : {}),
  fetch: fetchOutside,
  retryConfig: { retries: 0 },
  rejectRateLimitedCalls: true,
  timeout: CALL_TIMEOUT_MS,
});

export const createWebClient = (slack: SlackConfig, logger: Logger): WebClient =>
  new WebClient(slack.bot_token, { ...oneAttempt(slack), logger: slackLogger(logger) });

/** Slack's name for an error. The client puts a whole body here when it is not JSON, and that is not passed on. */
export const slackErrorCode = (error: unknown): string | undefined =>
  error instanceof WebAPIPlatformError && /^\w{1,60}$/.test(error.data.error) ? error.data.error : undefined;

/** Says what went wrong in words that hold no secret. */
export function describeFailure(error: unknown): { problem: string; retryAfterMs?: number } {
  if (error instanceof WebAPIRateLimitedError)
    return {
      problem: `Slack is limiting the rate of calls, and asks for a pause of ${error.retryAfter} s.`,
      retryAfterMs: error.retryAfter * 1000,
    };
  if (error instanceof WebAPIHTTPError) return { problem: `Slack answered HTTP ${error.statusCode}.` };
  if (error instanceof WebAPIRequestError)
    return { problem: 'Slack could not be reached, or did not answer in time.' };
  const code = slackErrorCode(error);
  if (!code) return { problem: "Slack's answer could not be understood." };
  return { problem: `Slack refused the call (${code}). ${REMEDIES[code] ?? ''}`.trim() };
}
