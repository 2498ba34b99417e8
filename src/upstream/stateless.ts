// What revision 2026-07-28 adds to each request and result, so that nothing else has to know.
import { ExactNumber, isObject, type JsonObject } from '../core/json.js';
import { LISTS } from './wire.js';

export const STATELESS_REVISION = '2026-07-28';

const PREFIX = 'io.modelcontextprotocol/';
export const META = {
  protocolVersion: `${PREFIX}protocolVersion`,
  clientInfo: `${PREFIX}clientInfo`,
  clientCapabilities: `${PREFIX}clientCapabilities`,
  logLevel: `${PREFIX}logLevel`,
  serverInfo: `${PREFIX}serverInfo`,
  subscriptionId: `${PREFIX}subscriptionId`,
};
const HOP_KEYS = new Set([...Object.values(META), 'progressToken', `${PREFIX}related-task`]);

/** Leaves out the `_meta` keys that describe one hop, and so must not cross the gateway. */
export function withoutHopMeta(holder: JsonObject): JsonObject {
  if (!isObject(holder._meta)) return holder;
  const { _meta: meta, ...rest } = holder;
  const kept = Object.entries(meta).filter(([key]) => !HOP_KEYS.has(key));
  return kept.length > 0 ? { ...rest, _meta: Object.fromEntries(kept) } : rest;
}

export function plainResult(result: JsonObject): JsonObject {
  const plain = { ...withoutHopMeta(result) };
  delete plain.resultType;
  return plain;
}

/** The methods whose requests carry an `Mcp-Name` header, and the parameter that it repeats. */
export const NAME_FIELD = new Map([
  ['tools/call', 'name'],
  ['prompts/get', 'name'],
  ['resources/read', 'uri'],
]);
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

const headerValue = (text: string): string =>
  /^[!-~](?:[\t -~]*[!-~])?$/.test(text) && !text.startsWith('=?base64?')
    ? text
    : `=?base64?${Buffer.from(text).toString('base64')}?=`;

/** The arguments that a tool's schema marks with `x-mcp-header`. */
function parameterHeaders(schema: unknown, value: unknown): [string, string][] {
  if (!isObject(schema)) return [];
  const { properties, 'x-mcp-header': name } = schema;
  if (isObject(properties) && isObject(value))
    return Object.entries(properties).flatMap(([key, child]) => parameterHeaders(child, value[key]));
  const primitive = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return (primitive || value instanceof ExactNumber) && typeof name === 'string' && HEADER_NAME.test(name)
    ? [[`mcp-param-${name}`, headerValue(String(value))]]
    : [];
}

export function statelessHeaders(
  method: string,
  params: JsonObject,
  inputSchema?: JsonObject,
): Record<string, string> {
  const name = params[NAME_FIELD.get(method) ?? ''];
  return {
    'mcp-protocol-version': STATELESS_REVISION,
    'mcp-method': headerValue(method),
    ...(typeof name === 'string' && { 'mcp-name': headerValue(name) }),
    ...Object.fromEntries(parameterHeaders(inputSchema, params.arguments)),
  };
}

/** What to ask of `subscriptions/listen`, or nothing if the server has nothing to tell. */
export function listenFilter(capabilities: JsonObject, uris: string[]): JsonObject | undefined {
  const filter: JsonObject = uris.length > 0 ? { resourceSubscriptions: uris } : {};
  for (const list of LISTS) {
    const capability = capabilities[list];
    if (isObject(capability) && capability.listChanged) filter[`${list}ListChanged`] = true;
  }
  return Object.keys(filter).length > 0 ? filter : undefined;
}
