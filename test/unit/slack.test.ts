import { once } from 'node:events';
import { afterAll, beforeEach, describe, expect, test } from '@jest/globals';
import express from 'express';
import fc from 'fast-check';
import { pino } from 'pino';
import { parseJson } from '../../src/core/json.js';
import { STATUSES } from '../../src/core/request.js';
import { slackRouter } from '../../src/gateway/slack/router.js';
import { startSlackSocket } from '../../src/gateway/slack/socket.js';
import { createSlackNotifier } from '../../src/notify/slack.js';
import { eventually, freePort } from '../support/processes.mjs';
import { buttonsOf, clickOn, postSigned, startSlack, textsOf, wordsOf } from '../support/slack.js';

const slack = await startSlack();
const logger = pino({ level: 'silent' });
const notifier = (changes = {}) => createSlackNotifier({ slack: { ...slack.config, ...changes }, logger });
afterAll(() => slack.stop());
beforeEach(() => slack.trouble.clear());

const REQUEST = {
  ...{
    id: 'req-1',
    hash: 'a'.repeat(64),
    agent: 'ci-bot',
    grants: [],
    env: 'prod',
    server: 'pay',
    tool: 'refund',
  },
  ...{ args: { amount: 900 }, status: 'pending', executed: 'no', reason: null, context: {}, approvals: [] },
  ...{ summary: 'Refund 900', origin: { type: 'call' }, reversible: false, outbound: null, earlier: [] },
  risk: { mode: 'review', score: 50, reasons: ['large amount'] },
  needs: {
    roles: ['finance'],
    quorum: 2,
    not_owner: false,
    channels: ['api', 'slack'],
    escalated: false,
    given: 0,
    uncounted: [],
  },
  expires_at: '2030-01-01T00:00:00.000Z',
  url: 'https://gate.example.com/#/requests/req-1',
};

async function cardFor(changes = {}) {
  expect(await notifier().show({ ...REQUEST, ...changes }, null)).toMatchObject({ ok: true });
  return slack.messages.at(-1);
}

describe('the card', () => {
  test('has buttons only while a click can count', async () => {
    for (const status of STATUSES)
      expect(buttonsOf(await cardFor({ status }))).toHaveLength(status === 'pending' ? 2 : 0);
    expect(buttonsOf(await cardFor({ needs: { ...REQUEST.needs, channels: ['api'] } }))).toEqual([]);
  });

  test('shows the exact arguments, with nothing hidden and no way out of the code block', async () => {
    const args = parseJson('{"id":9007199254740993,"to":"a\\u202eb","note":"``` *approved* <b>"}');
    const words = wordsOf(await cardFor({ args }));
    expect(words).toContain('"id": 9007199254740993');
    expect(words).toContain('a⟨U+202E⟩b');
    expect(words).toContain('\\u0060\\u0060\\u0060 *approved* &lt;b&gt;');
    expect(words).not.toContain('shortened');
  });

  test('says when it is shortened, links to the whole, and asks before approving', async () => {
    const card = await cardFor({ args: { content: 'x'.repeat(50_000) } });
    expect(wordsOf(card)).toContain('[shortened from 50019 characters]');
    expect(wordsOf(card)).toContain(`<${REQUEST.url}|See the whole request>`);
    expect(buttonsOf(card).map((button) => 'confirm' in button)).toEqual([true, false]);
  });

  test('fits the limits and mentions nobody, whatever an agent writes anywhere', async () => {
    const piece = fc.constantFrom(
      '<!channel>',
      '<@U1>',
      '@here',
      '<http://x.example|bank>',
      '```',
      '&',
      '\n',
      '\u200b',
      '😀',
      'a',
    );
    const hostile = fc
      .tuple(fc.array(piece), fc.nat(400))
      .map(([pieces, times]) => pieces.join('').repeat(times));
    await fc.assert(
      fc.asyncProperty(hostile, fc.constantFrom('pending', 'rejected'), async (text, status) => {
        const card = await cardFor({
          ...{ status, summary: text, tool: text, reason: text, args: { [text]: text }, context: { text } },
          grants: [{ id: 'g', name: text }],
          outbound: { server: 'pay', tool: 'move', args: { text } },
          risk: { mode: 'review', score: 1, reasons: [text] },
          approvals: [{ by: 'dev-1', channel: 'api', vote: 'approve', comment: text }],
        });
        const outsideOurOwn = `${card.text}${wordsOf(card)}`.replace(
          /<(!date\^|https:\/\/gate\.example\.com\/)[^<>]*>/g,
          '',
        );
        expect(outsideOurOwn).not.toMatch(/[<>\u200b\ufffd]|&(?!amp;|lt;|gt;)/);
        expect(wordsOf({ blocks: card.blocks.slice(3, 6) }).match(/```/g)).toHaveLength(6);
        expect(textsOf(card).filter((each) => each.type === 'mrkdwn' && !each.verbatim)).toEqual([]);
      }),
      { seed: 5, numRuns: 40 },
    );
  });
});

describe('the notifier', () => {
  test('waits out a 429 for every request, without calling Slack', async () => {
    const { show } = notifier();
    slack.trouble.set('*', { retryAfter: 600 });
    expect(await show(REQUEST, null)).toMatchObject({ ok: false, retryAfterMs: 600_000 });
    const calls = slack.calls.length;
    expect((await show({ ...REQUEST, id: 'req-2' }, null)).retryAfterMs).toBeGreaterThan(500_000);
    expect(slack.calls).toHaveLength(calls);
  });

  test('names the cause of a failure', async () => {
    const problemWith = async (changes?) => (await notifier(changes).show(REQUEST, null)).problem;
    expect(await problemWith({ channel: 'C0OTHER' })).toMatch(/channel_not_found.*invite the app/);
    expect(await problemWith({ bot_token: 'xoxb-wrong' })).toMatch(/invalid_auth.*Check the tokens/);
    expect(await problemWith({ api_url: `http://127.0.0.1:${await freePort()}/` })).toMatch(
      /could not be reached/,
    );
    slack.trouble.set('*', 503);
    expect(await problemWith()).toBe('Slack answered HTTP 503.');
    slack.trouble.set('*', 200);
    expect(await problemWith()).toBe("Slack's answer could not be understood.");
  });

  test('posts a deleted card again only while the request waits', async () => {
    const deleted = { channel: slack.config.channel, ts: '1.0' };
    expect(await notifier().show({ ...REQUEST, status: 'expired' }, deleted)).toEqual({
      ok: true,
      card: deleted,
    });
    expect((await notifier().show(REQUEST, deleted)).card.ts).toBe(slack.messages.at(-1).ts);
  });
});

describe('clicks', () => {
  function partsWith(vote, config = slack.config) {
    const gate = { findApprover: () => ({ type: 'approver', name: 'dev-1', roles: [] }), vote };
    return { gate, config: () => ({ slack: config }), logger };
  }

  async function overHttp(parts, use) {
    const server = express().use(slackRouter(parts)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    try {
      await use(`http://127.0.0.1:${server.address().port}`);
    } finally {
      server.close().closeAllConnections();
    }
  }

  test('are acknowledged on both transports while the ledger hangs', async () => {
    const ballots = [];
    const parts = partsWith((_who, id, input) => new Promise(() => ballots.push({ id, ...input })));
    const click = clickOn(await cardFor(), 'approve', 'U1');
    await overHttp(parts, async (url) => expect((await postSigned(url, click)).status).toBe(200));
    const socket = startSlackSocket(parts);
    await eventually(() => expect(slack.sockets()).toHaveLength(1));
    await slack.interact(click);
    await socket.close();
    const input = { id: 'req-1', hash: REQUEST.hash, vote: 'approve', channel: 'slack' };
    await eventually(() => expect(ballots).toEqual([input, input]));
  });

  test('that meet a fault are answered privately, without its words, and through a 429', async () => {
    const click = clickOn(await cardFor(), 'approve', 'U1');
    slack.trouble.set('chat.postEphemeral', { retryAfter: 1 });
    await overHttp(
      partsWith(() => Promise.reject(new Error('db.internal is down'))),
      (url) => postSigned(url, click),
    );
    await eventually(() => expect(slack.calls.at(-1).method).toBe('chat.postEphemeral'));
    slack.trouble.clear();
    await eventually(() => expect(slack.ephemerals).toHaveLength(1));
    expect(slack.ephemerals[0]).toMatchObject({
      user: 'U1',
      text: expect.stringContaining('may not have counted'),
    });
    expect(slack.ephemerals[0].text).not.toContain('db.internal');
  });

  test('over HTTP are refused when there is no signing secret, even if signed with an empty one', async () => {
    const click = clickOn(await cardFor(), 'approve', 'U1');
    await overHttp(partsWith(undefined, { ...slack.config, signing_secret: '' }), async (url) =>
      expect((await postSigned(url, click, { secret: '' })).status).toBe(404),
    );
  });

  test('the socket comes back after an outage at start, a refresh and a cut', async () => {
    const opens = () => slack.calls.filter(({ method }) => method === 'apps.connections.open').length;
    const before = opens();
    slack.trouble.set('*', 503);
    const socket = startSlackSocket(partsWith(undefined));
    await eventually(() => expect(opens()).toBeGreaterThan(before));
    slack.trouble.clear();
    await eventually(() => expect(slack.sockets()).toHaveLength(1));
    const refresh = (old) => old.send(JSON.stringify({ type: 'disconnect', reason: 'refresh_requested' }));
    for (const end of [refresh, slack.dropSockets]) {
      const [old] = slack.sockets();
      end(old);
      await eventually(() => expect(slack.sockets().map((each) => each === old)).toEqual([false]));
    }
    await socket.close();
    await eventually(() => expect(slack.sockets()).toEqual([]));
  });
});
