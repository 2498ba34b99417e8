import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually, startGateway, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { clickOn, postSigned, startSlack, submitForm, wordsOf } from '../support/slack.js';

const secret = (name) => `planted-${name}-4f9c2e71d08b5a36`;
const CARD = secret('card-number');

let slack, http, stdio, gateway, grantToken;
const requests = [];

/** Sends each secret down every path: allowed, approved, rejected, denied, failed, invalid and unknown. */
async function exercise() {
  const refund = async (agent, server, charge, more = {}) => {
    const args = { charge, amount: 10, card: CARD, ...more };
    const { body } = await agent.submit(server, 'refund', args, { wait: 0 });
    requests.push(body);
    return body.id;
  };
  const agent = gateway.agent();
  const grant = await agent.post('/v1/grants', {
    name: 'sub',
    allow: [{ server: 'local', tool: '*' }],
    expires: '10m',
  });
  grantToken = grant.body.token;
  await gateway.waitForStatus(await refund(gateway.as(grantToken), 'local', 'allowed'), 'succeeded');
  await gateway.waitForStatus(await refund(agent, 'local', 'missing'), 'failed');
  await gateway.waitForStatus(await refund(agent, 'local', 'denied'), 'denied');
  await gateway.waitForStatus(await refund(agent, 'local', 'invalid', { amount: 'ten' }), 'denied');
  await gateway.waitForStatus(await refund(agent, 'local', 'throws'), 'denied');
  await gateway.waitForStatus(await refund(agent, 'local', 'lost', { fault: 'exit' }), 'ambiguous');
  for (const [vote, ending] of [
    ['approve', 'It ran.'],
    ['reject', 'Nothing ran.'],
  ]) {
    const id = await refund(agent, 'pay', vote);
    await postSigned(gateway.url, clickOn(await until(() => slack.cardOf(id)), vote, 'U1'));
    if (vote === 'reject')
      await postSigned(gateway.url, submitForm(await until(() => slack.forms[0]), `Not ${CARD}`, 'U1'));
    await eventually(() => wordsOf(slack.cardOf(id)).includes(ending));
  }
  await (
    await gateway.mcp('local')
  ).callTool({ name: 'refund', arguments: { charge: 'mcp', amount: 1, card: CARD } });
  await gateway.as(secret('wrong-token')).get('/v1/actions', { cookie: secret('cookie') });
  await agent.post('/v1/actions', `{"server":"pay","args":{"card":"${CARD}"`);
  await http.kill();
  await agent.submit('pay', 'get_charge', { charge: 'down' }, { wait: 30 });
}

beforeAll(async () => {
  [slack, http, stdio] = await Promise.all([startSlack(), startMock({ transport: 'http' }), startMock()]);
  gateway = await startGateway(
    {
      servers: [
        http.server('pay', { headers: { Authorization: 'Bearer ${PAY_TOKEN}' } }),
        stdio.server('local', { env: { MOCK_KEY: secret('server-env') } }),
      ],
      agents: [
        {
          name: 'ci-bot',
          token: secret('agent'),
          servers: { pay: { headers: { 'X-Key': secret('own-header') } } },
        },
      ],
      approvers: [{ name: 'dev-1', token: secret('approver'), slack: 'U1' }],
      // The call over MCP follows an unknown outcome on its target, so it waits for a person.
      approvals: { hold: '0s' },
      slack: slack.config,
      tools: [
        {
          match: { tool: 'refund' },
          redact: ['card'],
          summary: 'Refund {{ args.amount }} to {{ args.card }}',
          target: 'card:{{ args.card }}',
          effect_key: '{{ args.charge }}:{{ args.card }}',
          refuse: [{ if: "args.charge == 'throws' and args.card > 5", reason: 'Too large' }],
        },
      ],
      policies: [
        { id: 'ask', match: { server: 'pay', tool: 'refund' }, effect: 'pending' },
        { id: 'rest', match: { tool: '*' }, effect: 'allow', deny: "args.charge == 'denied'" },
      ],
    },
    { env: { PAY_TOKEN: secret('upstream-header'), LOG_LEVEL: 'trace' } },
  );
  await exercise();
}, 180_000);
afterAll(() => Promise.all([gateway?.stop(), slack.stop(), http.stop(), stdio.stop()]));

/** Every string and byte array in a value, as text. */
function textIn(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null
    ? Object.values(value).map(textIn).join('\n')
    : String(value);
}

async function histories() {
  const { workflow } = await gateway.temporal();
  const runs = requests.map(({ hash }) => workflow.getHandle(hash).fetchHistory());
  return textIn(await Promise.all(runs));
}

async function receipts() {
  const { items } = (await gateway.approver().get('/v1/log/entries?from=0&limit=100')).body;
  return items.map(({ payload }) => Buffer.from(payload, 'base64')).join('\n');
}

async function approversView() {
  const paths = requests.flatMap(({ id }) =>
    ['', '/events', '/action'].map((part) => `/v1/actions/${id}${part}`),
  );
  const answers = await Promise.all(
    ['/v1/actions', '/v1/grants', '/readyz', ...paths].map((path) => gateway.approver().get(path)),
  );
  return answers.map(({ text }) => text).join('\n');
}

test('the secrets were really in use', () => {
  expect(http.effects('refund', { card: CARD })).toHaveLength(1);
  expect(stdio.effects('refund', { card: CARD }).length).toBeGreaterThan(1);
});

// Each place must also hold a harmless marker, or an empty place would pass.
test.each([
  ['logs', () => gateway.logs(), () => 'connected to Slack'],
  ['Temporal histories', histories, () => requests[0].id],
  ['receipts', receipts, () => requests[0].id],
  ['Slack', () => textIn(slack.calls), () => requests.at(-1).id],
  ['metrics', async () => (await gateway.as().get('/metrics')).text, () => 'succeeded'],
  ["an approver's view", approversView, () => requests[0].id],
])('no secret is in %s', async (_place, collect, marker) => {
  const text = await collect();
  const { bot_token, app_token, signing_secret } = slack.config;
  const privateKey = readFileSync(join(gateway.state, 'keys', 'receipts.pem'), 'utf8').split('\n')[1];
  const secrets = ['planted-', bot_token, app_token, signing_secret, grantToken, privateKey];
  expect(text).toContain(marker());
  expect(text.split('\n').filter((line) => secrets.some((each) => line.includes(each)))).toEqual([]);
});
