// Turns a zod schema into table rows, one for each key at any depth.
import { z } from 'zod';
import { code, sentence } from './markdown.mjs';

const TYPE_NAMES = { string: 'text', object: 'map' };

export const jsonSchemaOf = (schema) => z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });

const choicesOf = (node) => node.anyOf ?? node.oneOf;

function typeOf(node) {
  if (choicesOf(node)) return [...new Set(choicesOf(node).map(typeOf))].join(' or ');
  if (node.const !== undefined) return code(node.const);
  if (node.enum) return node.enum.map(code).join(' or ');
  if (node.examples?.includes('45s')) return 'duration';
  if (node.format === 'uri') return 'URL';
  if (node.type === 'array')
    return node.items?.type === 'string' && !node.items.enum ? 'list' : `list of ${typeOf(node.items ?? {})}`;
  return [node.type ?? 'any']
    .flat()
    .map((type) => TYPE_NAMES[type] ?? type)
    .join(' or ');
}

function defaultOf({ default: value }, required) {
  if (value === undefined) return required ?? '';
  if (typeof value !== 'object') return code(value);
  return Object.keys(value).length > 0 ? code(JSON.stringify(value)) : '';
}

/** The objects with named keys that a value may be or hold, each with what it adds to the key's path. */
function shapesOf(node, step = '') {
  if (node.properties) return [{ ...node, step }];
  if (choicesOf(node)) return choicesOf(node).flatMap((choice) => shapesOf(choice, step));
  if (node.items) return shapesOf(node.items, `${step}[]`);
  return node.additionalProperties ? shapesOf(node.additionalProperties, `${step}.NAME`) : [];
}

export const hasKeys = (node) => shapesOf(node).length > 0;

export const rowOf = (path, node, required) => [
  code(path),
  typeOf(node),
  defaultOf(node, required),
  sentence(node.description),
];

/** `listed` maps each shape to the path where its keys are listed, so that a shape used again is not repeated. */
export function rowsBelow(node, path = '', listed = new Map()) {
  const shapes = shapesOf(node);
  const rows = shapes.flatMap(({ properties, required = [], step }) =>
    Object.entries(properties).flatMap(([key, value]) => {
      const below = path ? `${path}${step}.${key}` : key;
      const form = shapes.length > 1 && Object.values(properties).find((each) => each.const)?.const;
      const need =
        form && shapes.some((other) => !other.properties[key]) ? `required for ${code(form)}` : 'required';
      const row = rowOf(below, value, required.includes(key) && value.const !== form ? need : undefined);
      const shape = JSON.stringify(value.properties);
      if (listed.has(shape) && listed.get(shape) !== below) {
        return [row.with(-1, `${row.at(-1)} It has the keys of ${code(listed.get(shape))}.`)];
      }
      if (shape) listed.set(shape, below);
      return [row, ...rowsBelow(value, below, listed)];
    }),
  );
  // The choices of a union share keys.
  return [...new Map(rows.map((row) => [row.join(), row])).values()];
}

export const FIELD_COLUMNS = ['Type', 'Default', 'Meaning'];
