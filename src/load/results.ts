import { once, type Release } from './places.js';

/** A reply that stops halfway for this long no longer keeps the others waiting. */
const SILENCE_MS_MAX = 2000;

/** A result within this fraction of the limit never waits. */
const SMALL_PART = 1 / 64;

interface Source {
  pause(): unknown;
  resume(): unknown;
}

/** Told how many bytes of a reply its reader holds so far, and 0 once it holds none. */
export type Meter = (bytes: number) => void;

/**
 * Bounds the large results that a node holds. A reply is never dropped, since its call has run: past the limit it is
 * left unread, and one reply at a time is read to its end.
 */
export function createResults(limit: () => number) {
  /** Of replies that are being read, and of whole results on their way to the ledger or to a caller. */
  const held = { partly: 0, whole: 0 };
  const paused = new Set<Source>();
  const loading = new Map<(release: Release) => void, number>();
  let first: { source: Source; silence: NodeJS.Timeout } | undefined;
  let scheduled = false;

  const hasRoom = () => held.partly + held.whole <= limit() / 2;
  const isFull = () => held.whole > limit();
  const isSmall = (bytes: number) => bytes <= limit() * SMALL_PART;

  function putFirst(source: Source | undefined): void {
    clearTimeout(first?.silence);
    first = source && { source, silence: setTimeout(() => putFirst(undefined), SILENCE_MS_MAX).unref() };
    schedule();
  }

  function hold(bytes: number): Release {
    held.whole += bytes;
    return once(() => {
      held.whole -= bytes;
      schedule();
    });
  }

  function goOn(): void {
    scheduled = false;
    if (isFull()) return;
    // Stored results go first, which slows those who are making more.
    for (const [start, bytes] of loading) {
      loading.delete(start);
      start(hold(bytes));
      return schedule();
    }
    for (const source of paused) {
      if (!hasRoom() && first) return;
      if (!hasRoom()) putFirst(source);
      paused.delete(source);
      source.resume();
    }
  }

  /** Later, so that a result which has just been read is counted again by whoever took it. */
  function schedule(): void {
    if (scheduled || paused.size + loading.size === 0) return;
    scheduled = true;
    setImmediate(goOn);
  }

  return {
    /** Counts a result that is in memory already. */
    hold,
    /** Waits until a stored result of this size may be loaded. */
    take: (bytes: number) =>
      new Promise<Release>((start) => {
        if (isSmall(bytes)) return start(hold(bytes));
        loading.set(start, bytes);
        schedule();
      }),
    isFull,
    meter(source: Source): Meter {
      let counted = 0;
      return (size) => {
        const bytes = isSmall(size) ? 0 : size;
        if (bytes === 0 && counted === 0) return;
        const isOver = bytes < counted;
        held.partly += bytes - counted;
        counted = bytes;
        if (isOver) {
          if (first?.source === source) putFirst(undefined);
          if (paused.delete(source)) source.resume();
        } else if (first?.source === source) first.silence.refresh();
        else if (!hasRoom()) {
          paused.add(source);
          source.pause();
        }
        schedule();
      };
    },
  };
}

export type Results = ReturnType<typeof createResults>;
