// The cheapest stdio MCP server, so that what is measured is the path to it. `write` counts, and tells the time.
import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';

const inputSchema = { type: 'object', properties: { id: { type: 'string' } } };
const tools = [
  { name: 'read', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'large_read', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'write', inputSchema },
  { name: 'guarded_write', inputSchema },
];
const hangs = process.argv.includes('--hang');
let writes = 0;
// Random, so that compression alone cannot make it small.
const LARGE_TEXT = randomBytes(75_000).toString('base64');

const methods = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'noop', version: '1.0.0' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools }),
  'tools/call': ({ name }) => {
    if (name === 'large_read') return { content: [{ type: 'text', text: LARGE_TEXT }] };
    if (name !== 'read') writes++;
    // This clock is the same in every process of a machine.
    const arrivedNs = String(process.hrtime.bigint());
    return { content: [{ type: 'text', text: JSON.stringify({ writes, arrivedNs }) }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined || (hangs && method === 'tools/call')) continue;
  const reply = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
}
