import type { UndoPlan } from '../../core/disk-changes.js';
import { ok, refuse, type Result } from '../../core/result.js';
import { finishStep } from './finish.js';
import { leftList, planUndo } from './plan.js';
import { restore } from './restore.js';
import { allSteps, removeStep, type Step, writeStep } from './steps.js';
import { type SnapshotRecord, takeSnapshot, type Taking } from './take.js';

/** One request, or a session's, from `since` on. */
export type UndoTarget = { request: string } | { requests: string[] } | { session: string; since?: string };

function chosen(all: Step[], target: UndoTarget): Result<Step[]> {
  const none = (what: string) =>
    refuse(
      'not_undoable',
      `This machine has no snapshot for ${what}. It only read, ran elsewhere, or has been pruned.`,
    );
  if (!('session' in target)) {
    const wanted = 'request' in target ? [target.request] : target.requests;
    const steps = all.filter(({ request }) => wanted.includes(request));
    const missing = wanted.find((id) => !steps.some(({ request }) => request === id));
    return missing === undefined ? ok(steps) : none(`request ${missing}`);
  }
  const steps = all.filter(({ session, undoes }) => session === target.session && !undoes);
  if (steps.length === 0) return none(`session ${target.session}`);
  const first = target.since === undefined ? 0 : steps.findIndex(({ request }) => request === target.since);
  return first < 0 ? none(`request ${target.since} in session ${target.session}`) : ok(steps.slice(first));
}

/** Plans an undo and, given the request that it is recorded under, carries it out. The caller holds the lock. */
export async function undo(given: Taking, target: UndoTarget, request?: string): Promise<Result<UndoPlan>> {
  const { store } = given;
  const all = allSteps(store);
  const steps = chosen(all, target);
  if (!steps.ok) return steps;
  const [{ root, session }] = steps.value.toSorted((a, b) => a.root.length - b.root.length) as [Step];
  const places = [...new Set(steps.value.flatMap((step) => step.places))];
  // What is held must not depend on who is looking.
  const terms = store.read<SnapshotRecord>('snapshots', steps.value.at(-1)?.before ?? '')?.terms;
  const taking = {
    store,
    limits: terms?.limits ?? given.limits,
    closed: [...new Set([...given.closed, ...(terms?.closed ?? [])])],
  };
  const current = await takeSnapshot(taking, root, places);
  const { plan, ...work } = await planUndo(store, steps.value, all, current);
  if (request === undefined) return ok(plan);

  const step = {
    request,
    session,
    root,
    places,
    before: current.id,
    startedAt: current.takenAt,
    undoes: plan.requests,
  };
  writeStep(store, step);
  const failed = await restore(work).catch((error: unknown) => {
    removeStep(store, request);
    throw error;
  });
  const found = await finishStep(taking, step).catch(() => plan.changes);
  const changes = failed.size === 0 ? plan.changes : found;
  return ok({ ...plan, changes, left: [...plan.left, ...leftList(failed, root)] });
}
