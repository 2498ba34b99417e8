import type { Logger } from 'pino';
import type { Config } from '../../config/schema.js';
import { upstreamServers } from '../../config/servers.js';
import type { JsonObject } from '../../core/json.js';
import type { Caller, Route, Upstreams } from '../../core/upstream.js';
import { callerKey } from '../../core/request.js';
import { compileGlob } from '../../expr/index.js';
import type { Agent, Gate } from '../../service/gate.js';

export interface McpParts {
  gate: Gate;
  upstreams: Upstreams;
  config: () => Config;
  logger: Logger;
}

/** Who is calling, and through which endpoint. */
export interface Scope {
  agent: Agent;
  /** Absent at `/mcp`, which joins all servers. */
  server?: string;
  session?: string;
  /** From the `Countersign-Session` header. */
  sessionName?: string;
  /** The client speaks revision 2026-07-28. */
  stateless?: boolean;
}

/** One request, with the hop's own `_meta` taken out of its params. */
export interface Exchange {
  scope: Scope;
  params: JsonObject;
  caller: Caller;
  traceparent?: string;
}

/** Equal only for the same agent, acting for the same user. */
export const callerKeyIn = ({ agent }: Pick<Scope, 'agent'>): string =>
  callerKey({ agent: agent.name, user: agent.user });

/** Equal only for the same agent and user, under the same grant, at the same endpoint. */
export const ownerOf = ({ agent, server }: Scope): string =>
  JSON.stringify([callerKeyIn({ agent }), agent.grants.at(-1)?.id ?? null, server ?? null]);

export const routeTo = (server: string, { agent, session, sessionName }: Scope): Route => ({
  server,
  agent: agent.name,
  user: agent.user,
  session,
  sessionName,
});

/** Roots can widen what a server serves, and a grant only ever narrows. */
export const callerIn = ({ agent }: Scope, caller: Caller): Caller =>
  agent.grants.length === 0
    ? caller
    : { ...caller, capabilities: { ...caller.capabilities, roots: undefined } };

/** Every grant in the chain must name the server. */
export const reaches = (agent: Agent, server: string): boolean =>
  agent.grants.every(({ allow }) =>
    allow.some((rule) => [rule.server].flat().some((pattern) => compileGlob(pattern)(server))),
  );

/** The servers behind an endpoint that this agent may reach, in the order of the config. */
export const serversOf = (config: Config, scope: Scope): string[] =>
  upstreamServers(config)
    .map(({ name }) => name)
    .filter((name) => (scope.server ?? name) === name && reaches(scope.agent, name));
