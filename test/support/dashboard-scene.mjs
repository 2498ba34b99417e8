import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes.mjs';

export const DEPLOYMENT = `name: web
image: web:1.8.2
replicas: 2
port: 8080
health: /up
timeout: 30s
`;

/** A gateway's config for the dashboard's tests and picture: the real filesystem server, and `pay`, a mock. */
export function sceneConfig(folder, pay) {
  const site = join(folder, 'site');
  mkdirSync(join(site, 'deploy'), { recursive: true });
  writeFileSync(join(site, 'deploy/web.yaml'), DEPLOYMENT);
  const filesystem = join(ROOT, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  return {
    defaults: { env: 'prod' },
    servers: [
      pay,
      { name: 'files', transport: 'stdio', command: process.execPath, args: [filesystem, site] },
    ],
    agents: [
      { name: 'ci-bot', token: 'token-of-the-ci-bot' },
      { name: 'support-bot', token: 'token-of-the-support-bot' },
    ],
    approvers: [
      { name: 'dev-1', token: 'token-of-approver-dev-1' },
      { name: 'dev-2', token: 'token-of-approver-dev-2', roles: ['finance'] },
    ],
    approvals: { max_prompts: { count: 1000, per: '10m' } },
    risk: {
      rules: [
        { when: { tool: 'write_file' }, set_mode: 'review', reason: 'Changes what is deployed' },
        { when: { tool: 'refund' }, set_mode: 'review', reason: 'Moves money' },
        { when: { tool: 'charge' }, set_mode: 'danger', reason: 'Bills a customer' },
      ],
    },
    policies: [
      { id: 'billing', match: { tool: 'charge' }, effect: 'pending', approvals: { roles: ['finance'] } },
      { id: 'orders', match: { tool: 'order' }, effect: 'pending', approvals: { channels: ['token'] } },
      {
        id: 'large',
        match: { tool: 'refund', if: 'args.amount > 50000' },
        effect: 'pending',
        approvals: { quorum: 2 },
      },
      { id: 'writes', match: { tool: ['refund', 'write_file', 'edit_file'] }, effect: 'pending' },
      { id: 'rest', match: { tool: '*' }, effect: 'allow' },
    ],
    tools: [
      { match: { tool: 'charge' }, summary: 'Charge {{ args.amount }} to {{ args.charge }}' },
      { match: { tool: 'append' }, summary: 'Note: {{ args.text }}' },
      {
        match: { tool: 'refund' },
        summary: 'Refund {{ args.amount }} on {{ args.charge }}',
        target: 'charge:{{ args.charge }}',
        redact: ['card_number'],
        context: {
          balance: {
            call: { tool: 'get_charge', args: { charge: '{{ args.charge }}' } },
            value: 'result.json.balance',
          },
        },
        undo: { call: { tool: 'cancel_refund', args: { id: '{{ result.json.id }}' } }, within: '1h' },
      },
    ],
    budgets: [
      {
        id: 'daily-refunds',
        match: { tool: 'refund' },
        sum: 'args.amount',
        limit: 200_000,
        per: '24h',
        each: 'agent',
      },
    ],
  };
}

/** Submits a call that needs approval, and returns its request once it waits. */
export async function hold(gateway, agent, server, tool, args) {
  const { body, text } = await gateway.agent(agent).submit(server, tool, args, { wait: 0 });
  if (!body.id) throw new Error(`The call was refused: ${text}`);
  return gateway.waitForStatus(body.id, 'pending');
}
