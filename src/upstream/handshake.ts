import { formatDuration } from '../core/duration.js';
import { isObject, type JsonObject } from '../core/json.js';
import type { UpstreamDescription } from '../core/upstream.js';
import { CLIENT_INFO, type Connection } from './connection.js';
import { META, STATELESS_REVISION } from './stateless.js';
import type { Target } from './target.js';
import { after, lost, type WireReply } from './wire.js';

const SESSION_REVISION = '2025-11-25';
const REVISION = /^\d{4}-\d\d-\d\d$/;

function describe(name: string, result: JsonObject, info: unknown): UpstreamDescription {
  const serverInfo = isObject(info) ? info : {};
  return {
    serverInfo: {
      version: 'unknown',
      ...serverInfo,
      name: typeof serverInfo.name === 'string' ? serverInfo.name : name,
    },
    capabilities: isObject(result.capabilities) ? result.capabilities : {},
    ...(typeof result.instructions === 'string' && { instructions: result.instructions }),
  };
}

/** A transport that knows the remedy has put it after a semicolon. */
function whyNot(reply: WireReply, http: boolean): string {
  if ('cause' in reply && reply.cause.includes('; ')) return reply.cause;
  const remedy = http
    ? 'check that `base_url` is its Streamable HTTP endpoint'
    : 'run its command by hand to see why';
  if (reply.kind === 'result') return `it speaks no revision of MCP that the gateway knows; ${remedy}`;
  if (reply.kind === 'rpc_error') return `it refused the handshake (error ${reply.error.code}); ${remedy}`;
  return `${reply.cause}; ${remedy}`;
}

/** Agrees on a generation of MCP. Gives the server's description, or the cause and remedy of a failure. */
export async function shakeHands(
  connection: Connection,
  { server }: Target,
  timeoutMs: number,
): Promise<UpstreamDescription | string> {
  const http = server.transport !== 'stdio';

  async function initialize(): Promise<UpstreamDescription | WireReply> {
    connection.stateless = false;
    const { capabilities } = connection;
    const params = { protocolVersion: SESSION_REVISION, capabilities, clientInfo: CLIENT_INFO };
    const reply = await connection.launch({ method: 'initialize', params }).reply;
    if (reply.kind !== 'result') return reply;
    const { protocolVersion, serverInfo } = reply.result;
    if (typeof protocolVersion !== 'string' || !REVISION.test(protocolVersion)) return reply;
    await connection.transport.begin(protocolVersion);
    await connection.notify('notifications/initialized');
    return describe(server.name, reply.result, serverInfo);
  }

  async function discover(): Promise<UpstreamDescription | WireReply> {
    connection.stateless = true;
    const reply = await connection.launch({ method: 'server/discover' }).reply;
    if (reply.kind !== 'result') return reply;
    const { supportedVersions: versions, _meta: meta, serverInfo } = reply.result;
    if (!Array.isArray(versions) || !versions.includes(STATELESS_REVISION)) return reply;
    return describe(server.name, reply.result, (isObject(meta) && meta[META.serverInfo]) || serverInfo);
  }

  async function negotiate(): Promise<UpstreamDescription | string> {
    // An HTTP server of both generations may keep no sessions, and then can ask questions only in the new way.
    // An older stdio server may end, or say nothing, when `initialize` is not the first thing it hears.
    let outcome: UpstreamDescription | WireReply = lost('the gateway closed the connection');
    for (const attempt of http ? [discover, initialize] : [initialize, discover]) {
      outcome = await attempt();
      if ('serverInfo' in outcome) return outcome;
      if (connection.broken) break;
    }
    return whyNot(outcome, http);
  }

  let timer: NodeJS.Timeout | undefined;
  const slow = `it did not finish the MCP handshake within ${formatDuration(timeoutMs)}; check that it is an MCP server, or raise \`timing.handshake\``;
  const timeout = new Promise<string>((resolve) => (timer = after(timeoutMs, () => resolve(slow))));
  return Promise.race([negotiate(), timeout]).finally(() => clearTimeout(timer));
}
