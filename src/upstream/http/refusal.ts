// What an HTTP status other than 2xx proves about the call that met it.
import type { JsonObject } from '../../core/json.js';
import { signInLinks } from '../../core/replies.js';
import type { RpcError } from '../../core/upstream.js';
import { CODES } from '../codes.js';
import { idOf, lost, notSent, parseMessage, replyOf, type WireReply } from '../wire.js';

export const SESSION_LOST = 'it no longer knows the session';

export interface Refusal {
  status: number;
  body: string;
  /** `WWW-Authenticate`. */
  challenge?: string;
  /** The JSON-RPC error in the body, and whose id it has. */
  error?: RpcError;
  id?: 'own' | 'none' | 'other';
}

const whose = (message: JsonObject, id: number): Refusal['id'] =>
  idOf(message.id) === id ? 'own' : (message.id ?? null) === null ? 'none' : 'other';

export function readRefusal(status: number, body: string, id: number): Refusal {
  const message = parseMessage(body);
  const reply = message && replyOf(message);
  return message && reply?.kind === 'rpc_error'
    ? { status, body, error: reply.error, id: whose(message, id) }
    : { status, body };
}

/** The server read the request and gave it an answer that no lost session explains. */
export const isAnswer = ({ error, id }: Refusal): boolean =>
  id === 'own' &&
  error !== undefined &&
  (error.code === CODES.methodNotFound || signInLinks(error).length > 0);

const OR_OAUTH = ', or set `oauth: {}` for this server and run `countersign login SERVER`';

export const refusedCredentials = (status: number, challenge = ''): WireReply =>
  notSent(
    `it refused the gateway's credentials (HTTP ${status}), which may have expired; renew them in \`headers\`${/\bresource_metadata=/i.test(challenge) ? OR_OAUTH : ''}`,
    'credentials',
  );

const wordsOf = ({ error, body }: Refusal) => error?.message ?? body;

/** Whether the call was turned away for its session, before any tool saw it. */
function wasForItsSession(call: Refusal, ping: Refusal | undefined, hadSession: boolean): boolean {
  if (call.status === 404) return hadSession && (call.id !== 'own' || ping?.status === 404);
  // Many servers say 400 in place of 404. That counts if it does not name the call, and a ping fares the same.
  if (call.status !== 400 || call.id === 'own' || !ping) return false;
  const isAboutNoCall = call.id === 'none' || /session/i.test(call.body);
  return isAboutNoCall && (ping.status === 404 || (ping.status === 400 && wordsOf(ping) === wordsOf(call)));
}

/** `ping` is how a ping on the same session was refused straight afterwards, if it was. */
export function replyTo(call: Refusal, ping: Refusal | undefined, hadSession: boolean): WireReply {
  const { status, error, id } = call;
  const isClientError = status >= 400 && status < 500 && status !== 429;
  if (error && isClientError && isAnswer(call)) return { kind: 'rpc_error', error };
  if (status === 401 || status === 403) return refusedCredentials(status, call.challenge);
  // A server that has no ping may say so with 404, and its session is alive.
  const refusedPing = ping && !isAnswer(ping) ? ping : undefined;
  if (wasForItsSession(call, refusedPing, hadSession)) return notSent(SESSION_LOST, 'session');
  const said = id === 'other' ? undefined : error;
  if (said && isClientError) return { kind: 'rpc_error', error: said };
  return lost(`it answered HTTP ${status}`, said);
}
