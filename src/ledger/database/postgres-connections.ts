// A network that drops packets tells nobody. These are the pool's connections, kept so that silent ones can be ended.
import { Socket } from 'node:net';
import type pg from 'pg';
import { Fault } from '../../core/result.js';

/** In ticks of the watch. A connection that has heard nothing for this long is asked about. */
const SUSPECT_AFTER_TICKS = 8;
/** A large statement gets no answer while it is on its way. */
const BYTES_SENT_PER_TICK = 2 ** 18;

export const NO_ANSWER = 'The ledger does not answer.';
const noAnswer = () => new Fault('ledger', NO_ANSWER);

interface Connection {
  socket: Socket;
  /** Of its server process. `processID` would be a pooler's invention. */
  pid?: number;
  inUse: boolean;
  quietTicks: number;
  /** The socket's counts when it last heard something. */
  read: number;
  written: number;
}

/** Its transaction is busy with something else, such as compressing a result. */
const awaitsNoAnswer = (client: pg.PoolClient): boolean =>
  (client as { readyForQuery?: boolean }).readyForQuery === true;

export function createConnections() {
  const sockets = new Set<Socket>();
  const connections = new Map<pg.PoolClient, Connection>();
  const waiting = new Set<(error: Fault) => void>();
  let silent = false;

  function listenAfresh(connection: Connection): void {
    const { bytesRead: read, bytesWritten, writableLength: unsent } = connection.socket;
    Object.assign(connection, { quietTicks: 0, read, written: bytesWritten - unsent });
  }

  const isSuspect = ({ socket, inUse, quietTicks, read, written }: Connection): boolean =>
    inUse &&
    socket.bytesRead === read &&
    quietTicks >= SUSPECT_AFTER_TICKS + (socket.bytesWritten - written) / BYTES_SENT_PER_TICK;

  return {
    /** For the pool's `stream`, so that one which is still connecting can be ended too. */
    newSocket: (): Socket => {
      const socket = new Socket().once('close', () => sockets.delete(socket));
      sockets.add(socket);
      return socket;
    },

    follow(pool: pg.Pool): void {
      pool.on('connect', (client) => {
        const socket = client.connection.stream as Socket;
        const connection: Connection = { socket, inUse: false, quietTicks: 0, read: 0, written: 0 };
        connections.set(client, connection);
        client.query<{ pid: number }>('select pg_backend_pid() as pid').then(
          ({ rows }) => (connection.pid = rows[0]?.pid),
          () => undefined,
        );
      });
      const setInUse = (client: pg.PoolClient, inUse: boolean) => {
        const connection = connections.get(client);
        if (connection) listenAfresh(Object.assign(connection, { inUse }));
      };
      pool.on('acquire', (client) => setInUse(client, true));
      pool.on('release', (_error, client) => setInUse(client, false));
      pool.on('remove', (client) => connections.delete(client));
    },

    /** Fails at once while the server is silent, and as soon as it is found to be. */
    unlessSilent: (acquire: () => Promise<pg.PoolClient>) =>
      new Promise<pg.PoolClient>((resolve, reject) => {
        if (silent) return reject(noAnswer());
        waiting.add(reject);
        void acquire().then(
          (client) => (waiting.delete(reject) ? resolve(client) : client.release()),
          (error: Error) => waiting.delete(reject) && reject(error),
        );
      }),

    /** Either way, no connection from before can be relied on. */
    setSilent(now: boolean): void {
      if (silent === now) return;
      silent = now;
      for (const reject of waiting) reject(noAnswer());
      waiting.clear();
      for (const { socket } of connections.values()) socket.destroy(noAnswer());
      for (const socket of sockets) socket.destroy();
    },

    /** Counts one tick, and says whether any connection has heard from the server since the last. */
    tick(): boolean {
      let heard = false;
      for (const [client, connection] of connections) {
        const hasHeard = connection.socket.bytesRead !== connection.read;
        heard ||= hasHeard;
        if (hasHeard || awaitsNoAnswer(client)) listenAfresh(connection);
        else connection.quietTicks++;
      }
      return heard;
    },

    /** Ends the quiet connections for which the server is doing nothing. `busyAmong` asks it. */
    async endForgotten(busyAmong: (pids: number[]) => Promise<number[]>): Promise<void> {
      const suspects = [...connections.values()].filter(isSuspect);
      if (suspects.length === 0) return;
      const busy = await busyAmong(suspects.flatMap(({ pid }) => pid ?? []));
      const forgotten = suspects.filter((each) => isSuspect(each) && !busy.includes(each.pid ?? 0));
      if (forgotten.length === 0) return;
      // Whatever lost these has probably lost the idle ones too.
      const idle = [...connections.values()].filter(({ inUse }) => !inUse);
      for (const { socket } of [...forgotten, ...idle]) socket.destroy(noAnswer());
    },
  };
}

export type Connections = ReturnType<typeof createConnections>;
