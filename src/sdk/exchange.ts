import { request as httpRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { request as httpsRequest } from 'node:https';

type ExchangeOptions = Pick<RequestOptions, 'method' | 'headers' | 'signal'> & {
  body: string | undefined;
  silenceMsMax: number;
};

/**
 * One request on a connection of its own: on a reused one, "never sent" cannot be told from "answer lost". Not
 * `fetch`, which sends a POST again after a 421 and gives up on any answer after 5 minutes.
 */
export function startExchange(url: URL, { body, silenceMsMax, ...options }: ExchangeOptions) {
  const tls = url.protocol === 'https:';
  let connected = false;
  const response = new Promise<IncomingMessage>((resolve, reject) => {
    const send = tls ? httpsRequest : httpRequest;
    const request = send(url, { ...options, agent: false, timeout: silenceMsMax }, resolve);
    request
      .on('socket', (socket) => socket.once(tls ? 'secureConnect' : 'connect', () => (connected = true)))
      .on('timeout', () => request.destroy(new Error('timed out')))
      .on('error', reject)
      // The gateway reads to the end of an upload that it refuses, unless it is asked to close.
      .setHeader('connection', 'keep-alive')
      .end(body);
  });
  return { response, mayHaveArrived: () => connected };
}
