import { MOCK_UPSTREAM } from './mock-rig.mjs';

const FOREVER = '36500d';
const trash = 'trash/{{ request.id }}';

/** The config that the stored fixtures were made under. Nothing in it runs out while the project lives. */
export const FIXTURE_RULES = {
  agents: [{ name: 'local', token: 'token-of-the-fixture-agent' }],
  approvals: { hold: '0s', expires: FOREVER, remember: FOREVER },
  policies: [
    { id: 'orders', match: { tool: 'order' }, effect: 'deny' },
    { id: 'brief', match: { tool: 'append' }, effect: 'pending', approvals: { expires: '500ms' } },
    { id: 'refunds', match: { tool: 'refund' }, effect: 'pending' },
    { id: 'rest', match: {}, effect: 'allow' },
  ],
  tools: [
    { match: { tool: 'charge' }, window: 'forever' },
    {
      match: { tool: 'put' },
      confirm: {
        call: { tool: 'get', args: { key: '{{ args.key }}' } },
        happened: 'result.text == args.value',
      },
    },
    {
      match: { tool: 'delete' },
      instead: { tool: 'move', args: { from: '{{ args.key }}', to: trash } },
      undo: {
        call: { tool: 'move', args: { from: trash, to: '{{ args.key }}' } },
        within: '500ms',
        afterwards: { tool: 'delete', args: { key: trash } },
      },
    },
  ],
  budgets: [{ id: 'charges', match: { tool: 'charge' }, sum: 'args.amount', limit: 10, per: FOREVER }],
};

/** An approval is bound to the server's address, so all that differs between machines is in `env`, which is no part of it. */
export const fixtureServer = (mock) => ({
  name: 'pay',
  command: 'sh',
  args: ['-c', 'exec "$NODE" "$PROGRAM" --dir "$FOLDER"'],
  cwd: '/',
  env: { NODE: process.execPath, PROGRAM: MOCK_UPSTREAM, FOLDER: mock.dir },
});
