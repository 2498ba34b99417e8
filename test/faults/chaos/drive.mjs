// The agents of a chaos run, with the approver and the faults at work around them.
import { setTimeout as sleep } from 'node:timers/promises';
import { approve } from './approver.mjs';
import { createChanges } from './changes.mjs';
import { createClient, within } from './client.mjs';
import { createDisturber } from './disturb.mjs';
import { settleDown } from './facts.mjs';
import { runOwnCall } from './own-calls.mjs';
import { OLD_SERVERS } from './plan.mjs';
import { tell, tellStanding, watch } from './stories.mjs';

/** All of them work as a fault comes. In between fewer do, since a gateway that is behind pays more for each call. */
const CALLERS = 16;
const WAIT_SECONDS = 3;
/** How many actions later the last submission of each comes, so that it often follows a crash. */
const ECHO_DISTANCE = 150;
const ACTIONS_PER_READ = 4;
/** Callers hold back past this much unfinished work, so a slow machine gets the same test. */
const BACKLOG_MAX = 64;
/** How many faults may fall due and not yet have begun, so that each lands under load. */
const FAULTS_BEHIND_MAX = 3;

/** What the agents, the approver and the faults note for the audit. */
export const newRecord = (hiccup) => ({
  hiccup,
  done: 0,
  submissions: 0,
  reads: 0,
  observed: 0,
  signIns: 0,
  faults: {},
  missed: {},
  changes: {},
  told: new Map(),
  approved: new Set(),
  ...Object.fromEntries(
    [
      'extras',
      'answers',
      'unnoticedRestores',
      'claims',
      'ownEffects',
      'standings',
      'spans',
      'broken',
      'abandoned',
    ].map((name) => [name, []]),
  ),
});

/** Once `stopping()` is true nothing more is begun, and `seen.done` says how far it came. */
export async function drive(world, plan, seen, { callers, stopping }) {
  const client = createClient(world);
  const stories = [...plan.stories];
  let next = 0;
  let finished = false;

  let signingIn;
  const signIn = () =>
    (signingIn ??= within(60_000, world.account.signIn(world.nodes[0].approver()))
      .then((needed) => (seen.signIns += Number(needed)))
      // The next call that lacks the account asks again.
      .catch(() => undefined)
      .finally(() => (signingIn = undefined)));

  let upgraded;
  const onPresentRelease = new Promise((resolve) => (upgraded = () => signIn().then(resolve)));
  if (!plan.upgrades) await upgraded();

  async function submit({ server, tool, key }, { node, agent, args }, wait) {
    const body = { server, tool, args, wait, idempotency_key: key };
    const request = await client.ask(agent, '/v1/actions', body, { node });
    seen.submissions++;
    if (seen.told.get(request.id) !== 'succeeded') seen.told.set(request.id, request.status);
    if (request.login_url) void signIn();
    return request;
  }

  /** What is admitted under `observe`, or after a backup, is outside the promises. So then the callers rest. */
  let quiet = false;
  let working = 0;
  async function work(name, piece) {
    working++;
    await piece().catch((error) => seen.abandoned.push(`${name}: ${error.message}`));
    working--;
  }
  async function whileQuiet(change) {
    quiet = true;
    while (working > 0) await sleep(50);
    await change().finally(() => (quiet = false));
  }

  /** Allowed requests that have outlasted their callers' wait. A restore may find them open. */
  const overdue = new Set();
  function follow(request) {
    if (overdue.has(request.id)) return;
    overdue.add(request.id);
    void watch(client, request, { statuses: ['received', 'approved'] })
      .catch(() => undefined)
      .then(() => overdue.delete(request.id));
  }

  const parts = { world, client, seen, submit };
  async function call(action, submission, wait) {
    const request = await submit(action, submission, wait);
    if (action.server === 'app') void work(action.ref, () => runOwnCall(action, submission, request, parts));
    else if (wait > 0) follow(request);
  }

  async function readDirectly(node) {
    const body = { server: 'shelf', tool: 'get_charge', args: { charge: 'any', rule: 'allow' }, wait: 0 };
    const { id, status } = await client.ask('story-bot', '/v1/actions', body, { node });
    seen.reads++;
    seen.told.set(id, status);
  }

  async function story(planned) {
    if (planned.kind === 'standing') await tellStanding(planned, parts);
    else seen.answers.push(await tell(planned, parts));
  }

  const upcoming = (count) => plan.actions.slice(next, next + count);
  const changes = createChanges(world, { ...parts, whileQuiet, upcoming, upgraded });
  const disturber = createDisturber(world, { plan, seen, changes, position: () => next, stopping });
  const lead = Math.min(
    (FAULTS_BEHIND_MAX * plan.actions.length) / Math.max(1, plan.disturbances.length),
    plan.actions.length / 10,
  );
  let isPresent = !plan.upgrades;
  void onPresentRelease.then(() => (isPresent = true));

  let calling = 0;
  function callersWanted() {
    if (Math.abs(disturber.nextAt() - next) <= CALLERS) return CALLERS;
    return disturber.isStriking() ? 2 * callers : callers;
  }

  function mustWait() {
    if (calling >= callersWanted()) return true;
    if (quiet || overdue.size + working > BACKLOG_MAX || next > disturber.nextAt() + lead) return true;
    // The upgrade begins only once its own action has been taken.
    return !isPresent && next > plan.disturbances[0].atAction + CALLERS;
  }

  async function caller() {
    while (next < plan.actions.length + ECHO_DISTANCE && !stopping()) {
      if (mustWait()) {
        await sleep(100);
        continue;
      }
      const [action, earlier] = [plan.actions[next], plan.actions[next - ECHO_DISTANCE]];
      next++;
      calling++;
      const reads = isPresent && action && next % ACTIONS_PER_READ === 0;
      while (isPresent && stories[0]?.atAction < next) {
        const planned = stories.shift();
        void work(planned.key, () => story(planned));
      }
      await work((action ?? earlier).ref, async () => {
        if (action && !OLD_SERVERS.includes(action.server)) await onPresentRelease;
        const wait = action?.verdict === 'allow' ? WAIT_SECONDS : 0;
        await Promise.all([
          ...(action?.submissions.slice(0, -1) ?? []).map((submission) => call(action, submission, wait)),
          earlier && call(earlier, earlier.submissions.at(-1), 0),
          reads && readDirectly(action.submissions[0].node),
        ]);
      });
      calling--;
      if (action) seen.done++;
    }
  }

  const approving = approve({ plan, seen, client, finished: () => finished });
  try {
    const disturbing = disturber.run();
    // Callers that wait for an upgrade which will not come are let go.
    void disturbing.then(upgraded);
    await Promise.all([disturbing, ...Array.from({ length: CALLERS }, caller)]);
    while (working > 0) await sleep(50);
    await settleDown(client);
  } finally {
    finished = true;
    disturber.close();
    await approving;
  }
}
