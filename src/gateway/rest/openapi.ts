import { z } from 'zod';
import type { JsonObject } from '../../core/json.js';
import type { Route } from './route.js';
import { components, problem } from './views.js';

// `jsonObject` is a custom check, and states its own JSON Schema type.
const AS_SENT = { io: 'input', unrepresentable: 'any' } as const;

const CALLERS: Record<Route['who'], string> = {
  anyone: 'Needs no token.',
  agent: "Needs an agent's token.",
  approver: "Needs an approver's token.",
  either: "Needs an approver's token, or an agent's for what is its own.",
};

const uri = (id: string): string => `#/components/schemas/${id}`;

const embedded = ({ $schema: _dialect, $id: _id, ...schema }: z.core.JSONSchema.BaseSchema) => schema;

function schemaOf(schema: z.ZodType) {
  const id = components.get(schema)?.id;
  return id === undefined ? embedded(z.toJSONSchema(schema, AS_SENT)) : { $ref: uri(id) };
}

function parametersOf({ path, query, headers = {} }: Route): JsonObject[] {
  const text = { type: 'string' };
  const { properties = {}, required = [] } = query ? z.toJSONSchema(query, AS_SENT) : {};
  return [
    ...(path.includes(':id') ? [{ name: 'id', in: 'path', required: true, schema: text }] : []),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...Object.entries(headers).map(([name, description]) => ({
      name,
      in: 'header',
      description,
      schema: text,
    })),
  ];
}

function operationOf(route: Route): JsonObject {
  const { name, summary, who, body, statuses = { 200: 'OK.' }, contentType = 'application/json' } = route;
  const content = { [contentType]: { schema: schemaOf(route.answer) } };
  const answers = Object.entries(statuses).map(
    ([status, description]) => [status, { description, content }] as const,
  );
  return {
    operationId: name,
    summary,
    description: CALLERS[who],
    security: who === 'anyone' ? [] : [{ token: [] }],
    parameters: parametersOf(route),
    requestBody: body && {
      required: !body.safeParse({}).success,
      content: { 'application/json': { schema: schemaOf(body) } },
    },
    responses: {
      ...Object.fromEntries(answers),
      default: {
        description: 'A refusal.',
        content: { 'application/problem+json': { schema: schemaOf(problem) } },
      },
    },
  };
}

export function describeApi(routes: Route[]): JsonObject {
  const paths: Record<string, JsonObject> = {};
  for (const route of routes)
    (paths[route.path.replace(':id', '{id}')] ??= {})[route.method] = operationOf(route);
  const { schemas } = z.toJSONSchema(components, { ...AS_SENT, uri });
  return {
    openapi: '3.1.0',
    info: { title: 'Countersign', version: '1', license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    servers: [{ url: '/' }],
    paths,
    components: {
      schemas: Object.fromEntries(Object.entries(schemas).map(([id, schema]) => [id, embedded(schema)])),
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}
