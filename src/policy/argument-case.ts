import { isObject } from '../core/json.js';

// Through upper case, so that "ſ" is "s", as it is to Go's JSON decoder.
const folded = (name: string) => name.toUpperCase().toLowerCase();

/**
 * The schema's spelling of the first argument that has its name in another letter case. Many servers would read
 * `Event` as `event`, while every rule about `args.event` saw nothing.
 */
export function miscasedArgument(schema: unknown, value: unknown): string | undefined {
  if (!isObject(schema)) return undefined;
  if (Array.isArray(value)) return value.map((item) => miscasedArgument(schema.items, item)).find(Boolean);
  const { properties } = schema;
  if (!isObject(value) || !isObject(properties)) return undefined;
  const spellings = new Map(Object.keys(properties).map((name) => [folded(name), name]));
  return Object.entries(value)
    .map(([name, item]) =>
      Object.hasOwn(properties, name)
        ? miscasedArgument(properties[name], item)
        : spellings.get(folded(name)),
    )
    .find(Boolean);
}
