export type WhyUnheld = 'large_file' | 'large_folder' | 'pushed_history' | 'unreadable' | 'gateway_state';

/** One name in a folder, as a snapshot holds it. */
export interface Entry {
  name: string;
  kind: 'file' | 'link' | 'folder' | 'unheld';
  /** The stored object with a file's bytes or a folder's entries. For a link, its raw target. */
  id: string;
  why?: WhyUnheld;
  mode: number;
  uid: number;
  gid: number;
  size: number;
  mtime: number;
  /** Zero where the file was written so recently that it could change again and keep its times. */
  ctime: number;
  ino: number;
}

/** A file or a folder that a snapshot starts from. It has no entry if nothing was there. */
export interface Place {
  path: string;
  entry?: Entry;
}

export interface Limits {
  /** In milliseconds. */
  keep: number;
  file_bytes: number;
  total_bytes: number;
}

export const DEFAULT_LIMITS: Limits = {
  keep: 7 * 86_400_000,
  file_bytes: 10_485_760,
  total_bytes: 2_147_483_648,
};

export const UNHELD_TEXT: Record<WhyUnheld, string> = {
  large_file: 'it is larger than snapshots.file_bytes',
  large_folder: 'it is a large ignored folder',
  pushed_history: 'the history is large, so only what no remote has is kept',
  unreadable: 'it cannot be read',
  gateway_state: "it is the gateway's own state",
};

/** Folders are alike whatever is in them. */
export function alike(a: Entry | undefined, b: Entry | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.kind !== b.kind) return false;
  if (a.kind === 'unheld') return a.why === b.why && a.size === b.size && a.mtime === b.mtime;
  if (a.kind === 'link') return a.id === b.id;
  return a.mode === b.mode && (a.kind === 'folder' || a.id === b.id);
}

export const identical = (a: Entry | undefined, b: Entry | undefined): boolean =>
  alike(a, b) && a?.id === b?.id;

/** Whether a file is known to be unchanged without reading it. */
export const sameStamp = (a: Entry, b: Entry): boolean =>
  a.ctime !== 0 && a.ctime === b.ctime && a.mtime === b.mtime && a.size === b.size && a.ino === b.ino;

/** Whether a folder with these names is one in which git keeps a repository, or a linked worktree's index. */
export const isGitFolder = (has: (name: string) => boolean): boolean =>
  has('HEAD') && (has('commondir') || (has('objects') && has('refs')));
