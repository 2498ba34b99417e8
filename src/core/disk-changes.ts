/** What differs between two snapshots, as people and the API see it. Paths are relative to the workspace. */
export interface DiskChanges {
  added: string[];
  changed: string[];
  removed: string[];
  /** `what` is `index`, `stash`, `HEAD`, the full name of a ref, or `repository` for a whole one. */
  git: { repository: string; what: string; change: 'added' | 'changed' | 'removed' }[];
}

export interface UndoPlan {
  /** The requests whose changes it takes back, oldest first. */
  requests: string[];
  root: string;
  /** What the undo itself does to the disk. */
  changes: DiskChanges;
  /** What it cannot put back, and does not touch. */
  left: { path: string; why: string }[];
  /** Why some of the changes may be somebody else's. */
  warnings: string[];
}

export const countChanges = ({ added, changed, removed, git }: DiskChanges): number =>
  added.length + changed.length + removed.length + git.length;
