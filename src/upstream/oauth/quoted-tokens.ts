import { stringifyJson, tryParseJson } from '../../core/json.js';
import { lost, type WireReply } from '../wire.js';

/** A shorter one could be ordinary text. */
const TOKEN_CHARS_MIN = 16;

/** A server may quote the token that it was sent. With it, an agent could go round the gateway. */
export function withoutTokens(reply: WireReply, tokens: (string | undefined)[]): WireReply {
  if (reply.kind === 'lost' && reply.late) {
    const { late, ...now } = reply;
    const hidden = withoutTokens(now, tokens);
    return { ...now, ...hidden, late: late.then((each) => withoutTokens(each, tokens)) } as WireReply;
  }
  const text = stringifyJson(reply);
  const hidden = [...new Set(tokens)].reduce<string>(
    (rest, token = '') =>
      token.length < TOKEN_CHARS_MIN
        ? rest
        : rest.replaceAll(JSON.stringify(token).slice(1, -1), '[redacted]'),
    text,
  );
  if (hidden === text) return reply;
  return (tryParseJson(hidden) as WireReply | undefined) ?? lost("its answer held the account's token");
}
