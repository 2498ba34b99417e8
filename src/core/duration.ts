const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const DURATION_MS_MAX = 36_500 * UNIT_MS.d;

/** Reads `500ms`, `45s`, `10m`, `24h` or `7d`, up to 100 years. */
export function parseDuration(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text.trim());
  if (!match) return undefined;
  const ms = Math.round(Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS]);
  return ms <= DURATION_MS_MAX ? ms : undefined;
}

export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).find(([, each]) => ms >= each) ?? ['ms', 1];
  return `${Math.round((ms / size) * 10) / 10}${unit}`;
}

let lastTime = { ms: NaN, iso: '' };

/** One transaction asks for the same moment many times, and formatting it is slow. */
export function isoTime(ms: number): string {
  if (ms !== lastTime.ms) lastTime = { ms, iso: new Date(ms).toISOString() };
  return lastTime.iso;
}
