import { type Difference, differences, type Listing, withAccepted } from '../../core/definitions.js';
import { hashJson } from '../../core/hash.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import { ok, type Result } from '../../core/result.js';
import type { ToolDefinition } from '../../core/upstream.js';
import type { Db, Store, Tx } from '../database/store.js';
import type { Tables } from '../database/tables.js';
import { note } from '../history/journal.js';
import { announce } from '../history/outbox.js';

const BATCH = 500;
/** Two processes of one server may keep offering different lists. Each is reported once. */
const REPORTS_KEPT = 20;

/** Whose list it is: that of an agent or a user with credentials of their own, or with `agent` empty, everyone else's. */
export interface ListKey {
  server: string;
  agent: string;
}

export interface ToolChange extends Difference {
  agent: string;
}

type Row = Tables['tool_lists'];

const scopeOf = (server: string) => `tools:${server}`;

const referTo = ({ name, tools }: Listing): string =>
  JSON.stringify({ name, tools: tools.map(hashJson).sort() });

function* batches<T>(items: T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += BATCH) yield items.slice(at, at + BATCH);
}

async function loadListing(db: Db, reference: string): Promise<Listing> {
  const { name, tools: hashes } = JSON.parse(reference) as { name: string; tools: string[] };
  const tools: ToolDefinition[] = [];
  for (const batch of batches(hashes)) {
    const rows = await db.selectFrom('definitions').select('json').where('sha256', 'in', batch).execute();
    tools.push(...rows.map(({ json }) => parseJson(json) as ToolDefinition));
  }
  return { name, tools };
}

export async function storeDefinitions(db: Db, tools: ToolDefinition[]): Promise<void> {
  // In one order, so that two servers with the same tools cannot deadlock.
  const rows = tools
    .map((tool) => ({ sha256: hashJson(tool), json: stringifyJson(tool) }))
    .sort((a, b) => a.sha256.localeCompare(b.sha256));
  for (const batch of batches(rows))
    await db
      .insertInto('definitions')
      .values(batch)
      .onConflict((conflict) => conflict.column('sha256').doNothing())
      .execute();
}

const rowsOf = (db: Db, server: string): Promise<Row[]> =>
  db.selectFrom('tool_lists').selectAll().where('server', '=', server).orderBy('agent').execute();

export const toolListOf = (db: Db, { server, agent }: ListKey): Promise<Row | undefined> =>
  db
    .selectFrom('tool_lists')
    .selectAll()
    .where('server', '=', server)
    .where('agent', '=', agent)
    .executeTakeFirst();

async function saveRow(db: Db, row: Row): Promise<Row> {
  await db
    .insertInto('tool_lists')
    .values(row)
    .onConflict((conflict) => conflict.columns(['server', 'agent']).doUpdateSet(row))
    .execute();
  return row;
}

export async function acceptedListing(db: Db, key: ListKey): Promise<Listing | undefined> {
  const row = await toolListOf(db, key);
  return row && loadListing(db, row.accepted_json);
}

export async function toolChangesOf(db: Db, server: string): Promise<ToolChange[]> {
  const changes: ToolChange[] = [];
  for (const { agent, accepted_json, offered_json } of await rowsOf(db, server)) {
    if (accepted_json === offered_json) continue;
    const found = differences(await loadListing(db, accepted_json), await loadListing(db, offered_json));
    changes.push(...found.map((each) => ({ ...each, agent })));
  }
  return changes;
}

export const changedToolLists = (db: Db): Promise<ListKey[]> =>
  db
    .selectFrom('tool_lists')
    .select(['server', 'agent'])
    .whereRef('accepted_json', '!=', 'offered_json')
    .execute();

/** A first list is accepted, except for what already waits in another agent's list. */
async function firstAccepted({ db }: Tx, server: string, offered: Listing): Promise<Listing> {
  const offers = new Set([{ name: offered.name }, ...offered.tools].map(hashJson));
  const waiting = (await toolChangesOf(db, server)).filter(({ after }) => offers.has(hashJson(after)));
  return withAccepted(
    offered,
    waiting.map(({ tool, before, after }) => ({ tool, before: after, after: before })),
  );
}

/** Records what a server offers, and gives what has been accepted. A list that is known costs no write. */
export async function recordListing(
  store: Store,
  key: ListKey,
  offered: Listing,
  trusted: boolean,
): Promise<{ accepted: Listing; row: Row }> {
  const offered_json = referTo(offered);
  const known = await toolListOf(store.db, key);
  if (known?.offered_json === offered_json) {
    if (known.accepted_json === offered_json) return { accepted: offered, row: known };
    if (!trusted) return { accepted: await loadListing(store.db, known.accepted_json), row: known };
  }
  return store.write(scopeOf(key.server), async (tx) => {
    const before = await toolListOf(tx.db, key);
    await storeDefinitions(tx.db, offered.tools);
    let accepted = offered;
    if (!trusted)
      accepted = await (before
        ? loadListing(tx.db, before.accepted_json)
        : firstAccepted(tx, key.server, offered));
    const changes = differences(accepted, offered);
    const reported = JSON.parse(before?.reported_json ?? '[]') as string[];
    const report = hashJson(changes);
    if (changes.length > 0 && !reported.includes(report)) {
      reported.push(report);
      const event = { server: key.server, changes: changes.map(entryOf(key)) };
      await note(tx, null, 'tools.changed', event);
      await announce(tx, 'tools.changed', event);
    }
    const reported_json = JSON.stringify(changes.length > 0 ? reported.slice(-REPORTS_KEPT) : []);
    const row = { ...key, accepted_json: referTo(accepted), offered_json, reported_json };
    return { accepted, row: await saveRow(tx.db, row) };
  });
}

const entryOf =
  ({ agent }: Pick<ListKey, 'agent'>) =>
  ({ tool, before, after }: Difference) => ({
    tool,
    agent: agent || null,
    before: before && hashJson(before),
    after: after && hashJson(after),
  });

/** `choose` sees the changes under the lock, so what it picks is exactly what is accepted. */
export const acceptToolChanges = (
  store: Store,
  server: string,
  by: string,
  choose: (changes: ToolChange[]) => Result<ToolChange[]>,
): Promise<Result<ToolChange[]>> =>
  store.write(scopeOf(server), async (tx) => {
    const chosen = choose(await toolChangesOf(tx.db, server));
    if (!chosen.ok || chosen.value.length === 0) return chosen;
    for (const row of await rowsOf(tx.db, server)) {
      const own = chosen.value.filter(({ agent }) => agent === row.agent);
      if (own.length === 0) continue;
      const accepted = withAccepted(await loadListing(tx.db, row.accepted_json), own);
      await saveRow(tx.db, { ...row, accepted_json: referTo(accepted), reported_json: '[]' });
    }
    const changes = chosen.value.map((change) => entryOf(change)(change));
    await note(tx, null, 'tools.accepted', { server, by, changes });
    return ok(chosen.value);
  });
