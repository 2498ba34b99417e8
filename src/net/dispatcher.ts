import type { Socket } from 'node:net';
import { Agent } from 'undici';
import { connectTo } from './connect.js';

/** For a WebSocket on undici, which hides its socket: `hangUp` is the only way to end one that has stalled. */
export function createDispatcher(): { dispatcher: Agent; hangUp(this: void): void } {
  const sockets = new Set<Socket>();
  const dispatcher = new Agent({
    connect({ protocol, host, hostname }, done) {
      connectTo(new URL(`${protocol}//${host ?? hostname}`)).then(
        (socket) => {
          sockets.add(socket.once('close', () => sockets.delete(socket)));
          done(null, socket);
        },
        (error: Error) => done(error, null),
      );
    },
  });
  return { dispatcher, hangUp: () => sockets.forEach((socket) => socket.destroy()) };
}
