import { type AddressInfo, createServer } from 'node:net';
import { Fault } from '../../src/core/result.js';

export const LOOPBACK = '127.0.0.1';

/** The port if it is free, and any free port for 0. */
export function probe(port: number): Promise<number | undefined> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(undefined));
    server.listen(port, LOOPBACK, () => {
      const bound = (server.address() as AddressInfo).port;
      server.close(() => resolve(bound));
    });
  });
}

/** A configured port is a demand, and `preferred` only a wish. */
export async function choosePort(
  key: string,
  configured: number | undefined,
  preferred: number,
): Promise<number> {
  const port = configured ? await probe(configured) : ((await probe(preferred)) ?? (await probe(0)));
  if (port !== undefined) return port;
  throw new Fault(
    'listen',
    `Port ${configured ?? preferred} is not free for Temporal: stop what uses it, or change temporal.${key}.`,
  );
}
