// The snapshots around a call that a server on this machine runs.
import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { absolute } from '../config/paths.js';
import type { Config } from '../config/schema.js';
import type { Coverage, SnapshotWish } from '../core/judgement.js';
import type { RequestRecord } from '../core/record.js';
import { restoreCall } from '../core/snapshot-undo.js';
import type { Report } from '../ledger/requests/outcomes.js';
import { ownFiles } from '../policy/own-files.js';
import { isWithin } from '../policy/places.js';
import { holds, openSnapshots, type Snapshot, workspaceOf } from '../workspace/snapshots/index.js';
import { realPath } from '../workspace/snapshots/workspace.js';

const NAMED_MAX = 10;
/** A server that one of these starts has a disk of its own. */
const ELSEWHERE =
  /^(docker|podman|nerdctl|finch|kubectl|ssh|wsl|mcp-remote|supergateway|mcp-proxy)(@.*|\.exe)?$/;

export const snapshotsOf = (config: Config) =>
  openSnapshots(config.snapshots, {
    closed: ownFiles(config).flatMap(({ kind, path }) =>
      // A state folder can be the project itself. The scan knows the gateway's files in it by their names.
      kind === 'ledger' || kind === 'key' || kind === 'checkpoint folder' ? path : [],
    ),
  });

/** A server may give paths from a subfolder that we do not know, so a relative one is matched by its names. */
function unheldAt(snapshot: Snapshot, path: string): Snapshot['unheld'] {
  const gaps = snapshot.unheld.filter(({ kind }) => kind !== 'pushed_history');
  if (isAbsolute(path))
    return gaps.filter((gap) => !holds({ ...snapshot, places: ['/'], unheld: [gap] }, realPath(path)));
  const names = path.split('/').filter((name) => !['', '.', '..'].includes(name));
  return gaps.filter((gap) => {
    const last = names.at(-1);
    return (
      !last ||
      names.includes(basename(gap.path)) ||
      relative(snapshot.root, gap.path).split('/').includes(last)
    );
  });
}

async function take(config: Config, name: string, { workspace, paths }: SnapshotWish) {
  const server = config.servers.find((each) => each.name === name);
  if (
    server?.transport !== 'stdio' ||
    [server.command, ...server.args].some((word) => ELSEWHERE.test(basename(word)))
  )
    return `No snapshot can be taken, since ${name} does not work on this machine's files.`;
  if (workspace !== undefined) {
    const root = isAbsolute(workspace) && existsSync(workspace) ? workspaceOf(workspace) : undefined;
    if (!root) return 'No snapshot can be taken, since it is not known which folder the call works in.';
    const also = paths.filter((path) => isAbsolute(path) || path.startsWith('../'));
    const taken = root.ok ? await snapshotsOf(config).take(root.value, { also }) : root;
    return taken.ok ? taken.value : taken.message;
  }
  const folders = (config.baseFolders?.[name] ?? []).map(realPath);
  const only = paths.map((path) => realPath(absolute(folders[0] ?? '/', path)));
  const isKnown = (path: string, at: number) =>
    folders.length > 0 && !server.roots
      ? folders.some((folder) => isWithin(path, folder))
      : isAbsolute(paths[at] ?? '') && existsSync(dirname(path));
  const [first] = only;
  if (!first || !only.every(isKnown))
    return "No snapshot can be taken of a path that is not in the server's folders.";
  const top = workspaceOf(dirname(first));
  const base = folders.find((folder) => isWithin(first, folder));
  const root = top.ok && existsSync(join(top.value, '.git')) ? top.value : (base ?? dirname(first));
  const taken = await snapshotsOf(config).take(resolve(root), { only });
  return taken.ok ? taken.value : taken.message;
}

/** Takes the snapshot that a tool's `snapshot` asks for, and says whether it holds all that the call may lose. */
export async function cover(config: Config, server: string, wish: SnapshotWish): Promise<Coverage> {
  const snapshot = await take(config, server, wish).catch(() => 'No snapshot can be taken of that path.');
  if (typeof snapshot === 'string') return { problem: snapshot };
  const named = wish.workspace === undefined ? snapshot.places : wish.paths;
  const gaps =
    snapshot.unheld.length > 0 ? [...new Set(named.flatMap((path) => unheldAt(snapshot, path)))] : [];
  const problem = gaps
    .slice(0, NAMED_MAX)
    .map(({ path, why }) => `No snapshot holds ${relative(snapshot.root, path)}: ${why}.`)
    .join(' ');
  return { id: snapshot.id, problem: problem || undefined };
}

/** Offers the snapshot as the undo of a call that has no other. */
export function withRestore(config: Config, record: RequestRecord, report: Report): Report {
  if (report.ended?.undo || !snapshotsOf(config).stepOf(record.id)) return report;
  const ended = { ...report.ended, undo: restoreCall(record.server, [record.id]) };
  return { ...report, ended, undoWithinMs: config.snapshots.keep };
}

/** Sends a claimed call between two snapshots. */
export async function asStep<Sent extends { report: Report }>(
  config: Config,
  record: RequestRecord,
  before: string | undefined,
  send: () => Promise<Sent>,
): Promise<Sent | { report: Report; late?: undefined }> {
  if (before === undefined) return send();
  const snapshots = snapshotsOf(config);
  const begun = await snapshots.begin({ request: record.id, session: record.sessionName, before });
  if (!begun.ok && !record.observed) {
    const outcome = { status: 'failed', executed: 'no', reason: 'Its snapshot could not be kept' } as const;
    return { report: { outcome, ended: { detail: begun.message } } };
  }
  const sent = await send();
  // A call with no reply may still be at work, so its step stays open.
  if (sent.report.outcome.status === 'ambiguous') return sent;
  await snapshots.finish(record.id);
  return { ...sent, report: withRestore(config, record, sent.report) };
}

/** Of the steps on this machine, the last that changed a file. */
export const lastToChange = (config: Config, path: string): string | undefined =>
  snapshotsOf(config)
    .steps()
    .findLast(({ root, changes }) =>
      [...(changes?.added ?? []), ...(changes?.changed ?? [])].some(
        (each) => resolve(root, each).normalize('NFC') === path,
      ),
    )?.request;
