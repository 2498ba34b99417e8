import { z } from 'zod';
import { isClientServer } from '../config/servers.js';
import { LOCAL_AGENT } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { actionHash } from '../core/hash.js';
import type { Judgement, Profile, UpstreamFacts } from '../core/judgement.js';
import { type Call, type Risk, STATUSES } from '../core/request.js';
import { Fault } from '../core/result.js';
import { createRulebook } from './rulebook.js';
import { ToolCatalog } from './tools.js';

const object = z.record(z.string(), z.unknown());

/** A call, and what a running gateway would learn of it from the upstream and the ledger. */
export const dryRunSchema = z.strictObject({
  server: z.string().default(''),
  tool: z.string().default(''),
  env: z.string().optional(),
  agent: z.string().default(LOCAL_AGENT),
  user: z.string().optional(),
  args: object.default({}),
  context: object.default({}),
  annotations: object.optional(),
  input_schema: object.optional(),
  history: z.partialRecord(z.enum(STATUSES), z.int().min(0)).default({}),
  pack: z.string().optional(),
});

export interface DryRun {
  call: Call;
  profile: Profile;
  judgement: Judgement;
  steps: { step: string; note: string }[];
}

/** The config as it would work once the server's handshake had chosen this pack. */
function withPack(config: Config, server: string, name: string | undefined): Config {
  if (name === undefined) return config;
  const names = ['none', ...config.packs.map((pack) => pack.name)];
  if (!names.includes(name))
    throw new Fault('usage', `There is no pack "${name}". Choose from ${names.join(', ')}.`);
  return {
    ...config,
    servers: config.servers.filter((each) => each.name !== server),
    packs: config.packs.map((pack) => ({ ...pack, servers: pack.name === name ? ['*'] : [] })),
  };
}

/** Judges a call with the gateway's own rulebook, without contacting any server. */
export async function dryRun(
  loaded: Config,
  input: z.output<typeof dryRunSchema>,
  risk?: Omit<Risk, 'reasons'>,
): Promise<DryRun> {
  const { server, tool, agent, user, args, annotations, history } = input;
  const config = withPack(loaded, server, input.pack);
  const env = input.env ?? config.agents?.find(({ name }) => name === agent)?.env ?? config.defaults.env;
  const call = { agent, user, env, server, tool, args };
  const byClient = isClientServer(loaded, server);
  const upstream: UpstreamFacts = {
    serverName: input.pack ?? (byClient ? server : undefined),
    given: byClient ? (input.context ?? {}) : undefined,
    definition: { name: tool, annotations, inputSchema: input.input_schema },
  };
  const steps: DryRun['steps'] = [];
  const trace = (step: string, note: string) => steps.push({ step, note });
  const rulebook = createRulebook(config, {
    trace,
    context: input.context,
    risk: risk && { ...risk, reasons: [], rules: [], faults: [] },
  });

  await rulebook.load(call, upstream);
  const profile = rulebook.profile(call, upstream);
  trace('pack', new ToolCatalog(config).packOf(server, upstream)?.name ?? 'none');
  trace('kind', profile.kind);
  for (const target of profile.targets) trace('target', target);
  const judgement = await rulebook.judge({
    call,
    request: { id: 'REQUEST_ID', hash: actionHash(call, null), created_at: new Date().toISOString() },
    upstream,
    history,
    grants: [],
    read: () =>
      Promise.resolve({ kind: 'not_sent', cause: 'no server is contacted, so give its value as context' }),
  });
  return { call, profile, judgement, steps };
}
