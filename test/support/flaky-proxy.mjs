import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * A TCP proxy from a free loopback port to `targetPort` on loopback, which fails as a network does.
 * While it is silent nothing passes, not even the end of a connection, and neither side is told.
 */
export async function startFlakyProxy(targetPort) {
  const links = new Set();
  let silent = false;
  let delayMs = 0;
  let trap;

  function flush(link) {
    clearTimeout(link.timer);
    while (!silent && !link.lost && link.queue.length) {
      const waitMs = link.queue[0].dueMs - Date.now();
      if (waitMs > 0) return void (link.timer = setTimeout(flush, waitMs, link));
      link.queue.shift().deliver();
    }
  }

  function pass(link, deliver) {
    if (link.lost) return;
    link.queue.push({ deliver, dueMs: Date.now() + delayMs });
    flush(link);
  }

  function carry(link, from, to) {
    from.on('error', () => {});
    from.on('data', (bytes) => {
      pass(link, () => to.write(bytes));
      if (from !== link.client || silent || link.lost || !trap?.matches(bytes)) return;
      const { spring } = trap;
      trap = undefined;
      // These bytes arrive, whatever the delay. Their answer does not.
      for (const { deliver } of link.queue.splice(0)) deliver();
      spring(link);
    });
    from.on('close', () => {
      pass(link, () => to.end());
      if (to.destroyed) links.delete(link);
    });
  }

  function end(link) {
    link.lost = true;
    clearTimeout(link.timer);
    link.client.destroy();
    link.target.destroy();
  }

  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const link = { client, target, queue: [], lost: false };
    links.add(link);
    carry(link, client, target);
    carry(link, target, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();

  return {
    port,
    /** The same URL, through the proxy. */
    urlOf: (url) => url.replace(`:${targetPort}`, `:${port}`),
    /** Holds every byte, on open connections and new ones. */
    silence() {
      silent = true;
    },
    /** Every byte, in each direction, arrives this much later. */
    delay(ms) {
      delayMs = ms;
    },
    /** Ends a silence or a delay. What was held arrives, as TCP would send it again. */
    heal() {
      [silent, delayMs] = [false, 0];
      links.forEach(flush);
    },
    /** The open connections stay silent for good, as when a firewall forgets them. New ones are not affected. */
    forget() {
      for (const link of links) link.lost = true;
    },
    /** Closes the open connections, and both sides notice. */
    reset() {
      links.forEach(end);
    },
    /**
     * Passes the next bytes from a client that `matches` accepts, such as a COMMIT, and then fails, so that their answer
     * is lost: `forget` or `reset` for that one connection, or `silence` for all. Resolves when it has.
     */
    failAfter(matches, how = 'forget') {
      const failures = {
        forget: (link) => (link.lost = true),
        reset: (link) => {
          link.lost = true;
          link.client.destroy();
          link.target.end();
        },
        silence: () => (silent = true),
      };
      return new Promise((resolve) => {
        trap = { matches, spring: (link) => resolve(void failures[how](link)) };
      });
    },
    stop() {
      server.close();
      links.forEach(end);
    },
  };
}
