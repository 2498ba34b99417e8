// The gateways' config in a chaos run.
import { AGENTS, PROBED_TOOLS, TIMEOUT_MS } from './plan.mjs';

/** The stories' server. It meets no fault of its own, so that its keys hold what the stories expect. */
const STORE_TOOLS = [
  { match: { server: 'store' }, target: '{{ args.key }}' },
  { match: { server: 'store', tool: 'put', if: 'args.once' }, kind: 'once' },
  {
    match: { server: 'store', tool: 'put', if: 'args.edit' },
    kind: 'once',
    window: 'until_changed',
    context: {
      before: { call: { tool: 'get', args: { key: '{{ args.key }}' } }, optional: true, pin: true },
    },
  },
];

const timeout = `${TIMEOUT_MS}ms`;

/** As much as the old release understands. */
export const oldConfig = ({ http, stdio }, httpProxy) => ({
  servers: [
    http.server('http', { timeout, base_url: httpProxy.urlOf(http.url) }),
    // Each node has a folder of its own, and a server in another folder would be another server.
    stdio.server('stdio', { timeout, cwd: stdio.dir }),
  ],
  agents: [...AGENTS, 'story-bot', 'standing-bot', 'rotating-bot'].map((name) => ({
    name,
    token: `token-of-${name}-0123456789`,
  })),
  approvers: [{ name: 'dev-1', token: 'token-of-dev-1-0123456789' }],
  approvals: { max_prompts: { count: 1_000_000, per: '1s' } },
  timing: { send_by: '2s', heartbeat: '3s', probe: '500ms', late_reply: '10s' },
  policies: [
    { id: 'allow', match: { if: "args.rule == 'allow'" }, effect: 'allow', approvals: { expires: '10m' } },
    { id: 'ask', match: { if: "args.rule == 'ask'" }, effect: 'pending', approvals: { expires: '15s' } },
    { id: 'wait', match: { if: "args.rule == 'wait'" }, effect: 'pending', approvals: { expires: '10m' } },
  ],
  tools: [
    {
      match: { tool: PROBED_TOOLS },
      confirm: {
        call: { tool: 'list_effects', args: { where: { ref: '{{ args.ref }}' } } },
        happened: 'len(result.json) > 0',
        settle: '5s',
      },
    },
    { match: { tool: 'refund' }, effect_key: 'refund:{{ args.charge }}' },
    { match: { tool: 'keyed_charge' }, idempotency_arg: 'idempotency_key' },
  ],
});

export const presentConfig = (old, { store, account, receiver }) => ({
  ...old,
  servers: [
    ...old.servers,
    store.server('store', { timeout }),
    store.server('shelf', { timeout, reads: 'direct' }),
    account.upstream.server('notes', { per: 'gateway' }, { timeout }),
    { name: 'app', transport: 'client', timeout },
  ],
  tools: [...old.tools, ...STORE_TOOLS],
  webhooks: [receiver.webhook],
});
