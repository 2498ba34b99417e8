import type { DiskChanges } from '../../core/disk-changes.js';
import { compare } from './changes.js';
import { toRaw } from './paths.js';
import { type Step, writeStep } from './steps.js';
import { takeSnapshot, type Taking } from './take.js';
import { Tree, treeOf } from './tree.js';

/** Takes the snapshot after a step, and records what changed. The caller holds the lock. */
export async function finishStep(taking: Taking, step: Step): Promise<DiskChanges> {
  const { store } = taking;
  const after = await takeSnapshot(taking, step.root, step.places);
  const changes = await compare(treeOf(store, step.before), new Tree(store, after.places), toRaw(step.root));
  writeStep(store, { ...step, after: after.id, finishedAt: after.takenAt, changes });
  return changes;
}
