import { whereObserved } from '../../core/modes.js';
import type { Modes, PauseState } from '../../core/views.js';
import { fromNow } from './print.js';

export const modeLines = (modes: Modes): string[] =>
  modes.mode === 'observe'
    ? [
        `WARNING: the mode is observe${whereObserved(modes)}. Nothing is blocked: calls run without approval, whatever policy says.`,
      ]
    : [];

export function pauseLines({ paused, paused_by: by, paused_at: at }: PauseState): string[] {
  if (!paused) return [];
  const source = by && at ? [`Paused by ${by} at ${at} (${fromNow(at)}).`] : [];
  return ['Writes are paused on every node, until "countersign resume". Reads go on.', ...source];
}
