import { Ajv, type ErrorObject, type Options, type ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { Decimal } from 'decimal.js';
import { RE2JS } from 're2js';
import { canonicalJson } from '../core/hash.js';
import { ExactNumber, isObject, type JsonObject } from '../core/json.js';
import { shorten } from '../core/text.js';
import type { ToolDefinition } from '../core/upstream.js';
import { payForScan } from '../expr/index.js';
import { createRedactor, secretNames } from './redact.js';
import { modernised } from './schema-dialects.js';

const DETAIL_CHARS_MAX = 500;

type SchemaFinding = { kind: 'fits' | 'unusable' } | { kind: 'misfit'; detail: string };

/** A pattern that RE2 cannot run, such as one with lookahead, is left for the upstream to check. */
function linearPattern(pattern: string) {
  const toString = () => pattern; // Ajv tells patterns apart by this.
  try {
    const regex = RE2JS.compile(RE2JS.translateRegExp(pattern));
    const test = (text: string) => {
      payForScan(text.length * regex.programSize());
      return regex.test(text);
    };
    return { test, toString };
  } catch {
    return { test: () => true, toString };
  }
}

const OPTIONS: Options = {
  strict: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  ownProperties: true,
  multipleOfPrecision: 6,
  logger: false,
  code: { regExp: Object.assign((pattern: string) => linearPattern(pattern), { code: 're2js' }) },
};

/** Two ids may differ, and yet round to one double. */
const originals = new WeakMap<unknown[], unknown[]>();

/** Ajv's own `uniqueItems` compares every pair of objects. */
const UNIQUE_ITEMS = {
  keyword: 'uniqueItems',
  type: 'array',
  errors: false,
  error: { message: 'must not repeat an item' },
  validate: (unique: unknown, items: unknown[]) =>
    unique !== true || new Set((originals.get(items) ?? items).map(canonicalJson)).size === items.length,
} as const;

/** The nearest double, unless that would turn a fraction into a whole number. */
function toDouble({ digits }: ExactNumber): number {
  const nearest = Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, Number(digits)));
  if (!Number.isSafeInteger(nearest)) return nearest;
  const step = Math.max(Math.abs(nearest) * Number.EPSILON, Number.MIN_VALUE);
  return nearest + new Decimal(digits).comparedTo(nearest) * step;
}

/** Ajv knows only doubles. */
function withDoubles(value: unknown): unknown {
  if (value instanceof ExactNumber) return toDouble(value);
  if (Array.isArray(value)) {
    const copy = value.map(withDoubles);
    originals.set(copy, value);
    return copy;
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withDoubles(item)]));
}

function compileSchema(schema: JsonObject): ValidateFunction | null {
  const isOld = typeof schema.$schema === 'string' && schema.$schema.includes('/draft-0');
  // MCP's default is 2020-12, yet many servers write draft-07 without saying so.
  for (const Dialect of isOld ? [Ajv, Ajv2020] : [Ajv2020, Ajv]) {
    try {
      // An instance for each schema, since two tools may use one $id.
      const ajv = new Dialect(OPTIONS)
        .removeKeyword('id')
        .removeKeyword('uniqueItems')
        .addKeyword(UNIQUE_ITEMS);
      return ajv.compile(withDoubles(modernised({ ...schema, $async: false })) as JsonObject);
    } catch {
      continue;
    }
  }
  return null;
}

/** Names nothing inside a redacted argument, and masks before it quotes or cuts. */
function describeError(
  { instancePath, message, params }: ErrorObject,
  args: JsonObject,
  redact: string[],
): string {
  const mask = createRedactor(args, redact);
  const keys = instancePath
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const secretAt = keys.findIndex(secretNames(redact));
  const place = ['args', ...mask(secretAt < 0 ? keys : keys.slice(0, secretAt + 1))].join('.');
  const key: unknown = secretAt < 0 ? (params.additionalProperty ?? params.unevaluatedProperty) : undefined;
  const extra: unknown = mask(key) ?? params.allowedValues;
  return `${place} ${message ?? 'is not valid'}${extra === undefined ? '' : `: ${JSON.stringify(extra)}`}`;
}

const validators = new WeakMap<ToolDefinition, ValidateFunction | null>();

/** Nothing is coerced and no default is filled in: what is checked is what is sent. */
export function checkInputSchema(
  definition: ToolDefinition | undefined,
  args: JsonObject,
  redact: string[] = [],
): SchemaFinding {
  if (!definition?.inputSchema) return { kind: 'fits' };
  if (!validators.has(definition)) validators.set(definition, compileSchema(definition.inputSchema));
  const validate = validators.get(definition);
  if (!validate) return { kind: 'unusable' };
  try {
    if (validate(withDoubles(args))) return { kind: 'fits' };
  } catch {
    return { kind: 'unusable' }; // A $ref that leads back to itself, or no steps left for a pattern.
  }
  const detail = (validate.errors ?? []).map((error) => describeError(error, args, redact)).join('; ');
  return { kind: 'misfit', detail: shorten(detail, DETAIL_CHARS_MAX) };
}

/** The arguments that a tool takes; undefined if its schema does not say. */
export function argumentsOf(definition: ToolDefinition | undefined): string[] | undefined {
  const properties = definition?.inputSchema?.properties;
  return isObject(properties) ? Object.keys(properties) : undefined;
}
