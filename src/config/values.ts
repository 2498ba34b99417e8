import { z } from 'zod';
import { isOfSaneSize } from '../core/bounds.js';
import { parseDuration } from '../core/duration.js';
import { ExactNumber } from '../core/json.js';

// Node fires a longer timer at once.
const TIMER_MS_MAX = 24 * 86_400_000;

/** `45s` in, milliseconds out. */
export const duration = z
  .string()
  .meta({ examples: ['500ms', '45s', '10m', '24h', '7d'] })
  .transform((text, context) => {
    const ms = parseDuration(text);
    if (ms !== undefined) return ms;
    context.addIssue({ code: 'custom', message: 'expected a duration such as 500ms, 45s, 10m, 24h or 7d' });
    return z.NEVER;
  });

export const period = duration.refine((ms) => ms > 0, 'expected a duration above zero');
export const timer = duration.refine(
  (ms) => ms > 0 && ms <= TIMER_MS_MAX,
  'expected a duration from 1ms to 24d',
);

export const name = z.string().min(1).max(200);
export const count = z.int().min(1);
/** A number from zero up, which keeps all its digits. */
export const amount = z
  .unknown()
  .transform((value, context) => {
    if (value instanceof ExactNumber && isOfSaneSize(value) && Number(value) > 0) return value;
    const plain = z
      .number()
      .min(0)
      .safeParse(value instanceof ExactNumber ? Number(value) : value);
    for (const issue of plain.error?.issues ?? []) context.addIssue({ ...issue });
    return plain.data ?? z.NEVER;
  })
  .meta({ type: 'number', minimum: 0 });
export const promptsMax = z.strictObject({
  count: count.describe('How many prompts.'),
  per: period.describe('In what time.'),
});
export const text = z.string().min(1);
export const httpUrl = z.url({
  protocol: /^https?$/,
  error: 'expected a URL that starts with http:// or https://',
});
export const expression = z.string();
export const template = z.string();
export const strings = z.record(z.string(), z.string());

const globs = z.union([z.string(), z.array(z.string())]).optional();

export const match = z
  .strictObject({
    server: globs.describe("A glob, or a list of them, for the server's name."),
    tool: globs.describe("A glob, or a list of them, for the tool's name."),
    env: globs.describe("A glob, or a list of them, for the caller's environment."),
    agent: globs.describe("A glob, or a list of them, for the agent's name."),
    user: globs.describe('A glob, or a list of them, for the signed-in user. A call with no user fits none.'),
    if: expression.optional().describe('An expression that must also hold.'),
  })
  .describe('The calls that this applies to. A field that is left out fits every call.');
