// One agent that calls as fast as it is answered, in a process of its own so that it does not hold up the measuring one.
import { randomUUID } from 'node:crypto';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const { url, token, callers, call } = JSON.parse(process.argv[2]);
const options = {
  method: 'POST',
  agent: new Agent({ keepAlive: true }),
  headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
};
const RETRY_AFTER_MS = 1000;
let taken = 0;

const post = () =>
  new Promise((resolve, reject) =>
    request(`${url}/v1/actions`, options, (response) => response.resume().on('end', () => resolve(response)))
      .on('error', reject)
      .end(JSON.stringify({ ...call, args: { id: randomUUID() } })),
  );

async function keepCalling() {
  for (;;) {
    const { statusCode } = await post();
    if (statusCode < 300) taken++;
    else if (statusCode === 503) await sleep(RETRY_AFTER_MS);
    else throw new Error(`The flood was answered with ${statusCode}`);
  }
}

process.on('message', () => process.send(taken)).on('disconnect', () => process.exit());
await Promise.all(Array.from({ length: callers }, keepCalling));
