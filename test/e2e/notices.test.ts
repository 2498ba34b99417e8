// One gateway for each way in which people hear of a call, and for standing approvals from each way in.
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Webhook } from 'standardwebhooks';
import { receiverOf } from '../../src/core/webhooks.js';
import { eventually, startGateway, tempFolder, until } from '../support/gateway.js';
import { hookCaller } from '../support/hook-rig.mjs';
import { startMock } from '../support/mock-upstream.js';
import { startProxy } from '../support/proxy.js';
import { makeWorkspace } from '../support/shell/workspace-fixture.mjs';
import { clickOn, startSlack, wordsOf } from '../support/slack.js';

const SECRET = `whsec_${Buffer.from('a secret for this test alone').toString('base64')}`;
const folder = tempFolder();
const desktop = join(folder, 'desktop.jsonl');
/** Every attempt that reached the receiver. One with a bad signature has no `event`. */
const attempts = [];
let receiverStatus = 200;
let hung = 0;
let slack, mock, gateway, receiver, proxy;

beforeAll(async () => {
  [slack, mock, proxy] = await Promise.all([
    startSlack({ otherChannels: ['C0PAYOUTS'] }),
    startMock(),
    startProxy(),
  ]);
  receiver = createServer(async (request, response) => {
    if (request.url === '/hangs') return void hung++;
    const body = await text(request);
    const attempt = { path: request.url, id: request.headers['webhook-id'], status: receiverStatus, body };
    attempts.push(attempt);
    response.writeHead(receiverStatus).end();
    attempt.event = new Webhook(SECRET).verify(body, request.headers);
  }).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  const { port } = receiver.address();
  writeFileSync(
    join(folder, 'notify-send'),
    `#!/bin/sh\nprintf '%s\\t' "$@" >> '${desktop}'; echo >> '${desktop}'\n`,
    { mode: 0o755 },
  );
  gateway = await startGateway(
    {
      servers: [mock.server('pay'), { name: 'workspace', transport: 'client' }],
      slack: slack.config,
      notify: { desktop: true },
      timing: { sweep: '300ms', heartbeat: '2s' },
      approvals: { max_prompts: { count: 1000, per: '1m' } },
      approvers: [{ name: 'dev-1', token: 'token-of-the-approver-dev-1', slack: 'U1' }],
      policies: [
        {
          id: 'charges',
          match: { tool: 'charge' },
          effect: 'pending',
          approvals: { slack_channel: 'C0PAYOUTS' },
        },
        { id: 'rest', match: {}, effect: 'pending' },
      ],
      tools: [{ match: { tool: 'append' }, summary: 'Note {{ args.text }}' }],
      webhooks: [
        // It never answers, so every case shows that it holds up no call and no other receiver.
        { url: `http://127.0.0.1:${port}/hangs`, secret: SECRET },
        { url: `http://127.0.0.1:${port}/all`, secret: SECRET },
        // Only the proxy knows this name.
        {
          url: `http://receiver.test:${port}/large`,
          secret: SECRET,
          events: ['request.pending'],
          match: { tool: 'refund', if: 'args.amount > 900' },
        },
      ],
    },
    { env: { PATH: folder + delimiter + process.env.PATH, http_proxy: `http://${proxy.address}` } },
  );
  await until(() => slack.sockets().length);
});
afterAll(async () => {
  await gateway?.stop();
  await Promise.all([slack.stop(), mock.stop(), proxy.stop()]);
  receiver.close().closeAllConnections();
  rmSync(folder, { recursive: true, force: true });
});

async function ask(tool, args, status = 'pending') {
  const { body } = await gateway.agent().submit('pay', tool, args, { wait: 0 });
  return gateway.waitForStatus(body.id, status);
}
const taken = (path = '/all') =>
  attempts.filter((each) => each.path === path && each.status === 200).map(({ event }) => event);
const typesOf = ({ id }) =>
  taken()
    .filter(({ data }) => data.id === id)
    .map(({ type }) => type);

async function revokeAll() {
  for (const { id } of (await gateway.approver().get('/v1/standing')).body.items)
    await gateway.approver().delete(`/v1/standing/${id}`);
}

(process.platform === 'linux' ? test : test.skip)("the desktop shows an agent's words as text", async () => {
  await ask('append', { text: '<b>$(id)</b> \\n' });
  const shown = await until(() => existsSync(desktop) && /.*\n/.exec(readFileSync(desktop, 'utf8')));
  expect(shown[0].split('\t').slice(1, 4)).toEqual([
    '--',
    'Approval needed',
    'local: Note &lt;b&gt;$(id)&lt;/b&gt; \\\\n',
  ]);
});

test("a policy's cards go to its own Slack channel", async () => {
  const [charge, refund] = [
    await ask('charge', { amount: 1 }),
    await ask('refund', { charge: 'x', amount: 999 }),
  ];
  expect((await until(() => slack.cardOf(charge.id))).channel).toBe('C0PAYOUTS');
  expect((await until(() => slack.cardOf(refund.id))).channel).toBe(slack.config.channel);
});

describe('a standing approval', () => {
  test('from the CLI is given, listed and revoked', async () => {
    const first = await ask('refund', { charge: 'cli', amount: 1 });
    const given = await gateway.cli([
      'approve',
      first.id,
      '--for',
      '1h',
      '--if',
      "args.charge == 'cli'",
      '--uses',
      '3',
    ]);
    const [, id] = /Standing approval (\S+) covers pay\/refund by local if/.exec(given.stdout + given.stderr);
    await gateway.waitForStatus(first.id, 'succeeded');
    expect((await ask('refund', { charge: 'cli', amount: 2 }, 'succeeded')).approvals).toMatchObject([
      { standing: id },
    ]);
    expect((await gateway.cli(['standing'])).stdout).toMatch(new RegExp(`${id} +dev-1 .* 2 of 3`));
    expect((await gateway.cli(['standing', 'revoke', id])).stdout).toContain('is revoked');
    await ask('refund', { charge: 'cli', amount: 3 });
    expect(mock.calls('refund', { charge: 'cli' })).toHaveLength(2);
  });

  test('from the CLI says when it has no condition, and takes the proposed one with --similar', async () => {
    const first = await ask('put', { key: 'k', value: 'v' });
    expect((await gateway.cli(['approve', first.id, '--for', '1h', '--similar'])).stderr).toContain('--if');
    expect((await gateway.cli(['approve', first.id, '--for', '1h'])).stdout).toContain(
      'whatever their arguments',
    );
    const small = await ask('refund', { charge: 'similar', amount: 0.5 });
    const { stdout } = await gateway.cli(['approve', small.id, '--for', '1h', '--similar']);
    expect(stdout).toContain('With amount up to 0.5, and any charge');
    await ask('refund', { charge: 'similar', amount: 0.25 }, 'succeeded');
    const large = await ask('refund', { charge: 'similar', amount: 0.75 });
    const missed = await gateway.cli(['approve', large.id, '--for', '1h', '--if', 'args.amount < 0']);
    expect(missed.stdout).toContain('does not cover this request');
    expect((await gateway.cli(['list', '--search', 'similar'])).stdout).toContain(
      'charge: similar, amount: 0.75',
    );
    await revokeAll();
  });

  test('from Slack covers what its button said', async () => {
    const { id } = await ask('charge', { amount: 30 });
    const click = clickOn(await until(() => slack.cardOf(id)), 'standing', 'U1');
    expect(click.actions[0].confirm.text.text).toContain('charge by local, for 1h. With amount up to 30');
    await slack.interact(click);
    expect((await until(() => slack.ephemerals[0])).text).toContain('standing revoke');
    await eventually(() => expect(wordsOf(slack.cardOf(id))).toContain('dev-1 (a standing approval)'));
    expect((await ask('charge', { amount: 29 }, 'succeeded')).approvals).toMatchObject([
      { channel: 'slack' },
    ]);
    await ask('charge', { amount: 31 });
    await revokeAll();
  });

  // The command is only shown to the hook, and never run.
  test("covers this command in this session of a coding agent's shell", async () => {
    const workspace = makeWorkspace(folder);
    const agent = hookCaller(workspace, ['--state', gateway.state]);
    const pending = () =>
      until(
        async () =>
          (await gateway.approver().get('/v1/actions?status=pending&server=workspace')).body.items[0],
      );
    const held = agent.shell('npm publish');
    const { id, standing_offer } = await pending();
    const [{ label, ...terms }] = standing_offer.choices;
    expect(label).toBe(`With this command, cwd ${workspace.repo}, in this session`);
    const order = { agent: 'local', server: 'workspace', tool: 'shell', expires: '1h', ...terms };
    expect(await gateway.approver().post('/v1/standing', order)).toMatchObject({
      status: 201,
      body: { voted_on: [id] },
    });
    await (await held).after();
    const again = await agent.shell('npm publish');
    expect(again.code).toBe(0);
    await again.after();

    const stranger = hookCaller(workspace, ['--state', gateway.state]).shell('npm publish');
    await gateway.approver().reject((await pending()).id);
    expect((await stranger).stderr).toContain('rejected');
    expect((await gateway.approver().get('/v1/standing')).body.items).toMatchObject([{ used: 2 }]);
  });
});

test('of several votes, each counts or fails by itself', async () => {
  const [a, b] = [
    await ask('refund', { charge: 'many', amount: 1 }),
    await ask('refund', { charge: 'many', amount: 2 }),
  ];
  const items = [
    { id: b.id, hash: a.hash },
    { id: 'nothing', hash: a.hash },
    { id: a.id, hash: a.hash },
  ];
  expect((await gateway.approver().post('/v1/votes', { vote: 'approve', items })).body.items).toMatchObject([
    { ok: false, code: 'hash_mismatch' },
    { ok: false, code: 'not_found' },
    { id: a.id, ok: true },
  ]);
  await gateway.waitForStatus(a.id, 'succeeded');
  expect(mock.calls('refund', { charge: 'many' })).toHaveLength(1);
});

describe('webhooks', () => {
  test('are signed, tell the story of a request, and quote none of it', async () => {
    const request = await ask('append', { text: 'words of the agent' });
    await gateway.approver().approve(request.id);
    const failing = await ask('refund', { charge: 'missing', amount: 1 });
    await gateway.approver().approve(failing.id);
    await eventually(() => expect(typesOf(request)).toEqual(['request.pending', 'request.ended']));
    await eventually(() =>
      expect(typesOf(failing)).toEqual(['request.pending', 'request.ended', 'request.unknown']),
    );
    expect(taken().findLast(({ data }) => data.id === request.id).data).toMatchObject({
      status: 'succeeded',
      url: request.url,
    });
    expect(attempts.map(({ body }) => body).join()).not.toMatch(
      /words of the agent|No such charge|npm publish/,
    );

    await gateway.approver().post('/v1/pause');
    await gateway.approver().post('/v1/resume');
    await eventually(() =>
      expect(taken().slice(-2)).toMatchObject([
        { type: 'gateway.paused', data: { by: 'dev-1' } },
        { type: 'gateway.resumed' },
      ]),
    );
  });

  test('keep to `events` and `match`, and go through the proxy', async () => {
    await eventually(() =>
      expect(taken('/large')).toMatchObject([{ type: 'request.pending', data: { tool: 'refund' } }]),
    );
    expect(proxy.seen.map(({ url }) => url)).toEqual([expect.stringContaining('receiver.test')]);
  });

  test('tell of a changed tool', async () => {
    mock.control({ tools: { move: { description: 'Moves more than it did' } } });
    await gateway.approver().get('/v1/tools?server=pay');
    const { data } = await until(() => taken().find(({ type }) => type === 'tools.changed'));
    expect(data).toMatchObject({ server: 'pay', changes: [{ tool: 'move' }] });
  });

  test('outlast a failing receiver and a kill, and delay no call', async () => {
    receiverStatus = 503;
    const request = await ask('refund', { charge: 'outage', amount: 1 });
    await gateway.approver().approve(request.id);
    await gateway.waitForStatus(request.id, 'succeeded');
    const refused = await until(() => attempts.find(({ status }) => status === 503));
    await gateway.kill();
    receiverStatus = 200;
    await gateway.start();
    await eventually(() => expect(typesOf(request).sort()).toEqual(['request.ended', 'request.pending']));
    expect(attempts.findLast(({ id }) => id === refused.id)).toMatchObject({
      status: 200,
      body: refused.body,
    });
    const waiting = () => gateway.sql('select distinct receiver from outbox');
    await eventually(async () =>
      expect(await waiting()).toEqual([{ receiver: receiverOf(gateway.config.webhooks[0]) }]),
    );
    expect(hung).toBeGreaterThan(0);
    expect(gateway.logs()).not.toContain(SECRET.slice(6));
  });
});
