import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, stringifyJson, tryParseJson } from '../../core/json.js';
import {
  errorResult,
  failure,
  type Message,
  objectAt,
  type Outcome,
  readMessage,
  type RpcId,
  type RpcRequest,
  SAME_ARGUMENTS,
} from '../../gateway/mcp/rpc.js';
import { CODES } from '../../upstream/codes.js';
import { META, statelessHeaders } from '../../upstream/stateless.js';
import type { Delivery, Parcel } from './http.js';
import { Line, type LineParts } from './line.js';

const RELISTEN_MS = 1000;

const messagesIn = (value: unknown): Message[] => [value].flat().flatMap((each) => readMessage(each) ?? []);

function explain({ method }: RpcRequest, delivery: Delivery): Outcome {
  const body = delivery.kind === 'refused' ? tryParseJson(delivery.body) : undefined;
  const refusal = isObject(body) ? objectAt(body, 'error') : undefined;
  const said = typeof refusal?.message === 'string' ? refusal.message : undefined;
  let message = `The connection to the gateway broke before it answered. The call may be waiting or may have run, and was not sent again. ${SAME_ARGUMENTS}`;
  if (delivery.kind === 'unreached') {
    message = `The gateway could not be reached. Nothing was sent. Cause: ${delivery.cause}`;
  } else if (delivery.kind === 'refused') {
    const advice = delivery.status === 401 ? " Set COUNTERSIGN_TOKEN to an agent's token." : '';
    if (said && objectAt(refusal, 'data')?.code === 'overloaded' && method === 'tools/call')
      return { result: errorResult(said, 'overloaded') };
    const doubt = delivery.status >= 500 ? ` The call may have run. ${SAME_ARGUMENTS}` : '';
    message = `The gateway answered HTTP ${delivery.status}${said ? `: ${said}` : '.'}${advice}${doubt}`;
  }
  if (method === 'tools/call') return { result: errorResult(message, 'unavailable') };
  const code = typeof refusal?.code === 'number' ? refusal.code : CODES.transport;
  return { error: { code, message, data: refusal?.data } };
}

/** Carries a client's messages to the gateway as they were written, and sees that each request gets one answer. */
export function createForwarder(parts: LineParts) {
  const print = (text: string) => {
    if (messagesIn(tryParseJson(text)).length > 0) parts.print(text);
  };
  const line = new Line({ ...parts, print });
  const inFlight = new Map<string, AbortController>();
  const closing = new AbortController();
  const answer = (id: RpcId | null, outcome: Outcome) =>
    parts.print(stringifyJson({ jsonrpc: '2.0', id, ...outcome }));

  /** A stateless client's standing stream. It has no effect, so it is opened again whenever it ends. */
  async function keepListening(parcel: Parcel): Promise<Delivery> {
    const signal = AbortSignal.any([closing.signal, parcel.signal ?? closing.signal]);
    let acknowledged = false;
    const onMessage = (text: string) => {
      const [message] = messagesIn(tryParseJson(text));
      const first = message?.type === 'notification' && message.method.endsWith('/acknowledged');
      if (!acknowledged || (message?.type === 'notification' && !first)) parcel.onMessage?.(text);
      acknowledged ||= first;
    };
    for (;;) {
      const delivery = await line.send({ ...parcel, signal, onMessage });
      if (!acknowledged || signal.aborted || (delivery.kind === 'refused' && delivery.status < 500))
        return delivery;
      await sleep(RELISTEN_MS);
    }
  }

  async function carry(body: string, requests: RpcRequest[]): Promise<void> {
    const unanswered = new Map(requests.map((request) => [stringifyJson(request.id), request]));
    const only = requests.length === 1 ? requests[0] : undefined;
    const cancel = new AbortController();
    const revision = objectAt(only?.params, '_meta')?.[META.protocolVersion];
    const parcel: Parcel = {
      method: 'POST',
      headers:
        only?.params && typeof revision === 'string'
          ? { ...statelessHeaders(only.method, only.params), 'mcp-protocol-version': revision }
          : {},
      body,
      signal: cancel.signal,
      onMessage(text) {
        const messages = messagesIn(tryParseJson(text));
        for (const message of messages) {
          const key = message.type === 'response' ? stringifyJson(message.id) : '';
          const request = unanswered.get(key);
          if (request && 'outcome' in message && 'result' in message.outcome) line.remember(request);
          unanswered.delete(key);
        }
        if (messages.length > 0) parts.print(text);
      },
    };
    const key = stringifyJson(only?.id ?? null);
    if (only) inFlight.set(key, cancel);
    const delivery = await (only?.method === 'initialize'
      ? line.open(parcel)
      : only?.method === 'subscriptions/listen'
        ? keepListening(parcel)
        : line.send(parcel));
    if (inFlight.get(key) === cancel) inFlight.delete(key);
    if (cancel.signal.aborted) return;
    for (const request of unanswered.values()) answer(request.id, explain(request, delivery));
  }

  async function forward(text: string): Promise<void> {
    const value = tryParseJson(text);
    const messages = messagesIn(value);
    const [first] = messages;
    if (value === undefined) return answer(null, failure(CODES.parse, 'The line is not JSON.'));
    if (!first) return answer(null, failure(CODES.invalidRequest, 'The line is not a JSON-RPC 2.0 message.'));
    if (
      messages.length === 1 &&
      first.type === 'notification' &&
      first.method === 'notifications/cancelled'
    ) {
      // Hanging up cancels in both generations, and also stops a call that still waits for the gateway.
      return inFlight.get(stringifyJson(first.params?.requestId ?? null))?.abort();
    }
    return carry(
      text,
      messages.filter((message) => message.type === 'request'),
    );
  }

  return { forward, stopListening: () => closing.abort(), close: () => line.close() };
}
