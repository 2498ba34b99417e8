import type { Caller } from '../core/upstream.js';

/** The clients that wait on this node, so that an upstream's question can find the one whose call it is. */
export function createCallers() {
  const waiting = new Map<string, Set<Caller>>();
  return {
    /** Returns the way to leave. */
    enter(requestId: string, caller: Caller | undefined): () => void {
      if (!caller) return () => undefined;
      const callers = (waiting.get(requestId) ?? new Set()).add(caller);
      waiting.set(requestId, callers);
      return () => {
        callers.delete(caller);
        if (callers.size === 0) waiting.delete(requestId);
      };
    },
    callerOf: (requestId: string): Caller | undefined =>
      [...(waiting.get(requestId) ?? [])].find(({ gone }) => !gone.aborted),
  };
}

export type Callers = ReturnType<typeof createCallers>;
