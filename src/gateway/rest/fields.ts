import { z } from 'zod';
import { isObject, type JsonObject } from '../../core/json.js';

const WAIT_SECONDS_MAX = 3600;

/** Passes the caller's own object on. `z.record` would copy it, and drop a key named `__proto__`. */
export const jsonObject = z.custom<JsonObject>(isObject, 'expected a JSON object').meta({ type: 'object' });

/** PostgreSQL cannot store U+0000, and half a surrogate pair has no UTF-8 form. */
export const text = (charsMax: number) =>
  z
    .string()
    .max(charsMax)
    .refine((value) => !/[\0\p{Cs}]/u.test(value), 'must not hold U+0000 or half a surrogate pair');

export const label = text(200).min(1);
export const remark = text(4000);

const WAIT = 'Seconds to wait for the request to end.';
export const wait = z.number().min(0).max(WAIT_SECONDS_MAX).optional().describe(WAIT);
export const waitQuery = z.strictObject({
  wait: z.coerce.number().min(0).max(WAIT_SECONDS_MAX).optional().describe(WAIT),
});

export const wholeNumber = (least: number) => z.coerce.number().int().min(least);
