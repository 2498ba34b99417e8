// An MCP server whose tools answer with `bytes` of text. It speaks stdio, or HTTP on the loopback port that it is given.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { largeText } from './large-text.mjs';

const inputSchema = { type: 'object' };
const methods = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'large', version: '1.0.0' },
  }),
  ping: () => ({}),
  'tools/list': () => ({
    tools: [
      { name: 'read', inputSchema, annotations: { readOnlyHint: true } },
      { name: 'write', inputSchema },
    ],
  }),
  'tools/call': ({ arguments: { bytes = 1 } }) => ({ content: [{ type: 'text', text: largeText(bytes) }] }),
};

function replyTo(line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const reply = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  return JSON.stringify({ jsonrpc: '2.0', id, ...reply });
}

const [port] = process.argv.slice(2);
if (port) {
  createServer(async (req, res) => {
    if (req.method !== 'POST') return res.writeHead(405).end();
    const reply = replyTo(await text(req));
    return res.writeHead(reply ? 200 : 202, { 'content-type': 'application/json' }).end(reply);
  }).listen(Number(port), '127.0.0.1', () => process.send('listening'));
} else {
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = replyTo(line);
    if (reply) process.stdout.write(`${reply}\n`);
  }
}
