import { upstreamServers } from '../../config/servers.js';
import { isObject, type JsonObject } from '../../core/json.js';
import { Fault, needsSignIn, refuse, type Result } from '../../core/result.js';
import { shorten } from '../../core/text.js';
import type { ToolDefinition } from '../../core/upstream.js';
import type { Answer } from '../../service/gate.js';
import { CODES } from '../../upstream/codes.js';
import type { Gatherer } from './gather.js';
import { mendResult, mendTool } from './mend-tools.js';
import { mayBeShortened, splitName, toolName } from './names.js';
import { findOwnTool, listOwnTools, readOwnArguments } from './own-tools.js';
import type { Resources } from './resources.js';
import { errorResult, failure, objectAt, type Outcome, SAME_ARGUMENTS } from './rpc.js';
import type { Exchange, McpParts, Scope } from './scope.js';

const SESSION_META = 'countersign/session';
const KEY_META = 'countersign/idempotency_key';

const isTextOrAbsent = (value: unknown): value is string | undefined =>
  value === undefined || (typeof value === 'string' && value !== '');

const notText = (key: string) =>
  refuse('invalid_request', `_meta["${key}"] must be text that is not empty. Nothing was sent.`);

/** In place of tools that cannot be listed yet. A client would show an error to nobody, and /mcp would show nothing. */
function signInTool(error: unknown): ToolDefinition[] {
  if (!needsSignIn(error)) throw error;
  const description = `${error.message} Its tools appear after that. Tell the user; calling this changes nothing.`;
  return [
    { name: 'sign_in', description, inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } },
  ];
}

export function createTools({ gate, config, logger }: McpParts, { gather }: Gatherer, resources: Resources) {
  async function list({ scope }: Exchange): Promise<Outcome> {
    const toolsOf = async (server: string) =>
      (await gate.listTools(scope.agent, server, scope).catch(signInTool)).map((tool) =>
        mendTool(tool, scope.stateless),
      );
    const tools =
      scope.server === undefined
        ? (await gather(scope, toolsOf)).flatMap(({ server, value }) =>
            value.map((tool) => ({ ...tool, name: toolName(server, tool.name) })),
          )
        : (await toolsOf(scope.server)).filter(({ name }) => !findOwnTool(name));
    return { result: { tools: [...tools, ...listOwnTools(config())] } };
  }

  /** Not narrowed by grants: the gate refuses such a call, with a receipt. */
  async function locate(scope: Scope, joined: string): Promise<{ server: string; name: string } | undefined> {
    const split = splitName(
      upstreamServers(config()).map(({ name }) => name),
      joined,
    );
    if (!split || !mayBeShortened(split.name)) return split;
    const tools = await gate.listTools(scope.agent, split.server, scope);
    return {
      ...split,
      name: tools.find(({ name }) => toolName(split.server, name) === joined)?.name ?? split.name,
    };
  }

  async function submit(exchange: Exchange, name: string, args: JsonObject): Promise<Result<Answer>> {
    const { scope, params, caller, traceparent } = exchange;
    const wait = { caller, gone: caller.gone };
    const own = findOwnTool(name);
    if (own) {
      const read = readOwnArguments(own, args);
      return read.ok ? own.run(gate, scope.agent, read.value, wait) : read;
    }
    const given = objectAt(params, '_meta') ?? {};
    const { [KEY_META]: idempotencyKey, [SESSION_META]: sessionName, ...meta } = given;
    if (!isTextOrAbsent(idempotencyKey)) return notText(KEY_META);
    if (!isTextOrAbsent(sessionName)) return notText(SESSION_META);
    const target = scope.server === undefined ? await locate(scope, name) : { server: scope.server, name };
    if (!target) {
      const advice = 'Tools here are named <server>__<tool>: list them again. Nothing was sent.';
      return refuse('unknown_server', `There is no tool ${JSON.stringify(shorten(name, 200))}. ${advice}`);
    }
    const submission = {
      server: target.server,
      tool: target.name,
      args,
      idempotencyKey,
      session: scope.session,
      sessionName: sessionName ?? scope.sessionName,
      traceparent,
      meta: Object.keys(meta).length > 0 ? meta : undefined,
    };
    return gate.submit(scope.agent, submission, wait);
  }

  async function call(exchange: Exchange): Promise<Outcome> {
    const { name } = exchange.params;
    const args = exchange.params.arguments ?? {};
    if (typeof name !== 'string' || !isObject(args)) {
      return failure(CODES.invalidParams, 'tools/call needs "name" as text and "arguments" as an object.');
    }
    try {
      const answer = await submit(exchange, name, args);
      if (!answer.ok) return { result: errorResult(answer.message, answer.code) };
      const { request, toolResult } = answer.value;
      if (exchange.scope.server === undefined)
        resources.noteLinks(exchange.scope, request.server, toolResult);
      return { result: mendResult(toolResult, exchange.scope.stateless) };
    } catch (error) {
      logger.error({ err: error }, 'tool call failed inside the gateway');
      // The fault may have come after admission, so this cannot say that nothing ran.
      const cause = error instanceof Fault ? error.message : 'Its log has the cause.';
      return {
        result: errorResult(
          `The gateway could not answer this call. ${cause} ${SAME_ARGUMENTS}`,
          'unavailable',
        ),
      };
    }
  }

  return { list, call };
}
