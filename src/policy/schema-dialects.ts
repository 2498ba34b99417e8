import { isObject, type JsonObject } from '../core/json.js';

/** Keywords whose value is data, and those whose value maps names to schemas. */
const DATA = new Set(['const', 'default', 'enum', 'examples']);
const MAPS = new Set([
  '$defs',
  'definitions',
  'dependencies',
  'dependentSchemas',
  'patternProperties',
  'properties',
]);

const BOUNDS = { exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' };

const mapValues = (holder: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject =>
  Object.fromEntries(Object.entries(holder).map(([key, value]) => [key, change(value, key)]));

/** Each keyword stays where it is, since a `$ref` may point into it. */
function allowNull(schema: JsonObject): void {
  const { type, enum: values, anyOf, oneOf, allOf, $ref } = schema;
  if (type !== undefined) schema.type = [...new Set([type, 'null'].flat())];
  if (Array.isArray(values)) schema.enum = [...(values as unknown[]), null];
  if (Array.isArray(anyOf)) schema.anyOf = [...(anyOf as unknown[]), { type: 'null' }];
  if (($ref ?? oneOf ?? allOf ?? schema.const) === undefined || 'if' in schema) return;
  // These cannot be widened in place.
  const others = { $ref, oneOf, allOf, const: schema.const };
  for (const key of Object.keys(others)) delete schema[key];
  Object.assign(schema, { if: { type: 'null' }, else: others });
}

/** Rewrites what draft-04 and OpenAPI say in their own way, and lets a member be absent or null as its default says. */
export function modernised(given: unknown): unknown {
  if (Array.isArray(given)) return given.map(modernised);
  if (!isObject(given)) return given;
  const schema = mapValues(given, (value, key) => {
    if (DATA.has(key)) return value;
    return MAPS.has(key) && isObject(value) ? mapValues(value, modernised) : modernised(value);
  });
  for (const [exclusive, bound] of Object.entries(BOUNDS))
    if (typeof schema[exclusive] === 'boolean')
      schema[exclusive] = schema[exclusive] ? schema[bound] : undefined;
  if (schema.default === null || schema.nullable === true) allowNull(schema);
  if (schema.required === null) delete schema.required;
  const { required, properties } = schema;
  // Zod describes a member with a default as required, though its server fills it in.
  if (Array.isArray(required) && isObject(properties))
    schema.required = required.filter(
      (name: string) => !isObject(properties[name]) || !('default' in properties[name]),
    );
  delete schema.nullable;
  return schema;
}
