import { z } from 'zod';
import { parseDuration } from '../core/duration.js';

/** `45s` in, milliseconds out. */
export const duration = z.string().transform((text, context) => {
  const ms = parseDuration(text);
  if (ms !== undefined) return ms;
  context.addIssue({ code: 'custom', message: 'expected a duration such as 500ms, 45s, 10m, 24h or 7d' });
  return z.NEVER;
});

export const name = z.string().min(1).max(200);
export const expression = z.string();
export const template = z.string();
export const globs = z.union([z.string(), z.array(z.string())]);
export const strings = z.record(z.string(), z.string());

export const match = z.strictObject({
  server: globs.optional(),
  tool: globs.optional(),
  env: globs.optional(),
  agent: globs.optional(),
  if: expression.optional(),
});
