import type { RequestRecord } from '../../core/record.js';
import type { Activity, Change } from '../../core/views.js';

/** `record` is there for changes made by this process. */
export interface LedgerChange extends Change {
  record?: RequestRecord;
}

/** A commit of this process has left work for that request's run. */
export interface Wake {
  record: RequestRecord;
  isNew: boolean;
}

function createTopic<T>() {
  const listeners = new Set<(value: T) => void>();
  return {
    emit(value: T) {
      for (const listener of listeners) listener(value);
    },
    on(listener: (value: T) => void): () => void {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** Wakes held callers. It is a shortcut, never the truth: whoever waits also rereads the ledger now and then. */
export function createFeed() {
  const changes = createTopic<LedgerChange>();
  const watchers = new Map<string, Set<(change: LedgerChange) => void>>();
  changes.on((change) => watchers.get(change.id)?.forEach((watcher) => watcher(change)));
  return {
    changes,
    wakes: createTopic<Wake>(),
    /** A new request's wake, told once more just before its commit, which may still fail. SQLite only. */
    earlyWakes: createTopic<Wake>(),
    activity: createTopic<Activity>(),
    /** Names a webhook's receiver, for which a commit of this process has left an event. */
    outbox: createTopic<string>(),
    /** Names a node for which there is mail. */
    mail: createTopic<string>(),
    watch(id: string, watcher: (change: LedgerChange) => void): () => void {
      const all = watchers.get(id) ?? new Set();
      watchers.set(id, all.add(watcher));
      return () => {
        all.delete(watcher);
        if (all.size === 0) watchers.delete(id);
      };
    },
  };
}

export type Feed = ReturnType<typeof createFeed>;
