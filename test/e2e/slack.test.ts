import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { eventually, startGateway, until } from '../support/gateway.js';
import { startMock } from '../support/mock-upstream.js';
import { buttonsOf, clickOn, postSigned, startSlack, submitForm, wordsOf } from '../support/slack.js';

let slack, mock, gateway;

beforeAll(async () => {
  [slack, mock] = await Promise.all([startSlack(), startMock()]);
  const asks = (id, approvals) => ({
    id,
    match: { if: `args.rule == '${id}'` },
    effect: 'pending',
    approvals,
  });
  gateway = await startGateway({
    servers: [mock.server('pay')],
    slack: slack.config,
    approvals: { max_prompts: { count: 1000, per: '1m' } },
    approvers: [
      { name: 'dev-1', token: 'token-of-the-approver-dev-1', roles: ['finance'], slack: 'U1' },
      { name: 'dev-2', token: 'token-of-the-approver-dev-2', roles: ['finance'], slack: 'U2' },
      { name: 'dev-3', token: 'token-of-the-approver-dev-3', roles: ['lead'], slack: 'U3' },
    ],
    policies: [
      asks('two', { roles: ['finance'], quorum: 2 }),
      asks('escalates', { roles: ['finance'], escalate: { after: '1s', roles: ['lead'] } }),
      { id: 'rest', match: { tool: '*' }, effect: 'pending', approvals: { roles: ['finance'] } },
    ],
  });
  await until(() => slack.sockets().length);
});
afterEach(() => slack.trouble.clear());
afterAll(() => Promise.all([gateway?.stop(), slack.stop(), mock.stop()]));

const submit = async (charge, more = {}) =>
  (await gateway.agent().submit('pay', 'refund', { charge, amount: 10, ...more }, { wait: 0 })).body.id;

async function ask(charge, more?) {
  const id = await submit(charge, more);
  return { id, card: await until(() => slack.cardOf(id)) };
}

const cardSaying = (id, words) =>
  eventually(() => {
    expect(wordsOf(slack.cardOf(id))).toContain(words);
    return slack.cardOf(id);
  });

const requestOf = async (id) => (await gateway.approver().get(`/v1/actions/${id}`)).body;

async function refusalOf(click) {
  const told = slack.ephemerals.length;
  await slack.interact(click);
  const { user, text } = await until(() => slack.ephemerals[told]);
  expect(user).toBe(click.user.id);
  return text;
}

async function formAfter(click) {
  const opened = slack.forms.length;
  await click();
  return until(() => slack.forms[opened]);
}

describe('Reject', () => {
  test('asks for a reason, which the agent gets', async () => {
    const { id, card } = await ask('reason');
    const form = await formAfter(() => slack.interact(clickOn(card, 'reject', 'U1')));
    expect(await refusalOf(submitForm(form, 'No', 'U3'))).toContain('finance');
    expect((await requestOf(id)).status).toBe('pending');
    await slack.interact(submitForm(form, 'Refund half <!channel>', 'U1'));
    await cardSaying(id, 'Refund half &lt;!channel&gt;');
    expect((await gateway.agent().get(`/v1/actions/${id}`)).body).toMatchObject({
      status: 'rejected',
      reason: 'Refund half <!channel>',
    });
    expect(await refusalOf(submitForm(form, 'Too late', 'U2'))).toContain('did not count');
    expect(mock.calls('refund', { charge: 'reason' })).toEqual([]);
  });

  test('counts at once if the form cannot be opened', async () => {
    const { id, card } = await ask('no form');
    slack.trouble.set('views.open', 'expired_trigger_id');
    await slack.interact(clickOn(card, 'reject', 'U1'));
    await gateway.waitForStatus(id, 'rejected');
  });
});

describe('a click', () => {
  test('over Socket Mode runs the call once, updates the one card, and is in the receipt', async () => {
    const { id, card } = await ask('socket');
    await slack.interact(clickOn(card, 'approve', 'U1'));
    const done = await cardSaying(id, 'It ran.');
    expect([done.ts, buttonsOf(done)]).toEqual([card.ts, []]);
    expect(wordsOf(done)).toContain('Approved by dev-1 (slack)');
    expect(await refusalOf(clickOn(card, 'approve', 'U2'))).toContain('did not count');
    expect(mock.effects('refund', { charge: 'socket' })).toHaveLength(1);
    expect(slack.messages.filter((each) => wordsOf(each).includes(id))).toHaveLength(1);

    const [{ payload }] = (await gateway.approver().get(`/v1/actions/${id}/receipts`)).body.items;
    expect(JSON.parse(atob(payload)).predicate.approvals).toMatchObject([
      { by: 'dev-1', channel: 'slack', proof_of_person: true },
    ]);
  });

  test('over HTTP counts only when signed, unchanged and fresh', async () => {
    const { id, card } = await ask('http');
    const click = clickOn(card, 'approve', 'U1');
    const alter = (body) => body.replace('U1', 'U2');
    for (const forged of [
      { secret: 'guess' },
      { ageSeconds: 400 },
      { ageSeconds: -400 },
      { ageSeconds: NaN },
      { alter },
    ])
      expect((await postSigned(gateway.url, click, forged)).status).toBe(401);
    expect((await gateway.as().post('/slack/events', click)).status).toBe(401);
    const form = await formAfter(() => postSigned(gateway.url, clickOn(card, 'reject', 'U2')));
    expect((await postSigned(gateway.url, submitForm(form, null, 'U2'))).status).toBe(200);
    await cardSaying(id, 'Nothing ran.');
    expect(await requestOf(id)).toMatchObject({
      status: 'rejected',
      approvals: [{ by: 'dev-2', vote: 'reject' }],
    });
    expect(mock.calls('refund', { charge: 'http' })).toEqual([]);
  });

  test('by a stranger, by the wrong role or for another hash does not count, and the clicker is told', async () => {
    const { id, card } = await ask('refused');
    const otherHash = clickOn(card, 'approve', 'U1');
    otherHash.actions = [{ ...otherHash.actions[0], value: `${id} ${'0'.repeat(64)}` }];
    expect(await refusalOf(clickOn(card, 'approve', 'U9'))).toContain('Slack member ID U9');
    expect(await refusalOf(clickOn(card, 'approve', 'U3'))).toContain('finance');
    expect(await refusalOf(otherHash)).toContain((await requestOf(id)).hash);
    expect(await requestOf(id)).toMatchObject({ status: 'pending', approvals: [] });
    expect(mock.calls('refund', { charge: 'refused' })).toEqual([]);
  });

  test('on an old card never lands on a newer attempt at the same action', async () => {
    const old = await ask('again');
    await gateway.agent().post(`/v1/actions/${old.id}/withdraw`);
    await cardSaying(old.id, 'Withdrawn');
    const { id } = await ask('again');
    expect(await refusalOf(clickOn(old.card, 'approve', 'U1'))).toContain('did not count');
    expect((await requestOf(id)).status).toBe('pending');
  });

  test('is one vote of a quorum, however often it is repeated', async () => {
    const { id, card } = await ask('quorum', { rule: 'two' });
    await slack.interact(clickOn(card, 'approve', 'U1'));
    await cardSaying(id, '1 of 2');
    expect(await refusalOf(clickOn(card, 'approve', 'U1'))).toContain('did not count');
    expect(mock.calls('refund', { charge: 'quorum' })).toEqual([]);
    await gateway.approver('dev-2').approve(id);
    expect(wordsOf(await cardSaying(id, 'It ran.'))).toContain('Approved by dev-2 (api)');
    expect(mock.effects('refund', { charge: 'quorum' })).toHaveLength(1);
  });
});

describe('the card', () => {
  test('follows expiry and escalation', async () => {
    const [brief, escalates] = await Promise.all([
      ask('brief').then(({ id }) => id),
      submit('late', { rule: 'escalates' }),
    ]);
    await slack.interact(clickOn(await cardSaying(escalates, 'escalated'), 'approve', 'U3'));
    await cardSaying(escalates, 'It ran.');
    await gateway.expire(brief);
    expect(buttonsOf(await cardSaying(brief, 'Expired'))).toEqual([]);
  });

  test('follows an unknown outcome, and its settling', async () => {
    const { id, card } = await ask('lost', { fault: 'exit' });
    await slack.interact(clickOn(card, 'approve', 'U1'));
    await cardSaying(id, 'Outcome unknown');
    await gateway.approver().post(`/v1/actions/${id}/resolve`, { executed: 'yes', note: 'Seen at the bank' });
    await cardSaying(id, 'It ran.');
  });

  test('with 50 KB of mentions is posted, shortened, linked and harmless', async () => {
    const { id, card } = await ask('large', { note: '<!channel> '.repeat(5000) });
    expect(wordsOf(card)).toContain(`<${(await requestOf(id)).url}|See the whole request>`);
    expect(JSON.stringify(card)).not.toContain('<!channel');
    expect(card.blocks.filter(({ text, expand }) => text?.text.length > 300 && !expand)).toEqual([]);
  });
});

describe('when Slack fails', () => {
  test('the failure is visible, and an approval by another channel runs meanwhile', async () => {
    slack.trouble.set('*', 503);
    const id = await submit('outage');
    expect(await until(async () => (await requestOf(id)).notice_error)).toContain('HTTP 503');
    await gateway.approver().approve(id);
    await gateway.waitForStatus(id, 'succeeded');
    expect(mock.effects('refund', { charge: 'outage' })).toHaveLength(1);
    slack.trouble.clear();
    expect(buttonsOf(await cardSaying(id, 'It ran.'))).toEqual([]);
  });

  test('a 429 is waited out, and then the card is posted', async () => {
    slack.trouble.set('chat.postMessage', { retryAfter: 3 });
    const before = slack.calls.length;
    const id = await submit('limited');
    const limited = await until(() =>
      slack.calls.slice(before).find(({ method }) => method === 'chat.postMessage'),
    );
    slack.trouble.clear();
    await until(() => slack.cardOf(id));
    const posted = slack.calls.findLast(
      ({ method, args }) => method === 'chat.postMessage' && wordsOf(args).includes(id),
    );
    expect(posted.at - limited.at).toBeGreaterThanOrEqual(3000);
    await eventually(async () => expect((await requestOf(id)).notice_error).toBeNull());
  });

  // Last, since the gateway then stays away for a minute.
  test("the log says when the app's connections are shared, or used up", async () => {
    const says = (words, notice) =>
      gateway.logsAfter(words, () => slack.sockets()[0].send(JSON.stringify(notice)));
    await says('has other connections', { type: 'hello', num_connections: 2 });
    await says('the 10 connections', { type: 'disconnect', reason: 'too_many_websockets' });
    await until(() => slack.sockets().length === 0);
  });
});
