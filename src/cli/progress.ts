const BAR_CELLS = 24;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

export interface Progress {
  update(done: number): void;
  clear(): void;
}

/** A bar on standard error, if that is a terminal and the total is known. */
export function progressBar(label: string, total: number): Progress {
  const shown = process.stderr.isTTY && total > 0;
  let drawnAt = 0;
  return {
    update(done) {
      if (!shown || Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      const share = Math.min(1, done / total);
      const bar = '█'.repeat(Math.round(share * BAR_CELLS)).padEnd(BAR_CELLS, '░');
      process.stderr.write(`${CLEAR_LINE}${label} ${bar} ${Math.floor(share * 100)}%`);
    },
    clear() {
      if (shown) process.stderr.write(CLEAR_LINE);
    },
  };
}
