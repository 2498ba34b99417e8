// Two nodes on one ledger, of which one has loaded a change and the other has not. The test stands in for Temporal.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { rulesVersionOf } from '../../src/config/rules-version.js';
import { compileRules } from '../../src/service/rules.js';
import { reportConfig } from '../../workers/report-config.js';
import { member } from '../support/gated-mock.js';
import { inProcessNode } from '../support/in-process-node.js';
import { startLedgers } from '../support/ledger-rig.js';
import { textReply } from '../support/rulebook.js';
import { serverNamed, serviceConfig } from '../support/service-rig.js';

const HOUR = 3_600_000;
const allow = (more = {}) => ({ policies: [{ id: 'all', match: {}, effect: 'allow', ...more }] });
const asks = (quorum = 1) => allow({ require_approval_if: 'True', approvals: { quorum } });
const NEW_AGENT = { ...allow(), agents: [member('ci-bot'), member('new-bot')] };
const NEW_APPROVER = { approvers: [member('dev-1'), member('dev-3')] };

let ledgers;
const reporters = [];
beforeAll(async () => (ledgers = await startLedgers()));
afterAll(async () => {
  await Promise.all(reporters.map((reporter) => reporter.close()));
  await ledgers.stop();
});

async function cluster() {
  const { ledger, sql } = await ledgers.fresh({}, Date.now);
  const sent = [];
  const listing = {};
  const upstreams = {
    describe: async () => ({ serverInfo: { name: 'pay' } }),
    listTools: async () => (await listing.delay?.(), [{ name: 'refund' }]),
    states: () => [],
    callTool: async (_route, call) =>
      call.args.hang ? new Promise(() => undefined) : (sent.push(call), textReply('done')),
  };
  const configOf = (settings) => ({ ...serviceConfig(settings), ledger: 'postgres://several-nodes' });

  async function start(ownQueue, settings, role = 'gateway') {
    let rules = compileRules(configOf(settings));
    const logger = pino({ level: 'silent' });
    const reporter = await reportConfig({ ledger, config: rules.config, role, ownQueue, logger });
    reporters.push(reporter);
    const { gate, steps } = inProcessNode(ledger, upstreams, () => rules);
    const as = async (name) => (await gate.authenticate(member(name).token, { loopback: false })).value;
    // Versions are ordered by the millisecond.
    for (const now = Date.now(); Date.now() === now;);
    return {
      steps,
      stop: reporter.close,
      async reload(next) {
        rules = compileRules(configOf(next));
        await reporter.announce(rules.config);
      },
      submit: async (agent, server = 'pay', args = {}) =>
        (await gate.submit(await as(agent), { server, tool: 'refund', args }, { waitMs: 0 })).value.request,
      approve: async (by, { id }) => gate.vote(await as(by), id, { vote: 'approve', channel: 'api' }),
    };
  }

  /** Runs the steps on `first`, and those that name a queue on that node. Gives the status at which they stop. */
  async function drive(first, { id, hash }, nodes = {}) {
    let agenda = await first.steps.advance(hash);
    while (agenda.tasks.length > 0) {
      const [{ step, requestId, queue }] = agenda.tasks;
      agenda = await (queue ? nodes[queue] : first).steps.perform(step, requestId);
    }
    const { status, reason } = await ledger.loadRecord(id);
    return { status, reason, waitMs: agenda.waitMs };
  }

  const backdate = (settings, ms) =>
    sql(
      `update meta set value = '${Date.now() - ms}' where name = 'config:${rulesVersionOf(configOf(settings))}'`,
    );
  return { start, drive, sent, backdate, listing, ledger };
}

test.each([
  ['agent', allow(), NEW_AGENT, 'new-bot', 'pay'],
  ['server', allow(), { ...allow(), servers: [serverNamed('bank')] }, 'ci-bot', 'bank'],
  ['policy', allow({ effect: 'deny' }), allow(), 'ci-bot', 'pay'],
])(
  'a node that lacks a new %s hands the call to one that has it',
  async (_, before, after, agent, server) => {
    const { start, drive, sent } = await cluster();
    const [old, fresh] = [await start('old', before), await start('fresh', after)];
    expect(await drive(old, await fresh.submit(agent, server), { fresh })).toMatchObject({
      status: 'succeeded',
    });
    expect(sent).toHaveLength(1);
  },
);

test("a new approver's vote is not thrown away, or miscounted, by a node that does not know them", async () => {
  const { start, drive, sent } = await cluster();
  const [old, fresh] = [await start('old', asks(2)), await start('fresh', { ...asks(2), ...NEW_APPROVER })];
  const request = await old.submit('ci-bot');
  await drive(old, request);
  await fresh.approve('dev-3', request);
  expect(await old.approve('dev-1', request)).toMatchObject({ ok: false, code: 'unavailable' });
  await fresh.approve('dev-1', request);
  expect(await drive(old, request, { fresh })).toMatchObject({ status: 'succeeded' });
  expect(sent).toHaveLength(1);
});

test('the call waits while no worker has the change, however late that is, and through a restart', async () => {
  const { start, drive, sent, backdate } = await cluster();
  const [old, front] = [await start('old', allow()), await start('front', NEW_AGENT, 'front')];
  await backdate(allow(), 2 * HOUR);
  await backdate(NEW_AGENT, HOUR);
  const request = await front.submit('new-bot');
  expect(await drive(old, request)).toMatchObject({ status: 'received', waitMs: expect.any(Number) });
  await old.stop();
  const restarted = await start('restarted', allow());
  expect(await drive(restarted, request)).toMatchObject({ status: 'received' });
  await restarted.reload(NEW_AGENT);
  expect(await drive(restarted, request)).toMatchObject({ status: 'succeeded' });
  expect(sent).toHaveLength(1);
});

test.each(['a reload', 'a start', 'a rollback'])(
  'an agent that %s has removed is denied at once, though another node still knows it',
  async (how) => {
    const { start, drive, sent } = await cluster();
    let fresh = await start('fresh', how === 'a rollback' ? allow() : NEW_AGENT);
    const old = await start('old', NEW_AGENT);
    await fresh.reload(NEW_AGENT);
    if (how === 'a start') fresh = await start('later', allow());
    else await fresh.reload(allow());
    expect(await drive(fresh, await old.submit('new-bot'))).toMatchObject({
      status: 'denied',
      reason: 'The agent new-bot is no longer in the config',
    });
    expect(sent).toEqual([]);
  },
);

test('a newer config counts only while a node holds it', async () => {
  const { start, drive } = await cluster();
  const [old, fresh] = [await start('old', allow()), await start('fresh', NEW_AGENT)];
  const request = await fresh.submit('new-bot');
  await fresh.stop();
  expect(await drive(old, request)).toMatchObject({ status: 'denied' });
});

test('nodes that go on differing deny by their own rules', async () => {
  const { start, drive, backdate } = await cluster();
  const denies = allow({ effect: 'deny' });
  const [old, front] = [await start('old', denies), await start('front', allow(), 'front')];
  await backdate(denies, 2 * HOUR);
  await backdate(allow(), HOUR);
  expect(await drive(old, await front.submit('ci-bot'))).toMatchObject({ status: 'denied' });
});

test('a node that watches all it may of a hung server still hands a slowly judged call over', async () => {
  const { start, drive, sent, listing, ledger } = await cluster();
  const denies = {
    policies: [
      { id: 'hang', match: { if: "'hang' in args" }, effect: 'allow' },
      { id: 'no', match: {}, effect: 'deny' },
    ],
  };
  const old = await start('old', denies);
  for (let hang = 1; hang <= 64; hang++)
    await old.steps.advance((await old.submit('ci-bot', 'pay', { hang })).hash);
  const fresh = await start('fresh', allow());
  const request = await fresh.submit('ci-bot');
  listing.delay = () => sleep(50);

  const woken = new Promise((resolve) => ledger.feed.wakes.on(resolve));
  expect(await old.steps.advance(request.hash)).toMatchObject({ tasks: [], waitMs: 600_000 });
  await woken;
  expect((await old.steps.advance(request.hash)).tasks).toMatchObject([{ step: 'judge', queue: 'fresh' }]);
  expect(await drive(fresh, request)).toMatchObject({ status: 'succeeded' });
  expect(sent).toHaveLength(1);
});
