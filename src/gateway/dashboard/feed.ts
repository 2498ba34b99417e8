import type { Response } from 'express';
import type { Gate } from '../../service/gate.js';

const COALESCE_MS = 250;
const HEARTBEAT_MS = 15_000;
const STREAMS_MAX = 1000;

/** Server-sent events that say only "look again", so a missed one loses nothing and a burst costs one. */
export function createFeed(gate: Pick<Gate, 'onChange'>) {
  const streams = new Map<Response, () => boolean>();
  let queued: NodeJS.Timeout | undefined;

  function drop(stream: Response): void {
    streams.delete(stream);
    stream.end();
  }

  function broadcast(event: 'change' | 'heartbeat'): void {
    for (const [stream, stillSignedIn] of streams) {
      if (!stillSignedIn()) drop(stream);
      else if (!stream.writableNeedDrain) stream.write(`event: ${event}\ndata: {}\n\n`);
    }
  }

  const heartbeat = setInterval(broadcast, HEARTBEAT_MS, 'heartbeat').unref();
  const stopListening = gate.onChange(() => {
    if (streams.size === 0) return;
    queued ??= setTimeout(() => {
      queued = undefined;
      broadcast('change');
    }, COALESCE_MS);
  });

  return {
    /** False when too many streams are open. */
    attach(stream: Response, stillSignedIn: () => boolean): boolean {
      if (streams.size >= STREAMS_MAX) return false;
      stream.set({ 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' });
      stream.write('event: ready\ndata: {}\n\n');
      streams.set(stream, stillSignedIn);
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
