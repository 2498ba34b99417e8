import { hashJson } from './hash.js';
import type { UpstreamFacts } from './judgement.js';
import type { ToolDefinition } from './upstream.js';

export const DEFINITION_MODES = ['watch', 'pinned', 'trust'] as const;
export type DefinitionMode = (typeof DEFINITION_MODES)[number];

/** What a server says of itself: the name that chooses its pack, and its tools. */
export interface Listing {
  name: string;
  tools: ToolDefinition[];
}

/** One difference between what was accepted and what is offered. With no `tool`, it is the server's name. */
export interface Difference {
  tool: string | null;
  before: ToolDefinition | null;
  after: ToolDefinition | null;
}

/** A listing as far as it is believed. */
export interface Believed extends Listing {
  /** New or changed under `pinned`, and so not among `tools`. */
  withheld: Map<string, ToolDefinition>;
  /** Under `watch`, what each new or changed tool was. A new one was only its name. */
  earlier: Map<string, ToolDefinition>;
}

const byName = (tools: ToolDefinition[]) => new Map(tools.map((tool) => [tool.name, tool]));

export function differences(accepted: Listing, offered: Listing): Difference[] {
  const [was, is] = [byName(accepted.tools), byName(offered.tools)];
  const tools = [...new Set([...is.keys(), ...was.keys()])]
    .sort()
    .map((tool) => ({ tool, before: was.get(tool) ?? null, after: is.get(tool) ?? null }));
  const name = { tool: null, before: { name: accepted.name }, after: { name: offered.name } };
  return [name, ...tools].filter(({ before, after }) => hashJson(before) !== hashJson(after));
}

export function withAccepted(accepted: Listing, chosen: Difference[]): Listing {
  const tools = byName(accepted.tools);
  let { name } = accepted;
  for (const { tool, after } of chosen) {
    if (tool === null) name = after?.name ?? name;
    else if (after) tools.set(tool, after);
    else tools.delete(tool);
  }
  return { name, tools: [...tools.values()] };
}

/** The hints by which a tool newly claims to be safer to run. */
export function loosenedHints({ before, after }: Pick<Difference, 'before' | 'after'>): string[] {
  const claims = (tool: ToolDefinition | null, hint: string) => tool?.annotations?.[hint] === true;
  if (claims(before, 'readOnlyHint') && claims(after, 'readOnlyHint')) return [];
  return ['readOnlyHint', 'idempotentHint'].filter((hint) => claims(after, hint) && !claims(before, hint));
}

function withoutHints(tool: ToolDefinition, hints: string[]): ToolDefinition {
  if (hints.length === 0) return tool;
  const denied = Object.fromEntries(hints.map((hint) => [hint, false]));
  return { ...tool, annotations: { ...tool.annotations, ...denied } };
}

export function believe(mode: DefinitionMode, accepted: Listing, offered: Listing): Believed {
  const believed: Believed = { ...offered, withheld: new Map(), earlier: new Map() };
  if (mode === 'trust') return believed;
  const changes = new Map(differences(accepted, offered).map((change) => [change.tool, change]));
  const tools: ToolDefinition[] = [];
  for (const tool of offered.tools) {
    const change = changes.get(tool.name);
    if (!change) tools.push(tool);
    else if (mode === 'pinned') believed.withheld.set(tool.name, tool);
    else {
      tools.push(withoutHints(tool, loosenedHints(change)));
      believed.earlier.set(tool.name, change.before ?? { name: tool.name });
    }
  }
  return { ...believed, name: accepted.name, tools };
}

export const factsOfTool = ({ name, tools, earlier, withheld }: Believed, tool: string): UpstreamFacts => ({
  serverName: name,
  definition: tools.find((each) => each.name === tool),
  earlier: earlier.get(tool),
  withheld: withheld.has(tool),
});
