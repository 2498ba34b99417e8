// Which version of the rules each node holds, and in what order the versions appeared.
import { readMeta, writeMeta } from '../database/migrations.js';
import type { Db } from '../database/store.js';

/** What a node says of itself. It counts until `until`. */
export interface NodeReport {
  version: string;
  until: number;
  /** Its own task queue, if it has a worker. */
  queue?: string;
}

export interface NewerConfig {
  /** When the first and the last of the newer versions that running nodes hold appeared. */
  firstAt: number;
  lastAt: number;
  /** Of a worker that holds the last. */
  queue?: string;
}

const versionKey = (version: string) => `config:${version}`;
const nodeKey = (node: string) => `node:${node}`;

const appearedAt = async (db: Db, version: string): Promise<number> =>
  Number((await readMeta(db, versionKey(version))) ?? NaN);

async function reportsIn(db: Db) {
  const rows = await db.selectFrom('meta').selectAll().where('name', 'like', nodeKey('%')).execute();
  return rows.map(({ name, value }) => ({ name, ...(JSON.parse(value) as NodeReport) }));
}

/**
 * A known version keeps its place, so a node that restarts with an old config does not pass for the newest. Only a
 * reload moves one up, past the version that it `replaces`: that is a rollback.
 */
export async function noteVersion(db: Db, version: string, now: number, replaces?: string): Promise<void> {
  const at = await appearedAt(db, version);
  const replacedAt =
    replaces === undefined || replaces === version ? 0 : (await appearedAt(db, replaces)) || 0;
  if (!(at > replacedAt)) await writeMeta(db, versionKey(version), String(Math.max(now, replacedAt + 1)));
}

export const reportNode = (db: Db, node: string, report: NodeReport): Promise<void> =>
  writeMeta(db, nodeKey(node), JSON.stringify(report));

export async function forgetLapsedNodes(db: Db, now: number): Promise<void> {
  const names = (await reportsIn(db)).filter(({ until }) => until < now).map(({ name }) => name);
  if (names.length > 0) await db.deleteFrom('meta').where('name', 'in', names).execute();
}

/** The task queues of the nodes that are running. */
export const liveQueues = async (db: Db, now: number): Promise<string[]> =>
  (await reportsIn(db)).flatMap(({ queue, until }) => (queue && until > now ? [queue] : []));

export async function configNewerThan(
  db: Db,
  version: string,
  now: number,
): Promise<NewerConfig | undefined> {
  const others = (await reportsIn(db)).filter((node) => node.version !== version && node.until > now);
  if (others.length === 0) return undefined;
  const ownAt = await appearedAt(db, version);
  const dated = await Promise.all(
    others.map(async (node) => ({ ...node, at: await appearedAt(db, node.version) })),
  );
  const newer = dated.filter(({ at }) => at > ownAt);
  if (newer.length === 0) return undefined;
  const times = newer.map(({ at }) => at);
  const lastAt = Math.max(...times);
  const queue = newer.find((node) => node.at === lastAt && node.queue)?.queue;
  return { firstAt: Math.min(...times), lastAt, queue };
}
