import { EventEmitter } from 'node:events';
import { messageOf } from '../../core/result.js';
import { callerKeyIn, type McpParts, type Scope, serversOf } from './scope.js';

const WAIT_MS = 5000;
const WAIT_AGAIN_MS = 250;

export type Gatherer = ReturnType<typeof createGatherer>;

/** Asks all servers behind `/mcp` at once, and lets none that is dead or slow hold up the rest. */
export function createGatherer({ config, logger }: McpParts) {
  /** Says `late` with the agent and the server when an answer comes that a list had to go without. */
  const events = new EventEmitter<{ late: [agent: string, server: string] }>().setMaxListeners(0);
  const slow = new Set<string>();

  async function gather<T>(
    scope: Scope,
    ask: (server: string) => Promise<T>,
  ): Promise<{ server: string; value: T }[]> {
    const servers = serversOf(config(), scope);
    const keyOf = (server: string) => JSON.stringify([callerKeyIn(scope), server]);
    const values = new Map<string, T>();
    const waiting = new Set(servers);
    let over = false;
    let firstAtMs: number | undefined;
    let timer: NodeJS.Timeout | undefined;

    await new Promise<void>((finish) => {
      // The clock starts at the first answer: on a cold or busy machine all servers are slow alike.
      const review = () => {
        if (waiting.size === 0) return finish();
        if (over || firstAtMs === undefined) return;
        const known = [...waiting].every((server) => slow.has(keyOf(server)));
        clearTimeout(timer);
        timer = setTimeout(finish, Math.max(1, firstAtMs + (known ? WAIT_AGAIN_MS : WAIT_MS) - Date.now()));
      };
      const askOne = async (server: string) => {
        try {
          values.set(server, await ask(server));
          firstAtMs ??= Date.now();
          if (!over) slow.delete(keyOf(server));
          else if (slow.delete(keyOf(server))) events.emit('late', callerKeyIn(scope), server);
        } catch (error) {
          logger.debug({ server, cause: messageOf(error) }, 'server left out of a joined list');
        }
        waiting.delete(server);
        review();
      };
      for (const server of servers) void askOne(server);
      review();
    });

    over = true;
    clearTimeout(timer);
    for (const server of waiting) slow.add(keyOf(server));
    return servers.flatMap((server) =>
      values.has(server) ? [{ server, value: values.get(server) as T }] : [],
    );
  }

  return { gather, events };
}
