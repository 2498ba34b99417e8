import { createHmac, timingSafeEqual } from 'node:crypto';
import express, { type Request, type Router } from 'express';
import { isObject, parseJson } from '../../core/json.js';
import { refuse, type Refusal } from '../../core/result.js';
import { sendJson, sendRefusal } from '../problem.js';
import type { SlackParts } from './clicks.js';

const REPLAY_WINDOW_S = 300;
const BODY_BYTES_MAX = 1_048_576;

function checkSignature(req: Request, body: Buffer, secret: string): Refusal | undefined {
  const timestamp = req.get('x-slack-request-timestamp') ?? '';
  const given = Buffer.from(req.get('x-slack-signature') ?? '');
  const expected = Buffer.from(
    `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest('hex')}`,
  );
  if (given.length !== expected.length || !timingSafeEqual(given, expected))
    return refuse('unauthenticated', 'The request is not signed with `slack.signing_secret`.');
  if (Math.abs(Date.now() / 1000 - Number(timestamp)) <= REPLAY_WINDOW_S) return undefined;
  return refuse(
    'unauthenticated',
    `The request's timestamp is more than ${REPLAY_WINDOW_S} s from the gateway's clock.`,
  );
}

/** Interactions come as a form with one JSON field; the check of a request URL comes as JSON. */
function readPayload(req: Request, body: Buffer): unknown {
  const text = body.toString();
  try {
    return parseJson(req.is('json') ? text : (new URLSearchParams(text).get('payload') ?? '{}'));
  } catch {
    return undefined;
  }
}

/** `POST /slack/events`. Mount it before any body parser: the signature covers the exact bytes. */
export function slackRouter(parts: SlackParts): Router {
  const rawBody = express.raw({ type: () => true, limit: BODY_BYTES_MAX, inflate: false });
  return express.Router().post('/slack/events', rawBody, async (req, res) => {
    const secret = parts.config().slack?.signing_secret;
    if (!secret)
      return sendRefusal(res, refuse('not_found', 'This route needs `slack.signing_secret` in the config.'));
    const body = Buffer.isBuffer(req.body) ? req.body : Buffer.alloc(0);
    const refusal = checkSignature(req, body, secret);
    if (refusal) return sendRefusal(res, refusal);

    const payload = readPayload(req, body);
    if (!isObject(payload))
      return sendRefusal(res, refuse('invalid_request', 'The payload is not a JSON object.'));
    if (payload.type === 'url_verification') return sendJson(res, 200, { challenge: payload.challenge });
    // Slack allows 3 s for this answer, so it never waits for the ledger.
    res.status(200).end();
    // Loaded here so that a gateway without Slack never loads Slack's packages.
    const { handleInteraction } = await import('./clicks.js');
    await handleInteraction(parts, payload);
  });
}
