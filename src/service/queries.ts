import { modeOf, modesOf } from '../config/modes.js';
import { isCurrentList } from '../config/tool-lists.js';
import { viewingOf } from '../engine/viewing.js';
import type { Parts } from '../engine/parts.js';
import type { RequestRecord } from '../core/record.js';
import { placeOf } from '../core/cursor.js';
import { hashTarget } from '../core/new-request.js';
import { parseBound, TIME_FORMS } from '../core/period.js';
import { viewOf } from '../core/request-view.js';
import { ok, refuse, type Result } from '../core/result.js';
import type { Gate, Principal } from './gate.js';
import { findRequest, mayRead } from './identities.js';
import { asSeenBy, lacksRight, sightOf } from './rights.js';
import { proofOf } from './proof.js';
import { shownAction } from './shown-action.js';

const PAGE_SIZE = 50;
const PAGE_SIZE_MAX = 500;

/** Many servers change their tools without saying so. */
const TOOL_LIST_AGE_MS_MAX = 5000;

type Queries = Pick<
  Gate,
  | 'listTools'
  | 'list'
  | 'whyNoExport'
  | 'events'
  | 'receipts'
  | 'action'
  | 'proof'
  | 'overview'
  | 'backlog'
  | 'seesAny'
>;

export function createQueries(
  parts: Pick<Parts, 'ledger' | 'upstreams' | 'definitions' | 'rules' | 'links'>,
): Queries {
  const { ledger, upstreams } = parts;

  async function about<T>(
    who: Principal,
    id: string,
    read: (record: RequestRecord) => Promise<T>,
  ): Promise<Result<T>> {
    const found = await findRequest(parts, who, id);
    return found.ok ? ok(await read(found.value)) : found;
  }

  async function serversWithChanges(): Promise<string[]> {
    const lists = (await ledger.changedToolLists()).filter((key) => isCurrentList(parts.rules().config, key));
    return [...new Set(lists.map(({ server }) => server))].sort();
  }

  return {
    async listTools(agent, server, { session, sessionName } = {}) {
      const route = { server, agent: agent.name, user: agent.user, session, sessionName };
      const believed = await parts.definitions.of(route, { maxAgeMs: TOOL_LIST_AGE_MS_MAX });
      const { name: serverName, tools, withheld } = believed;
      const { rulebook, config } = parts.rules();
      if (modeOf(config, server) === 'observe') return [...tools, ...withheld.values()];
      return tools.filter((definition) =>
        rulebook.lists(
          { agent: agent.name, user: agent.user, env: agent.env, server, tool: definition.name },
          { serverName, definition },
          agent.grants,
        ),
      );
    },

    async list(who, { cursor, limit = PAGE_SIZE, since, until, target, ...filter }) {
      const place = cursor === undefined ? {} : placeOf(cursor);
      if (!place) return refuse('invalid_request', 'That cursor did not come from this gateway.');
      const period: { since?: number; until?: number } = {};
      for (const [end, text] of [
        ['since', since],
        ['until', until],
      ] as const) {
        if (text === undefined) continue;
        period[end] = parseBound(text, end, Date.now());
        if (period[end] === undefined) return refuse('invalid_request', `\`${end}\` must be ${TIME_FORMS}.`);
      }
      const servers = filter.server ? [filter.server] : parts.rules().config.servers.map(({ name }) => name);
      const impossible = Object.values(filter).some(
        (value) => typeof value === 'string' && value.includes('\0'),
      );
      if (
        impossible ||
        (who.type === 'agent' &&
          ((filter.agent ?? who.name) !== who.name || (filter.user ?? who.user) !== who.user))
      )
        return ok({ items: [], next: null });
      const { config } = parts.rules();
      const { items, next } = await ledger.listRequests({
        ...filter,
        ...period,
        targets: target === undefined ? undefined : servers.map((server) => hashTarget(server, target)),
        ...(who.type === 'agent' && { agent: who.name, user: who.user, grant: who.grants.at(-1)?.id }),
        sight: sightOf(config, who),
        limit: Math.min(Math.max(1, limit), PAGE_SIZE_MAX),
        ...place,
      });
      const readable = items.filter(({ record }) => mayRead(config, who, record));
      const views = readable.map((stored) =>
        viewOf(stored, { ...viewingOf(parts, stored), forAgent: who.type === 'agent' }),
      );
      return ok({ items: await Promise.all(views.map((view) => asSeenBy(parts, who, view))), next });
    },

    whyNoExport: (who) => lacksRight(parts.rules().config, who, 'admin'),

    events: (who, id) => about(who, id, (record) => ledger.eventsOf(record.id)),

    receipts: (who, id) => about(who, id, (record) => ledger.log.receiptsOf(record.id)),

    async proof(who, id) {
      const made = await about(who, id, (record) => proofOf(ledger, record));
      return made.ok ? made.value : made;
    },

    action: (who, id) => about(who, id, (record) => shownAction(ledger, record)),

    async overview(who, hours) {
      const sight = sightOf(parts.rules().config, who);
      return {
        ...(await (sight ? ledger.backlogInSight(sight) : ledger.backlogOf())),
        ...modesOf(parts.rules().config),
        tools_changed: await serversWithChanges(),
        credentials_refused: upstreams
          .states()
          .flatMap(({ name, credentials }) => (credentials ? [name] : [])),
        ...(await (sight
          ? ledger.trendsInSight(sight, hours, Date.now())
          : ledger.trends(hours, Date.now()))),
      };
    },

    async seesAny(who, ids) {
      if (!sightOf(parts.rules().config, who)) return true;
      for (const id of ids) if ((await findRequest(parts, who, id)).ok) return true;
      return false;
    },

    backlog: () => ledger.backlogOf(),
  };
}
