// A toy MCP server for the tutorial. Each refund is a line in refunds.txt, and it removes no duplicates.
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const takes = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const text = (words) => ({ content: [{ type: 'text', text: words }] });

const tools = [
  { name: 'refund', inputSchema: takes({ charge: { type: 'string' }, amount: { type: 'integer' } }) },
  { name: 'list_refunds', inputSchema: takes({}), annotations: { readOnlyHint: true } },
];

function call({ name, arguments: args }) {
  if (name === 'list_refunds') return text(readFileSync('refunds.txt', { encoding: 'utf8', flag: 'a+' }));
  appendFileSync('refunds.txt', `${args.charge} ${args.amount}\n`);
  // The money has moved, and the reply is never sent.
  if (args.charge.startsWith('ch_crash')) process.exit(1);
  return text(`Refunded ${args.amount} on ${args.charge}.`);
}

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'toy-payments', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools }),
  'tools/call': call,
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
