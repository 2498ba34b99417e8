// How a chaos run calls its gateways. It uses node:http, since `fetch` would cost a third of what the gateway spends
// on a duplicate.
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const ANSWER_MS_MAX = 30_000;
const RETRYING_MS_MAX = 600_000;
export const APPROVER = 'dev-1';

export function within(ms, promise) {
  let timer;
  const late = new Promise(
    (_, reject) => (timer = setTimeout(reject, ms, new Error(`Not done in ${ms} ms.`))),
  );
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

export function createClient({ nodes, away }) {
  const agent = new Agent({ keepAlive: true, timeout: 4000 });

  function nodeFor(index) {
    const present = nodes.filter((node) => !away.has(node));
    return present[index % present.length] ?? nodes[index % nodes.length];
  }

  /** One try, as an agent or the approver. With a `body` it is a POST. */
  const send = (who, path, body, node = 0) =>
    new Promise((resolve, reject) => {
      const gateway = nodeFor(node);
      const token = who === APPROVER ? gateway.approverToken(who) : gateway.agentToken(who);
      const headers = {
        authorization: `Bearer ${token}`,
        ...(body && { 'content-type': 'application/json' }),
      };
      const options = { agent, headers, method: body ? 'POST' : 'GET', timeout: ANSWER_MS_MAX };
      const outgoing = request(gateway.url + path, options, (response) => {
        let text = '';
        response.setEncoding('utf8').on('error', reject);
        response.on('data', (more) => (text += more));
        response.on('end', () => resolve({ status: response.statusCode, text }));
      });
      outgoing.on('error', reject).on('timeout', () => outgoing.destroy(new Error('No answer.')));
      outgoing.end(body && JSON.stringify(body));
    });

  /** Tries one node after another, as a client with retries does. Gives nothing for a 409, and throws for a refusal. */
  async function ask(who, path, body, { node = 0, onTry } = {}) {
    for (let tries = 0, until = Date.now() + RETRYING_MS_MAX; Date.now() < until; tries++) {
      onTry?.();
      const { status = 599, text } = await send(who, path, body, node + tries).catch(() => ({}));
      if (status < 300) return JSON.parse(text);
      if (status === 409) return undefined;
      if (status < 500 && status !== 429) throw new Error(`${path} was refused: ${text}`);
      await sleep(Math.min(100 * (tries + 1), 500));
    }
    throw new Error(`No node answered ${path} for ten minutes.`);
  }

  return { send, ask };
}
