import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'preact/hooks';
import { fetchSignedIn, refresh } from './api.js';

const RETRY_MS = 2000;
const BACKGROUND_POLL_MS = 15_000;
const SILENCE_MS_MAX = 40_000;

async function listen(stop: AbortSignal, onEvent: () => void): Promise<void> {
  const silent = new AbortController();
  const watch = () => setTimeout(() => silent.abort(), SILENCE_MS_MAX);
  let watchdog = watch();
  try {
    const { body } = await fetchSignedIn('dashboard/feed', {
      signal: AbortSignal.any([stop, silent.signal]),
    });
    const parser = createParser({ onEvent });
    const write = (text: string) => {
      clearTimeout(watchdog);
      watchdog = watch();
      parser.feed(text);
    };
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  } finally {
    clearTimeout(watchdog);
  }
}

/** Keeps the page up to date, and says whether the gateway can be heard. */
export function useFeed(): 'connecting' | 'live' | 'lost' {
  const [state, setState] = useState<ReturnType<typeof useFeed>>('connecting');
  const [hidden, setHidden] = useState(document.hidden);

  useEffect(() => {
    const update = () => setHidden(document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);

  useEffect(() => {
    // A browser gives a host six connections, so a tab in the background does not hold one.
    if (hidden) {
      const poll = setInterval(refresh, BACKGROUND_POLL_MS);
      return () => clearInterval(poll);
    }
    const stop = new AbortController();
    void (async () => {
      while (!stop.signal.aborted) {
        await listen(stop.signal, () => {
          setState('live');
          refresh();
        }).catch(() => undefined);
        if (!stop.signal.aborted) setState('lost');
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    })();
    return () => stop.abort();
  }, [hidden]);

  return state;
}
