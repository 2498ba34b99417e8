import type { DynamicStructuredTool } from '@langchain/core/tools';
import { loadMcpTools } from '@langchain/mcp-adapters';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { isOpen, type Status } from '../core/request.js';
import type { RequestView } from '../core/views.js';
import { createClient } from './client.js';
import { baseOf, type Connection } from './http.js';

export interface GatedToolsOptions extends Connection {
  /** One server, with its own tool names. Absent: all of them, as `<server>__<tool>`. */
  server?: string;
  /**
   * What a tool does when its call still waits after the gateway's hold. `await`, the default, returns only once
   * the request has ended. `surface` tells the model at once that it waits, and how to collect it.
   */
  waiting?: 'await' | 'surface';
  /** Told of a request that still waits. It may call LangGraph's `interrupt`. */
  onWaiting?: (request: RequestView) => unknown;
}

export interface GatedTools {
  tools: DynamicStructuredTool[];
  close(): Promise<void>;
}

/** The gateway applies each server's own timeout. The SDK's 60 s would drop the result of a slower call. */
const CALL_MS_MAX = 86_400_000;

/** The gateway's tools, as LangChain tools. */
export async function gatedTools(options: GatedToolsOptions): Promise<GatedTools> {
  const { url, token, server, waiting = 'await', onWaiting } = options;
  const rest = createClient({ url, token });

  class GatedClient extends Client {
    override async callTool(...[params, given]: Parameters<Client['callTool']>) {
      const result = await super.callTool(params, { timeout: CALL_MS_MAX, ...given });
      const mark = result._meta?.['countersign/request'] as { id: string; status: Status } | undefined;
      if (!mark?.id || !isOpen(mark.status)) return result;
      const signal = given?.signal;
      const request = await rest.get(mark.id, { signal });
      if (isOpen(request.status)) {
        await onWaiting?.(request);
        // In token mode the answer holds a token that only the model can return.
        if (waiting === 'surface' || request.needs?.channels.includes('token')) return result;
        await rest.ended(mark.id, { signal });
      }
      return super.callTool({ name: 'countersign_status', arguments: { id: mark.id } }, { signal });
    }
  }

  // The stateless revision has no session to lose when the gateway restarts during a wait.
  const client = new GatedClient(
    { name: 'countersign-langchain', version: '1' },
    { versionNegotiation: { mode: 'auto' } },
  );
  const endpoint = new URL(server === undefined ? 'mcp' : `mcp/${encodeURIComponent(server)}`, baseOf(url));
  const headers: Record<string, string> = token === undefined ? {} : { authorization: `Bearer ${token}` };
  try {
    await client.connect(new StreamableHTTPClientTransport(endpoint, { requestInit: { headers } }));
    const tools = await loadMcpTools(server ?? 'countersign', client, { elicitation: false });
    return { tools, close: () => client.close() };
  } catch (error) {
    await client.close();
    throw error;
  }
}
