const BAR_CELLS = 24;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

export interface Progress {
  update: (done: number, total: number) => void;
  clear: () => void;
}

/** A bar on standard error, if that is a terminal and the total is known. */
export function progressBar(label: string): Progress {
  let drawnAt = 0;
  return {
    update(done, total) {
      if (!process.stderr.isTTY || total === 0 || Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      const share = Math.min(1, done / total);
      const bar = '█'.repeat(Math.round(share * BAR_CELLS)).padEnd(BAR_CELLS, '░');
      process.stderr.write(`${CLEAR_LINE}${label} ${bar} ${Math.floor(share * 100)}%`);
    },
    clear() {
      if (drawnAt > 0) process.stderr.write(CLEAR_LINE);
    },
  };
}
