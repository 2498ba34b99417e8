// The webhook receiver of a chaos run. It verifies with the Standard Webhooks library, and now and then fails.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { endingKey } from './audit.mjs';

const FAILS_EVERY = 500;
const FIRST_FAILURE = 20;

export async function startReceiver() {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const verifier = new Webhook(secret);
  const [delivered, unverified] = [new Set(), []];
  let count = 0;

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    if (++count % FAILS_EVERY === FIRST_FAILURE) return void response.writeHead(503).end();
    try {
      const { data } = verifier.verify(body, request.headers);
      delivered.add(endingKey(data.id, data));
    } catch {
      unverified.push(request.headers['webhook-id']);
    }
    response.writeHead(204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    webhook: { url: `http://127.0.0.1:${server.address().port}/`, secret, events: ['request.ended'] },
    delivered,
    unverified,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
