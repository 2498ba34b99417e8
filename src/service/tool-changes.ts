import { agentsOf } from '../config/agents.js';
import { isForUsers } from '../config/oauth.js';
import type { Config } from '../config/schema.js';
import { upstreamServers } from '../config/servers.js';
import { definitionsOf, isCurrentList, listKeyOf } from '../config/tool-lists.js';
import { loosenedHints } from '../core/definitions.js';
import { hashJson } from '../core/hash.js';
import { messageOf, ok, type Refusal, refuse } from '../core/result.js';
import { shorten, visibleLine } from '../core/text.js';
import type { ToolChangeView, ToolsView } from '../core/views.js';
import type { Parts } from '../engine/parts.js';
import type { ToolChange } from '../ledger/authority/definitions.js';
import { atMost } from '../upstream/wire.js';
import type { Gate } from './gate.js';
import { lacksRight } from './rights.js';

const ASK_MS_MAX = 5000;

function kindOf({ tool, before, after }: ToolChange): ToolChangeView['change'] {
  if (tool === null) return 'renamed';
  if (!after) return 'removed';
  return before ? 'changed' : 'added';
}

const viewsOf = (changes: ToolChange[]): ToolChangeView[] =>
  changes.map((change) => ({
    ...change,
    agent: change.agent || null,
    change: kindOf(change),
    loosens: loosenedHints(change).length > 0,
    hash: hashJson(changes.filter(({ tool }) => tool === change.tool)),
  }));

function checkServer(config: Config, server: string): Refusal | undefined {
  const names = upstreamServers(config).map(({ name }) => name);
  if (names.includes(server)) return undefined;
  return refuse(
    'unknown_server',
    `No server named ${shorten(visibleLine(server), 100)} has tool definitions. These do: ${names.join(', ') || 'none'}.`,
  );
}

export function createToolChanges(
  parts: Pick<Parts, 'ledger' | 'definitions' | 'rules'>,
): Pick<Gate, 'toolChanges' | 'acceptTools' | 'onToolsAccepted'> {
  const { ledger, definitions } = parts;
  const config = () => parts.rules().config;
  const current = (server: string, changes: ToolChange[]) =>
    changes.filter(({ agent }) => isCurrentList(config(), { server, agent }));
  /** By approver and server, the changes that this node last showed. */
  const shown = new Map<string, Set<string>>();

  /** Asks once for each set of credentials. Gives what went wrong, if anything did. */
  async function askAgain(server: string): Promise<string | null> {
    // A user's list is recorded when that user's agent asks for it.
    if (isForUsers(config(), server)) return null;
    const routes = agentsOf(config()).map(({ name }) => ({ server, agent: name }));
    const distinct = new Map(routes.reverse().map((route) => [listKeyOf(config(), route).agent, route]));
    let problem: string | null = 'The server did not list its tools in time.';
    const asking = Promise.all([...distinct.values()].map((route) => definitions.of(route, { fresh: true })));
    await atMost(
      ASK_MS_MAX,
      asking.then(() => null, messageOf).then((cause) => void (problem = cause)),
    );
    return problem;
  }

  return {
    async toolChanges(who, only) {
      const refusal =
        lacksRight(config(), who, 'admin') ?? (only === undefined ? undefined : checkServer(config(), only));
      if (refusal) return refusal;
      const servers = upstreamServers(config()).filter(({ name }) => (only ?? name) === name);
      const views = servers.map(async ({ name: server }): Promise<ToolsView> => {
        const problem = await askAgain(server);
        const changes = current(server, await ledger.toolChangesOf(server));
        shown.set(JSON.stringify([who.name, server]), new Set(changes.map(hashJson)));
        const mode = definitionsOf(config(), server);
        return { server, definitions: mode, problem, hash: hashJson(changes), changes: viewsOf(changes) };
      });
      return ok(await Promise.all(views));
    },

    async acceptTools(who, { server, tool, hash }) {
      const refusal = lacksRight(config(), who, 'admin') ?? checkServer(config(), server);
      if (refusal) return refusal;
      const seen = shown.get(JSON.stringify([who.name, server]));
      const accepted = await ledger.acceptToolChanges(server, who.name, (all) => {
        const chosen = current(server, all).filter((change) => tool === undefined || change.tool === tool);
        const isAsShown =
          hash === undefined
            ? !seen?.size || chosen.every((change) => seen.has(hashJson(change)))
            : hashJson(chosen).startsWith(hash);
        if (!isAsShown)
          return refuse(
            'hash_mismatch',
            `The changes of ${server} are not the ones that were shown, so nothing was accepted. Look at them again.`,
          );
        if (tool !== undefined && chosen.length === 0)
          return refuse('not_found', `No tool of that name on ${server} has a change to accept.`);
        return ok(chosen);
      });
      if (!accepted.ok) return accepted;
      for (const change of accepted.value) seen?.delete(hashJson(change));
      await definitions.look();
      return ok(viewsOf(accepted.value));
    },

    onToolsAccepted: (listener) => definitions.onAccepted(listener),
  };
}
