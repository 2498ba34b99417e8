import { formatDuration } from '../core/duration.js';
import { isObject, type JsonObject } from '../core/json.js';
import type { NotSentCode, UpstreamDescription } from '../core/upstream.js';
import { CODES } from './codes.js';
import { CLIENT_INFO, type Connection } from './connection.js';
import { META, STATELESS_REVISION } from './stateless.js';
import type { Target } from './target.js';
import { after, atMost, lost, type WireReply } from './wire.js';

const SESSION_REVISION = '2025-11-25';
/** Some older servers never answer a method that they do not know. */
const DISCOVERY_MS_MAX = 3000;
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

const REMEDIES = {
  http: 'check that `base_url` is its Streamable HTTP endpoint, or set `transport: sse` for an older server',
  sse: 'check that `base_url` is its HTTP+SSE endpoint',
  stdio: 'run its command by hand to see why',
};

export interface HandshakeFailure {
  /** The cause and the remedy. */
  reason: string;
  code?: NotSentCode;
}

type Attempt = UpstreamDescription | WireReply;

function whyNot(reply: WireReply, remedy: string): HandshakeFailure {
  if (reply.kind === 'not_sent' && (reply.code === 'credentials' || reply.code === 'unreachable'))
    return { reason: reply.cause, code: reply.code };
  if (reply.kind === 'result')
    return { reason: `it speaks no revision of MCP that the gateway knows; ${remedy}` };
  if (reply.kind === 'rpc_error')
    return { reason: `it refused the handshake (error ${reply.error.code}); ${remedy}` };
  return { reason: `${reply.cause}; ${remedy}` };
}

/** A strict parser fails on a member that it does not know, with whatever error or status it likes. */
const mayBeStrictParser = (reply: WireReply): boolean =>
  reply.kind === 'lost' ||
  (reply.kind === 'rpc_error' &&
    ![CODES.methodNotFound, CODES.unsupportedRevision].includes(reply.error.code));

/** Agrees on a generation of MCP. */
export async function shakeHands(
  connection: Connection,
  { server }: Target,
  timeoutMs: number,
): Promise<UpstreamDescription | HandshakeFailure> {
  let discoveryWasSlow = false;

  async function initialize(knowsElicitationKinds = true): Promise<Attempt> {
    Object.assign(connection, { stateless: false, knowsElicitationKinds });
    const { capabilities } = connection;
    const params = { protocolVersion: SESSION_REVISION, capabilities, clientInfo: CLIENT_INFO };
    const reply = await connection.start({ method: 'initialize', params, handshake: true }).reply;
    if (knowsElicitationKinds && mayBeStrictParser(reply) && !connection.broken) return initialize(false);
    if (reply.kind !== 'result') return reply;
    const { protocolVersion, serverInfo } = reply.result;
    if (typeof protocolVersion !== 'string' || !REVISION.test(protocolVersion)) return reply;
    await connection.transport.begin(protocolVersion);
    await connection.notify('notifications/initialized');
    return describe(server.name, reply.result, serverInfo);
  }

  async function discover(waitMs = timeoutMs): Promise<Attempt> {
    Object.assign(connection, { stateless: true, knowsElicitationKinds: true });
    const pending = connection.start({ method: 'server/discover', handshake: true });
    await atMost(waitMs, pending.reply);
    discoveryWasSlow = !pending.settled;
    pending.fail('it did not answer');
    const reply = await pending.reply;
    if (reply.kind !== 'result') return reply;
    const { supportedVersions: versions, _meta: meta, serverInfo } = reply.result;
    if (!Array.isArray(versions) || !versions.includes(STATELESS_REVISION)) return reply;
    return describe(server.name, reply.result, (isObject(meta) && meta[META.serverInfo]) || serverInfo);
  }

  function* attempts(): Generator<Promise<Attempt>> {
    // An HTTP server of both generations may keep no sessions, and then can ask questions only in the new way.
    if (server.transport === 'http') yield discover(Math.min(DISCOVERY_MS_MAX, timeoutMs / 3));
    // An older stdio server may end, or say nothing, when `initialize` is not the first thing it hears.
    yield initialize();
    if (server.transport === 'stdio' || discoveryWasSlow) yield discover();
  }

  async function negotiate(): Promise<UpstreamDescription | HandshakeFailure> {
    let outcome: Attempt = lost('the gateway closed the connection');
    for (const attempt of attempts()) {
      outcome = await attempt;
      if ('serverInfo' in outcome) return outcome;
      if (connection.broken) break;
    }
    return whyNot(outcome, REMEDIES[server.transport]);
  }

  let timer: NodeJS.Timeout | undefined;
  const reason = `it did not finish the MCP handshake within ${formatDuration(timeoutMs)}; check that it is an MCP server, or raise \`timing.handshake\``;
  const timeout = new Promise<HandshakeFailure>(
    (resolve) => (timer = after(timeoutMs, () => resolve({ reason }))),
  );
  return Promise.race([negotiate(), timeout]).finally(() => clearTimeout(timer));
}
