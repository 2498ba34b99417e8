import type { Response } from 'express';
import type { Result } from '../../core/result.js';
import type { Approver, Gate } from '../../service/gate.js';

const COALESCE_MS = 250;
const HEARTBEAT_MS = 15_000;
const STREAMS_MAX = 1000;

/** Who reads a stream, as their sign-in stands now. */
type Viewer = () => Promise<Result<Approver> | undefined>;

/** Server-sent events that say only "look again", so a missed one loses nothing and a burst costs one. */
export function createFeed(gate: Pick<Gate, 'onChange' | 'seesAny'>) {
  const streams = new Map<Response, Viewer>();
  let changed = new Set<string>();
  let queued: NodeJS.Timeout | undefined;

  function drop(stream: Response): void {
    streams.delete(stream);
    stream.end();
  }

  /** Someone who may see none of the changed requests is told nothing, not even that there was a change. */
  async function tell(stream: Response, viewer: Viewer, ids: Set<string> | undefined): Promise<void> {
    const who = await viewer();
    if (!who?.ok) return drop(stream);
    if (ids && !(await gate.seesAny(who.value, ids))) return;
    if (streams.has(stream) && !stream.writableNeedDrain)
      stream.write(`event: ${ids ? 'change' : 'heartbeat'}\ndata: {}\n\n`);
  }

  function broadcast(ids?: Set<string>): void {
    for (const [stream, viewer] of streams) tell(stream, viewer, ids).catch(() => drop(stream));
  }

  const heartbeat = setInterval(broadcast, HEARTBEAT_MS).unref();
  const stopListening = gate.onChange(({ id }) => {
    if (streams.size === 0) return;
    changed.add(id);
    queued ??= setTimeout(() => {
      broadcast(changed);
      [queued, changed] = [undefined, new Set()];
    }, COALESCE_MS);
  });

  return {
    /** False when too many streams are open. */
    attach(stream: Response, viewer: Viewer): boolean {
      if (streams.size >= STREAMS_MAX) return false;
      if (stream.closed) return true;
      stream.set({ 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' });
      stream.write('event: ready\ndata: {}\n\n');
      streams.set(stream, viewer);
      stream.on('close', () => streams.delete(stream));
      return true;
    },

    close(): void {
      stopListening();
      clearInterval(heartbeat);
      clearTimeout(queued);
      for (const stream of streams.keys()) drop(stream);
    },
  };
}
