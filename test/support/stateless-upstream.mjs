// A server on the official v2 SDK that speaks only revision 2026-07-28: over stdio, or with --http, where it
// prints its URL. With --both it serves the older revisions too. `count` tells how often `deploy` took effect.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, fromJsonSchema, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const options = process.argv.includes('--both') ? {} : { legacy: 'reject' };
const text = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
const inputSchema = fromJsonSchema({
  type: 'object',
  properties: { region: { type: 'string', 'x-mcp-header': 'Region' } },
});
let deployed = 0;
let handler;

function build() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const server = new McpServer({ name: 'stateless', version: '1.0.0' }, { capabilities });
  server.registerTool('count', { inputSchema }, async ({ region }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken)
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
    await mcpReq.log('info', 'counting');
    return text({ deployed, region });
  });
  server.registerTool('deploy', { inputSchema }, (_args, { mcpReq }) => {
    const answer = mcpReq.inputResponses?.sure;
    const sure = inputRequired.elicit({
      message: 'Sure?',
      requestedSchema: { type: 'object', properties: {} },
    });
    if (!answer) return inputRequired({ inputRequests: { sure } });
    if (answer.action === 'accept') deployed++;
    return text(answer);
  });
  server.registerTool('touch', { inputSchema }, async () => {
    if (handler) {
      handler.notify.resourceUpdated('note://a');
      handler.notify.toolsChanged();
    } else {
      await server.server.sendResourceUpdated({ uri: 'note://a' });
      server.sendToolListChanged();
    }
    return text('touched');
  });
  server.registerResource('note', 'note://a', {}, ({ href }) => ({ contents: [{ uri: href, text: 'a' }] }));
  return server;
}

if (process.argv.includes('--http')) {
  handler = createMcpHandler(build, options);
  const http = createServer(toNodeHandler(handler));
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
  process.stdin.on('end', () => process.exit(0)).resume();
} else serveStdio(build, options);
