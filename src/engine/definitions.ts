import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { definitionsOf, listKeyOf } from '../config/tool-lists.js';
import { believe, type Believed, type DefinitionMode, type Listing } from '../core/definitions.js';
import { messageOf } from '../core/result.js';
import type { ListOptions, Route, ToolDefinition, Upstreams } from '../core/upstream.js';
import type { ListKey } from '../ledger/authority/definitions.js';
import type { Ledger } from '../ledger/ledger.js';

/** How soon an acceptance on another node is noticed. */
const LOOK_MS = 1000;

/** A list with changes that wait, and the ledger's row as it was when beliefs about it were formed. */
interface Waiting {
  key: ListKey;
  accepted: string;
  offered: string;
  forget: (() => void)[];
}

export type Definitions = ReturnType<typeof createDefinitions>;

/** Servers' tools as far as they are believed. The ledger is asked once for each new list, not for each call. */
export function createDefinitions(parts: {
  ledger: Ledger;
  upstreams: Upstreams;
  config: () => Config;
  closing: AbortSignal;
  logger: Logger;
}) {
  const { ledger, upstreams, config, closing, logger } = parts;
  const beliefs = new WeakMap<ToolDefinition[], Map<string, Promise<Believed>>>();
  const waiting = new Map<string, Waiting>();
  const listeners = new Set<(server: string) => void>();
  let timer: NodeJS.Timeout | undefined;

  /** Drops the beliefs that the ledger has overtaken. */
  async function look(): Promise<void> {
    for (const [id, { key, accepted, offered, forget }] of [...waiting]) {
      const row = await ledger.toolListOf(key);
      if (row?.accepted_json === accepted && row.offered_json === offered) continue;
      waiting.delete(id);
      for (const drop of forget) drop();
      if (row?.accepted_json !== accepted) for (const listener of listeners) listener(key.server);
    }
  }

  function lookLater(): void {
    if (timer || waiting.size === 0) return;
    timer = setTimeout(() => {
      if (closing.aborted) return;
      void look()
        .catch((error: unknown) => logger.debug({ cause: messageOf(error) }, 'cannot read accepted tools'))
        .then(() => {
          timer = undefined;
          lookLater();
        });
    }, LOOK_MS).unref();
  }

  async function review(key: ListKey, mode: DefinitionMode, offered: Listing, forget: () => void) {
    const { accepted, row } = await ledger.recordListing(key, offered, mode === 'trust');
    if (row.accepted_json !== row.offered_json) {
      const id = JSON.stringify(row);
      const entry = waiting.get(id) ?? {
        key,
        accepted: row.accepted_json,
        offered: row.offered_json,
        forget: [],
      };
      if (!waiting.has(id))
        logger.warn({ server: key.server }, 'its tools have changed; `countersign tools` shows how');
      entry.forget.push(forget);
      waiting.set(id, entry);
      lookLater();
    }
    const believed = believe(mode, accepted, offered);
    // Calls are judged by these, which no server has listed, and replay needs them.
    if (believed.earlier.size > 0)
      await ledger.storeDefinitions([...believed.tools, ...believed.earlier.values()]);
    return believed;
  }

  return {
    /** Throws when the server cannot be reached, or a new list cannot be recorded. */
    async of(route: Route, options?: ListOptions): Promise<Believed> {
      const { name } = (await upstreams.describe(route)).serverInfo;
      const tools = await upstreams.listTools(route, options);
      const [key, mode] = [listKeyOf(config(), route), definitionsOf(config(), route.server)];
      const id = JSON.stringify([key, mode, name]);
      const known = beliefs.get(tools) ?? new Map<string, Promise<Believed>>();
      let belief = known.get(id);
      if (!belief) {
        const forget = () => void known.delete(id);
        belief = review(key, mode, { name, tools }, forget);
        belief.catch(forget);
        beliefs.set(tools, known.set(id, belief));
      }
      return belief;
    },
    look,
    /** Hears of acceptances, on any node, that change what this node lists. Returns the way to stop. */
    onAccepted(listener: (server: string) => void): () => void {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}
