import { useLayoutEffect, useState } from 'preact/hooks';

/** One value for the whole page. `use` renders a component again when it changes. */
export function createStore<T>(value: T) {
  const listeners = new Set<(value: T) => void>();

  function subscribe(listener: (value: T) => void): () => void {
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  return {
    subscribe,
    get: () => value,
    set(next: T): void {
      value = next;
      for (const listener of listeners) listener(next);
    },
    use(): T {
      const [, setSeen] = useState(value);
      useLayoutEffect(() => subscribe(setSeen), []);
      return value;
    },
  };
}
