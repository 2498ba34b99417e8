import { randomUUID } from 'node:crypto';
import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, startGateway, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';

export const TRANSPORTS = ['http', 'stdio'];

const ENDED = ['succeeded', 'failed', 'ambiguous', 'denied', 'rejected', 'expired', 'stale', 'withdrawn'];
const TRAP = new URL('../support/trap.mjs', import.meta.url).href;

/**
 * A gateway before two mocks, as the servers `http` and `stdio`, and again as `http_hasty` and `stdio_hasty` with
 * a short timeout. A call with `ask: true` needs approval; all others are allowed.
 */
export async function startFaultRig({ tools = [], approvals = {}, timing = {} } = {}) {
  const mocks = { http: await startMock({ transport: 'http' }), stdio: await startMock() };
  const trapFile = join(mocks.http.dir, 'trap.json');
  const config = {
    servers: TRANSPORTS.flatMap((name) => [
      mocks[name].server(name),
      mocks[name].server(`${name}_hasty`, { timeout: '500ms' }),
    ]),
    agents: ['ci-bot', 'other-bot'].map((name) => ({ name, token: `token-of-${name}-0123456789` })),
    approvers: [{ name: 'dev-1', token: 'token-of-dev-1-0123456789' }],
    approvals: { hold: '200ms', max_prompts: { count: 1000, per: '1m' }, ...approvals },
    timing: { sweep: '1s', send_by: '3s', heartbeat: '3s', probe: '100ms', ...timing },
    policies: [
      { id: 'ask', match: { if: 'args.ask == True' }, effect: 'pending' },
      { id: 'rest', match: {}, effect: 'allow' },
    ],
    tools,
  };
  const stopMocks = () => Promise.all(TRANSPORTS.map((name) => mocks[name].stop()));
  const options = { nodeFlags: ['--import', TRAP], env: { TRAP_FILE: trapFile } };
  const gateway = await startGateway(config, options).catch(async (error) => {
    await stopMocks();
    throw error;
  });

  const view = async (id, node = gateway) => (await node.approver().get(`/v1/actions/${id}`)).body;

  /** One action that no other test shares, and the count of what it did upstream. */
  function action(server, tool, given = {}) {
    const mock = mocks[server.replace('_hasty', '')];
    const ref = randomUUID();
    const args = { ...given, ref };
    async function submit({ agent, node = gateway, change, ...more } = {}) {
      const reply = await node
        .agent(agent)
        .submit(server, tool, { ...args, ...change }, { wait: 60, ...more });
      if (!reply.body.id) throw new Error(`Not admitted: ${reply.text}`);
      return reply.body;
    }
    return {
      mock,
      ref,
      args,
      submit,
      /** Submits, and waits until a person is asked. */
      async hold(options = {}) {
        const { id } = await submit({ ...options, wait: 0 });
        return gateway.waitForStatus(id, 'pending');
      },
      /** As a model would see it. */
      async callTool(client) {
        const result = await client.callTool({ name: tool, arguments: args });
        return { ...result, ...result._meta['countersign/request'], text: result.content[0].text };
      },
      effects: () => mock.effects(undefined, { ref }).length,
      arrivals: () => mock.calls(undefined, { ref }).length,
    };
  }

  return {
    gateway,
    mocks,
    action,
    view,
    ended: (id, node = gateway) => node.waitForStatus(id, ENDED),
    async approve(id) {
      await gateway.approver().approve(id);
      return gateway.waitForStatus(id, ENDED);
    },
    /** Waits out `send_by` when the verdict is "no". */
    resolve: (id, executed, node = gateway) =>
      eventually(async () => {
        const reply = await node.approver().post(`/v1/actions/${id}/resolve`, { executed, note: 'Checked' });
        return reply.body.code !== 'too_early' && reply;
      }),
    async receipts(id) {
      const { body } = await gateway.approver().get(`/v1/actions/${id}/receipts`);
      return body.items.map(({ payload }) => JSON.parse(Buffer.from(payload, 'base64').toString()).predicate);
    },
    newestId: async () => (await gateway.sql('select id from requests order by seq desc limit 1'))[0].id,
    /** Signals the gateway `before` or `after` the commit that gives the next request this status. */
    async setTrap(when, status, signal = 'SIGKILL') {
      const [{ seq }] = await gateway.sql('select coalesce(max(seq), 0) as seq from requests');
      writeFileSync(`${trapFile}.draft`, JSON.stringify({ afterSeq: seq, status, when, signal }));
      renameSync(`${trapFile}.draft`, trapFile);
    },
    sprung: () => until(() => !existsSync(trapFile)),
    async stop() {
      await gateway.stop();
      await stopMocks();
    },
  };
}
