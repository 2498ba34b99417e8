import type { DiskChanges } from '../../core/disk-changes.js';
import { isWithin } from './paths.js';
import { idOf, type Store } from './store.js';

/** One request's work on the disk, between two snapshots. */
export interface Step {
  request: string;
  session?: string;
  root: string;
  /** The raw paths that its snapshots start from. */
  places: string[];
  before: string;
  startedAt: number;
  /** It left something running. */
  background?: boolean;
  /** It was approved to do more than its snapshot can take back. */
  beyond?: boolean;
  /** For an undo, the requests that it took back. */
  undoes?: string[];
  /** Its `after` was taken some time after it ended, if it ran at all. */
  unreported?: boolean;
  after?: string;
  finishedAt?: number;
  changes?: DiskChanges;
}

export const readStep = (store: Store, request: string) => store.read<Step>('steps', idOf(request));
export const writeStep = (store: Store, step: Step) => store.write('steps', idOf(step.request), step);
export const removeStep = (store: Store, request: string) => store.remove('steps', idOf(request));

/** Oldest first. */
export const allSteps = (store: Store): Step[] =>
  store
    .names('steps')
    .flatMap((name) => store.read<Step>('steps', name) ?? [])
    .sort((a, b) => a.startedAt - b.startedAt);

export const sharePlaces = (a: Step, b: Step): boolean =>
  a.places.some((one) => b.places.some((other) => isWithin(one, other) || isWithin(other, one)));
