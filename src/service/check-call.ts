import type { Parts } from '../engine/parts.js';
import { isClientServer } from '../config/servers.js';
import { checkArguments, isDeeperThan } from '../core/bounds.js';
import { KEY_CHARS_MAX, RESERVED_KEY } from '../core/new-request.js';
import { type Refusal, refuse } from '../core/result.js';
import { shorten, visibleLine } from '../core/text.js';
import type { Submission } from './gate.js';

const isPlainName = (text: string) =>
  text.length > 0 && text.length <= KEY_CHARS_MAX && !/[\p{Cc}\p{Surrogate}]/u.test(text);

/** Refuses what cannot become a request at all. */
export function checkCall(
  { rules }: Pick<Parts, 'rules'>,
  { server, tool, args, idempotencyKey: key, meta, sessionName, context }: Submission,
): Refusal | undefined {
  const { servers, limits } = rules().config;
  if (!servers.some(({ name }) => name === server)) {
    const known = servers.map(({ name }) => name).join(', ') || 'none';
    return refuse(
      'unknown_server',
      `There is no server named ${shorten(visibleLine(server), 100)}. The servers are: ${known}.`,
    );
  }
  const plain = `must be 1 to ${KEY_CHARS_MAX} characters of valid Unicode, with no control character`;
  if (!isPlainName(tool)) return refuse('invalid_request', `A tool's name ${plain}.`);
  if (key !== undefined && !isPlainName(key))
    return refuse('invalid_request', `An idempotency key ${plain}.`);
  if (key !== undefined && RESERVED_KEY.test(key)) {
    return refuse(
      'invalid_request',
      "Keys that begin with repeat:, undo:, purge: or fresh: are the gateway's own. Choose another.",
    );
  }
  if (sessionName !== undefined && !isPlainName(sessionName))
    return refuse('invalid_request', `A session's name ${plain}.`);
  if (context && !isClientServer(rules().config, server))
    return refuse(
      'invalid_request',
      `Only a server with \`transport: client\` takes a context, and ${server} is none.`,
    );
  if (isDeeperThan(meta, limits.depth))
    return refuse('too_deep', `_meta nests deeper than ${limits.depth} levels, which is limits.depth.`);
  return checkArguments(args, limits.depth) ?? (context && checkArguments(context, limits.depth));
}
