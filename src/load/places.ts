/** One agent's calls to one server. Capacity is shared out among these. */
export interface Lane {
  agent: string;
  server: string;
}

/** Gives something back. Only the first call counts. */
export type Release = () => void;

export function once(release: Release): Release {
  let done = false;
  return () => {
    if (done) return;
    done = true;
    release();
  };
}

/**
 * Counts callers against a limit. At the limit, it is divided evenly among the servers in use, and each server's part
 * among its agents. Only a lane that has its part is refused, so those who filled the node keep nobody else out.
 */
export function createPlaces(limit: () => number) {
  const servers = new Map<string, Map<string, number>>();
  let total = 0;

  function add({ agent, server }: Lane, count: number): void {
    const agents = servers.get(server) ?? new Map<string, number>();
    const held = (agents.get(agent) ?? 0) + count;
    total += count;
    if (held > 0) agents.set(agent, held);
    else agents.delete(agent);
    if (agents.size > 0) servers.set(server, agents);
    else servers.delete(server);
  }

  function hasItsPart({ agent, server }: Lane): boolean {
    const agents = servers.get(server);
    return agents !== undefined && (agents.get(agent) ?? 0) >= limit() / servers.size / agents.size;
  }

  return {
    take(lane: Lane): Release | undefined {
      if (total >= limit() && hasItsPart(lane)) return undefined;
      add(lane, 1);
      return once(() => add(lane, -1));
    },
  };
}
