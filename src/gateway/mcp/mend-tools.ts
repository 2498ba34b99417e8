// Clients check a list of tools as a whole, so one malformed definition would cost them every tool of every server.
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { z } from 'zod';
import { isObject, type JsonObject, stringifyJson } from '../../core/json.js';
import type { ToolDefinition, ToolResult } from '../../core/upstream.js';

type Shapes = Record<string, z.ZodType>;

const object = z.custom(isObject);
const texts = z.array(z.string());
const icon = z.object({
  src: z.string(),
  mimeType: z.string().optional(),
  sizes: texts.optional(),
  theme: z.enum(['light', 'dark']).optional(),
});

const TOOL: Shapes = {
  title: z.string(),
  description: z.string(),
  icons: z.array(icon),
  annotations: object,
  execution: z.object({ taskSupport: z.enum(['required', 'optional', 'forbidden']).optional() }),
  outputSchema: object,
  _meta: object,
};
const ANNOTATIONS: Shapes = {
  title: z.string(),
  readOnlyHint: z.boolean(),
  destructiveHint: z.boolean(),
  idempotentHint: z.boolean(),
  openWorldHint: z.boolean(),
};
const SCHEMA: Shapes = { $schema: z.string(), properties: object, required: texts };

/** Leaves out the members that have the wrong shape. Unknown ones stay. */
const wellFormed = (holder: JsonObject, shapes: Shapes): JsonObject =>
  Object.fromEntries(
    Object.entries(holder).filter(
      ([key, value]) => !Object.hasOwn(shapes, key) || shapes[key]?.safeParse(value).success,
    ),
  );

function asObjectSchema(given: unknown): JsonObject {
  const schema: JsonObject = { ...wellFormed(isObject(given) ? given : {}, SCHEMA), type: 'object' };
  if (!isObject(schema.properties)) return schema;
  const properties = Object.entries(schema.properties).map(([name, property]): [string, unknown] => [
    name,
    isObject(property) ? property : property === false ? { not: {} } : {},
  ]);
  return { ...schema, properties: Object.fromEntries(properties) };
}

/** As the TypeScript SDKs compile it when they list tools. It is never run here. */
function compiles(schema: JsonObject, Dialect: typeof Ajv | typeof Ajv2020): boolean {
  try {
    const options = { strict: false, meta: false, validateSchema: false, logger: false } as const;
    new Dialect(options).compile(JSON.parse(stringifyJson(schema)) as JsonObject);
    return true;
  } catch {
    return false;
  }
}

/** Before revision 2026-07-28, structured output is always an object. */
function outputSchemaOf(given: unknown, stateless: boolean): JsonObject | undefined {
  if (!isObject(given) || (given.type !== 'object' && !stateless)) return undefined;
  const schema = given.type === 'object' ? asObjectSchema(given) : given;
  return compiles(schema, Ajv) || (stateless && compiles(schema, Ajv2020)) ? schema : undefined;
}

function mend(definition: ToolDefinition, stateless: boolean): ToolDefinition {
  const tool = wellFormed(definition, TOOL);
  return {
    ...tool,
    name: definition.name,
    inputSchema: asObjectSchema(tool.inputSchema),
    outputSchema: outputSchemaOf(tool.outputSchema, stateless),
    annotations: isObject(tool.annotations) ? wellFormed(tool.annotations, ANNOTATIONS) : undefined,
  };
}

const mended = {
  stateless: new WeakMap<object, ToolDefinition>(),
  older: new WeakMap<object, ToolDefinition>(),
};

/** The definition as a client of that generation can load it. Policy goes on seeing what the server gave. */
export function mendTool(definition: ToolDefinition, stateless = false): ToolDefinition {
  const known = stateless ? mended.stateless : mended.older;
  const tool = known.get(definition) ?? mend(definition, stateless);
  known.set(definition, tool);
  return tool;
}

/** An older client would refuse structured output that is no object, after the tool has run. It gets it as text. */
export function mendResult(result: ToolResult, stateless = false): ToolResult {
  const { structuredContent, ...rest } = result;
  if (stateless || structuredContent === undefined || isObject(structuredContent)) return result;
  const content = Array.isArray(rest.content) ? rest.content : [];
  const shown =
    structuredContent === null || content.some((block) => isObject(block) && block.type === 'text');
  return {
    ...rest,
    content: shown ? content : [...content, { type: 'text', text: stringifyJson(structuredContent) }],
  };
}
