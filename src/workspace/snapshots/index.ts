import { resolve } from 'node:path';
import type { DiskChanges, UndoPlan } from '../../core/disk-changes.js';
import { messageOf, ok, refuse, type Result } from '../../core/result.js';
import { DEFAULT_LIMITS, type Limits, UNHELD_TEXT, type WhyUnheld } from './entry.js';
import { locked } from './lock.js';
import { fromRaw, isWithin, toRaw } from './paths.js';
import { allSteps, readStep, removeStep, type Step, writeStep } from './steps.js';
import { Store } from './store.js';
import { storeFolder } from './store-folder.js';
import { type SnapshotRecord, takeSnapshot, type Taking } from './take.js';
import type { UndoTarget } from './undo.js';
import { gitFolderOutside, placeOf, realPath } from './workspace.js';

export { DEFAULT_LIMITS, type Limits, type Step, storeFolder, type UndoTarget };
export { workspaceOf } from './workspace.js';

export interface Snapshot {
  id: string;
  root: string;
  /** The files and folders that it covers: the root, and a linked worktree's git folder. */
  places: string[];
  /** What lies in them and is not held. `why` completes "No snapshot holds it: …". */
  unheld: { path: string; kind: WhyUnheld; why: string }[];
}

export interface SnapshotOptions {
  folder?: string;
  /** Paths that are never opened or restored, such as a ledger. A state folder is known without being named. */
  closed?: string[];
}

/** Whether all that is at or below this absolute path could be put back. Links in it are not followed. */
export const holds = ({ places, unheld }: Snapshot, path: string): boolean =>
  places.some((place) => isWithin(path, place)) &&
  !unheld.some((each) => isWithin(each.path, path) || isWithin(path, each.path));

const snapshotOf = ({ id, root, places, unheld }: SnapshotRecord): Snapshot => ({
  id,
  root,
  places: places.map(({ path }) => fromRaw(path)),
  unheld: unheld.map(({ path, why }) => ({ path: fromRaw(path), kind: why, why: UNHELD_TEXT[why] })),
});

/** This user's snapshots. Nothing here throws: a problem is a refusal in plain words. */
export function openSnapshots(
  limits: Limits = DEFAULT_LIMITS,
  { folder = storeFolder(), closed = [] }: SnapshotOptions = {},
) {
  // A store remembers the folders that it has read, so each piece of work gets its own.
  const open = () => new Store(folder);
  async function attempt<T>(
    how: 'shared' | 'alone',
    failure: string,
    work: (taking: Taking) => Promise<Result<T>> | Result<T>,
  ) {
    const store = open();
    try {
      return await locked(store, how, () => work({ store, limits, closed }));
    } catch (error) {
      return refuse('not_undoable', `${failure}: ${messageOf(error)}.`);
    }
  }
  const undo = (target: UndoTarget, request?: string): Promise<Result<UndoPlan>> =>
    attempt(request ? 'alone' : 'shared', 'It cannot be undone', async (taking) =>
      (await import('./undo.js')).undo(taking, target, request),
    );

  return {
    folder,

    /** `only` names all that a call can change, which spares reading the rest. `also` adds places outside the root. */
    take: (
      root: string,
      { only, also = [] }: { only?: string[]; also?: string[] } = {},
    ): Promise<Result<Snapshot>> =>
      attempt('shared', `No snapshot could be taken of ${root}`, async (taking) => {
        const real = realPath(resolve(root));
        const named = (only ?? also).map((path) => placeOf(resolve(real, path)));
        const places = only
          ? named
          : [real, gitFolderOutside(real) ?? [], named.filter((path) => !isWithin(path, real))].flat();
        return ok(snapshotOf(await takeSnapshot(taking, real, [...new Set(places)].map(toRaw))));
      }),

    /** Call it just before the command runs, with a snapshot taken after any wait for approval. */
    begin: ({
      before,
      ...rest
    }: {
      request: string;
      session?: string;
      before: string;
      background?: boolean;
      beyond?: boolean;
    }) =>
      attempt('shared', 'The snapshot could not be kept', ({ store }): Result<void> => {
        const record = store.read<SnapshotRecord>('snapshots', before);
        if (!record) throw new Error('it has been pruned');
        const { root, places, takenAt } = record;
        return ok(
          writeStep(store, {
            ...rest,
            before,
            root,
            places: places.map(({ path }) => path),
            startedAt: takenAt,
          }),
        );
      }),

    /** Takes the snapshot after the command. A second call gives the same answer. `unreported`: nobody saw it end. */
    finish: (request: string, { unreported = false } = {}): Promise<Result<DiskChanges>> =>
      attempt('shared', `What request ${request} changed is not known`, async (taking) => {
        const step = readStep(taking.store, request);
        if (!step) throw new Error('no snapshot was taken before it');
        return ok(
          step.changes ?? (await (await import('./finish.js')).finishStep(taking, { ...step, unreported })),
        );
      }),

    /** For an undo that a gateway has since recorded under an id of its own. */
    rename: (from: string, request: string) =>
      attempt('shared', 'The step could not be renamed', ({ store }): Result<void> => {
        const step = readStep(store, from);
        if (step) writeStep(store, { ...step, request });
        return ok(removeStep(store, from));
      }),

    stepOf: (request: string): Step | undefined => readStep(open(), request),
    changesOf: (request: string): DiskChanges | undefined => readStep(open(), request)?.changes,
    /** Oldest first. */
    steps: (): Step[] => allSteps(open()),

    planUndo: (target: UndoTarget) => undo(target),
    /** The undo is itself a step, under the id `request`, and can be undone. */
    undo: (target: UndoTarget, request: string) => undo(target, request),

    prune: async () => (await import('./prune.js')).prune(open(), limits),
  };
}

export type Snapshots = ReturnType<typeof openSnapshots>;
