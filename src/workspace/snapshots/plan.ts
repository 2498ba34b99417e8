import type { UndoPlan } from '../../core/disk-changes.js';
import { commonPlaces, compare } from './changes.js';
import { isWithin, shownPath, statOf, toRaw } from './paths.js';
import { revertRepository } from './revert-git.js';
import { Revert, type Spared } from './revert.js';
import { sharePlaces, type Step } from './steps.js';
import type { Store } from './store.js';
import type { SnapshotRecord } from './take.js';
import { Tree, treeOf } from './tree.js';
import { isoTime } from '../../core/duration.js';
import type { Entry } from './entry.js';

/** How long a command that never reported is taken to have run, and one in the background to go on. */
const UNFINISHED_MS = 10 * 60_000;
const BACKGROUND_MS = 12 * 3_600_000;

/** A stretch of time whose changes are taken back. With no `after`, it lasts until now. */
interface Span {
  places: string;
  before: string;
  after?: string;
  endsAt: number;
}

const hasReported = (step: Step): boolean => step.finishedAt !== undefined && !step.unreported;

function spanOf(step: Step, all: Step[]): Span {
  const span = { places: step.places.join('\0'), before: step.before };
  const own = { ...span, after: step.after, endsAt: step.finishedAt ?? Infinity };
  if (hasReported(step) && !step.background) return own;
  // Nobody saw it end, so it answers for what happened until the next step looked at the same files.
  const seesAll = (other: Step) =>
    step.places.every((path) => other.places.some((place) => isWithin(path, place)));
  const since = hasReported(step) ? own.endsAt : step.startedAt;
  const next = all.find((other) => other.startedAt > since && seesAll(other));
  const untilNext = { ...span, after: next?.before, endsAt: next?.startedAt ?? Infinity };
  return !step.background && own.endsAt < untilNext.endsAt ? own : untilNext;
}

/** Steps that ran at the same time see each other's changes, so they are taken back as one. */
function spansOf(steps: Step[], all: Step[]): Span[] {
  const spans: Span[] = [];
  for (const step of steps) {
    const span = spanOf(step, all);
    const open = spans.find((each) => each.places === span.places && each.endsAt > step.startedAt);
    if (!open) spans.push(span);
    else if (span.endsAt > open.endsAt) Object.assign(open, { after: span.after, endsAt: span.endsAt });
  }
  return spans;
}

/** Why another request may be the one that made a step's changes. */
function doubtFrom(other: Step, step: Step, all: Step[]): string | undefined {
  if (other.background)
    return other.startedAt + BACKGROUND_MS > step.startedAt ? 'went on in the background' : undefined;
  if (hasReported(other))
    return spanOf(other, all).endsAt > step.startedAt ? 'ran at the same time' : undefined;
  const mayEndAt = Math.min(other.finishedAt ?? Infinity, other.startedAt + UNFINISHED_MS);
  return mayEndAt > step.startedAt ? 'may still have been running' : undefined;
}

function warningsOf(steps: Step[], all: Step[]): string[] {
  const chosen = new Set(steps);
  const others = all.filter((other) => !chosen.has(other));
  const warnings = new Set<string>();
  for (const step of steps) {
    const { endsAt } = spanOf(step, all);
    const until = endsAt === Infinity ? 'now' : isoTime(endsAt);
    const guess = `so all that changed until ${until} counts as its work, whoever did it.`;
    if (step.background)
      warnings.add(`Request ${step.request} went on in the background, ${guess} It may still be running.`);
    else if (!hasReported(step)) warnings.add(`Request ${step.request} never reported its end, ${guess}`);
    for (const other of others) {
      const doubt = other.startedAt < endsAt && doubtFrom(other, step, all);
      if (doubt && sharePlaces(step, other))
        warnings.add(`Request ${other.request} ${doubt}, so some of these changes may be its work.`);
    }
  }
  return [...warnings];
}

export const leftList = (left: ReadonlyMap<string, string>, root: string): UndoPlan['left'] =>
  [...left].filter(([, why]) => why).map(([path, why]) => ({ path: shownPath(path, toRaw(root)), why }));

/** Takes `steps` back in memory, newest first, starting from the snapshot `current`. */
export async function planUndo(store: Store, steps: Step[], all: Step[], current: SnapshotRecord) {
  const present = new Tree(store, current.places);
  const left = new Map<string, string>();
  const movedAside = new Map<string, string>();
  const refills = new Map<string, Entry>();
  let tree = present;
  for (const span of spansOf(steps, all).reverse()) {
    const [before, after] = [treeOf(store, span.before), span.after ? treeOf(store, span.after) : present];
    const pass = async (spared: Spared) => {
      const revert = new Revert(before, after, tree.copy(), spared, revertRepository);
      for (const path of commonPlaces(before, after)) await revert.path(path);
      return revert;
    };
    let revert = await pass({ ids: new Set(), stashes: false });
    if ([...revert.left.values()].some(Boolean)) revert = await pass({ ids: revert.missed, stashes: true });
    tree = revert.now;
    for (const [path, entry] of [...revert.refilled.values()].flat())
      if (!statOf(path)) refills.set(path, entry);
    for (const [path, why] of revert.left) left.set(path, why);
    for (const [path, aside] of revert.movedAside) movedAside.set(path, aside);
  }

  const shown = (path: string) => shownPath(path, toRaw(current.root));
  const plan: UndoPlan = {
    requests: steps.map(({ request }) => request),
    root: current.root,
    changes: await compare(present, new Tree(store, tree.edited()), toRaw(current.root)),
    left: [
      ...leftList(left, current.root),
      ...steps
        .filter(({ beyond }) => beyond)
        .map(({ request }) => ({
          path: 'Beyond the snapshot',
          why: `What request ${request} did there stays, such as a push or a change to another folder.`,
        })),
    ],
    warnings: [
      ...warningsOf(steps, all),
      ...[...movedAside].map(
        ([path, aside]) => `${shown(path)} is too large for a snapshot, so it is kept as ${shown(aside)}.`,
      ),
    ],
  };
  plan.changes.added.push(
    ...[...refills].filter(([, { kind }]) => kind !== 'folder').map(([path]) => shown(path)),
  );
  return { plan, tree, movedAside, refills };
}
