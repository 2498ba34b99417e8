import { z } from 'zod';
import type { JsonObject } from '../core/json.js';
import { configSchema } from './schema.js';

const VARIABLE = { type: 'string', pattern: '\\$\\{[^}]+\\}' };

/** Widens one node to what the loader reads: a variable for any scalar, and an unquoted number for text. */
function asWritten(node: z.core.JSONSchema.BaseSchema): void {
  // `base_url` and `command` imply a transport. Nothing implies `client`.
  if (node.properties && ('base_url' in node.properties || 'command' in node.properties)) {
    node.required = node.required?.filter((key) => key !== 'transport');
  }
  const { description, default: fallback, ...shape } = node;
  const isNarrow = node.enum ?? node.format ?? ['integer', 'number', 'boolean'].includes(String(node.type));
  if (isNarrow) {
    for (const key of Object.keys(node)) Reflect.deleteProperty(node, key);
    Object.assign(node, { description, default: fallback, anyOf: [shape, VARIABLE] });
  } else if (node.type === 'string' && !node.const && !node.examples) {
    Object.assign(node, { type: ['string', 'number', 'boolean'] });
  }
}

/** The config file as people write it, for editors to complete and check. */
export function configJsonSchema(): JsonObject {
  const schema = z.toJSONSchema(configSchema, {
    target: 'draft-7',
    io: 'input',
    override: ({ jsonSchema }) => {
      asWritten(jsonSchema);
    },
  });
  return { title: 'countersign.yaml', ...schema };
}
