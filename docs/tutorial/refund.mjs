// Plays the agent in the tutorial: makes one MCP tool call, and prints what a model would read.
// Usage: node refund.mjs CHARGE AMOUNT
const [charge, amount] = process.argv.slice(2);
const gateway = process.env.COUNTERSIGN_URL ?? 'http://127.0.0.1:8788';

const response = await fetch(`${gateway}/mcp/pay`, {
  method: 'POST',
  headers: { 'Content-Type': 'application/json', Accept: 'application/json' },
  body: JSON.stringify({
    jsonrpc: '2.0',
    id: 1,
    method: 'tools/call',
    params: { name: 'refund', arguments: { charge, amount: Number(amount) } },
  }),
});
const { result, error } = await response.json();
console.log(error?.message ?? result.content.map(({ text }) => text).join('\n'));
