// One connection apart from the pool. It hears other nodes, and its pings tell a silent server from a slow statement.
import type pg from 'pg';
import type { Logger } from 'pino';
import { messageOf } from '../../core/result.js';
import type { Connections } from './postgres-connections.js';

/** Time is counted in ticks, so a process that was frozen or busy does not blame the server. */
const TICK_MS = 250;
const PING_EVERY_TICKS = 2;
const SILENT_AFTER_TICKS = 8;
/** By the state of the connection, when a new one takes its place. */
const REPLACE_AFTER_TICKS = { connecting: 20, idle: Infinity, asking: SILENT_AFTER_TICKS, ended: 4 };

const WAITS_FOR_CLIENT = "coalesce(wait_event_type, '') = 'Client'";

const BUSY = `
  select pid from pg_stat_activity where pid = any($1) and (
    state = 'disabled' or not ${WAITS_FOR_CLIENT} or state_change > now() - interval '1 second')`;

// A node that stops in the middle of a statement is not idle, so no timeout of the server's would free its locks.
const END_STALLED_HOLDERS = `
  select pg_terminate_backend(pid) from pg_stat_activity
  where pid in (
      select unnest(pg_blocking_pids(pid)) from pg_stat_activity where pid = any($1) and wait_event = 'advisory')
    and usename = session_user and state = 'active' and ${WAITS_FOR_CLIENT}
    and query_start < now() - interval '5 seconds'`;

interface Line {
  client: pg.Client;
  state: 'connecting' | 'idle' | 'asking' | 'ended';
  /** Since it came into that state. */
  ticks: number;
}

/** `newClient` gives one that is not connected yet, and `listen` is run on each. Returns the way to stop. */
export function watchServer(parts: {
  newClient: () => pg.Client;
  listen: string;
  connections: Connections;
  logger?: Logger;
}): () => void {
  const { connections, logger } = parts;
  let unheardTicks = 0;

  function enter(which: Line, state: Line['state']): void {
    if (which.state !== 'ended') Object.assign(which, { state, ticks: 0 });
  }

  function end(which: Line): void {
    enter(which, 'ended');
    which.client.connection.stream.destroy();
  }

  function heard(): void {
    if (unheardTicks >= SILENT_AFTER_TICKS) logger?.info('the ledger is silent no more');
    unheardTicks = 0;
    connections.setSilent(false);
  }

  function expect(which: Line, answer: Promise<unknown>): void {
    answer.then(
      () => {
        enter(which, 'idle');
        heard();
      },
      (error: unknown) => {
        if (which.state === 'ended') return;
        end(which);
        // A refusal is no silence: the pool's own connections meet it too, and can say what it is.
        heard();
        logger?.debug({ cause: messageOf(error) }, 'cannot listen to the ledger');
      },
    );
  }

  function connect(): Line {
    const client = parts.newClient();
    const made: Line = { client, state: 'connecting', ticks: 0 };
    client.on('error', () => undefined);
    expect(
      made,
      client.connect().then(() => client.query(parts.listen)),
    );
    return made;
  }

  async function ping({ client }: Line): Promise<void> {
    await client.query('select');
    await connections.endForgotten(async (pids) => {
      await client.query(END_STALLED_HOLDERS, [pids]);
      return (await client.query<{ pid: number }>(BUSY, [pids])).rows.map(({ pid }) => pid);
    });
  }

  let line = connect();

  function tick(): void {
    const { state } = line;
    const ticks = ++line.ticks;
    const poolHeard = connections.tick();
    if (unheardTicks < SILENT_AFTER_TICKS) {
      unheardTicks = poolHeard || state === 'idle' || state === 'ended' ? 0 : unheardTicks + 1;
      if (unheardTicks === SILENT_AFTER_TICKS) {
        logger?.warn('the ledger does not answer, so calls are refused until it does');
        connections.setSilent(true);
      }
    }
    if (state === 'idle' && ticks >= PING_EVERY_TICKS) {
      enter(line, 'asking');
      expect(line, ping(line));
    } else if (ticks >= REPLACE_AFTER_TICKS[state]) {
      end(line);
      line = connect();
    }
  }

  const timer = setInterval(tick, TICK_MS).unref();
  return () => {
    clearInterval(timer);
    if (line.state === 'idle') void line.client.end();
    else end(line);
  };
}
