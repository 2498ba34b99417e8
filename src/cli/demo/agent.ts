import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import type { RequestView } from '../../core/views.js';
import { packageVersion } from '../../config/package.js';

export type Reply = Pick<RequestView, 'id' | 'hash' | 'status' | 'duplicate'> & { text: string };

/** An ordinary MCP client: all that it knows of the gateway is the URL. */
export async function connectAgent(url: string) {
  const client = new Client({ name: 'market-analyst', version: packageVersion() });
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp/site', url)));
  return {
    async call(name: string, args: Record<string, string>): Promise<Reply> {
      const { content, _meta } = (await client.callTool({ name, arguments: args })) as CallToolResult;
      const text = content.map((block) => (block.type === 'text' ? block.text : '')).join('\n');
      return { ...(_meta?.['countersign/request'] as Omit<Reply, 'text'>), text };
    },
    close: () => client.close(),
  };
}

export type Agent = Awaited<ReturnType<typeof connectAgent>>;

export function writeReport(pricesCsv: string): string {
  const rows = pricesCsv.trim().split('\n').slice(1);
  const lines = rows.map((row) => {
    const [commodity, before, now] = row.split(',');
    const percent = (100 * (Number(now) - Number(before))) / Number(before);
    return `- ${commodity}: ${now}, ${percent < 0 ? 'down' : 'up'} ${Math.abs(percent).toFixed(1)}% on the week`;
  });
  return ['# Market report', '', ...lines, ''].join('\n');
}
