import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/result.js';
import { gatewayNow, revision } from './api.js';

export interface Loaded<T> {
  value?: T;
  error?: string;
}

/** Loads now, and again after each revision, one load at a time. A new `key` starts afresh. */
export function useLoad<T>(
  key: string,
  load: (previous: T | undefined) => Promise<T>,
  live = true,
): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  const latestLoad = useRef(load);
  latestLoad.current = load;

  useEffect(() => {
    let value: T | undefined;
    let error: string | undefined;
    let [running, outdated, stopped] = [false, false, false];
    async function run(): Promise<void> {
      outdated = true;
      if (running) return;
      running = true;
      while (outdated && !stopped) {
        outdated = false;
        try {
          [value, error] = [await latestLoad.current(value), undefined];
        } catch (cause) {
          error = messageOf(cause);
        }
        if (!stopped) setState({ key, value, error });
      }
      running = false;
    }
    void run();
    const unsubscribe = revision.subscribe(() => {
      if (live || error !== undefined) void run();
    });
    return () => {
      stopped = true;
      unsubscribe();
    };
  }, [key, live]);

  return state.key === key ? state : {};
}

/** Runs one task at a time, and keeps its failure to show. */
export function useTask() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const running = useRef(false);

  function run(task: () => Promise<unknown>): void {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    void task()
      .then(() => undefined, messageOf)
      .then((error) => {
        running.current = false;
        setState({ busy: false, error });
      });
  }

  return { ...state, run };
}

export function useNow(): number {
  const [now, setNow] = useState(gatewayNow);
  useEffect(() => {
    const timer = setInterval(() => setNow(gatewayNow()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

/** Single-key shortcuts. They rest while someone types or a dialog is open. */
export function useKeys(handlers: Record<string, (() => void) | undefined>): void {
  const latest = useRef(handlers);
  latest.current = handlers;
  // Before the first paint, or a key pressed just after a card appears would be lost.
  useLayoutEffect(() => {
    function onKey(event: KeyboardEvent): void {
      const handler = latest.current[event.key.toLowerCase()];
      if (!handler || event.ctrlKey || event.metaKey || event.altKey) return;
      if (document.querySelector('dialog[open], :is(input, textarea, select):focus')) return;
      event.preventDefault();
      handler();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}
