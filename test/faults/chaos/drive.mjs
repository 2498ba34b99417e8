// The agents, the approver and the killer of a chaos run, all at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { createChanges } from './changes.mjs';
import { PROBED_TOOLS } from './plan.mjs';
import { tell } from './stories.mjs';

const CALLERS = 16;
const WAIT_SECONDS = 2;
const TRIES_MAX = 1200;
/** How many actions later the last submission of each comes, so that it often follows a crash. */
const ECHO_DISTANCE = 150;
/** Callers hold back past this many requests that wait for the gateway, so a slow machine gets the same test. */
const BACKLOG_MAX = 200;
/** What is still open after this long with no progress is counted as stranded. */
const STANDSTILL_MS = 90_000;

const WAITING = "status in ('received', 'approved')";
const UNFINISHED = `status in ('received', 'pending', 'approved', 'executing')
  or (executed = 'unknown' and tool in ('${PROBED_TOOLS.join("', '")}'))`;

export async function drive(world, plan, onProgress) {
  const byRef = new Map(plan.actions.map((action) => [action.ref, action]));
  const seen = { submissions: 0, kills: {}, changes: {}, told: new Map(), approved: new Set() };
  Object.assign(seen, { observed: 0, answers: [], unnoticedRestores: [] });
  plan.extras = [];
  const disturbances = [...plan.disturbances];
  const nodeFor = (index) => world.nodes[index % world.nodes.length];
  let next = 0;
  let finished = false;
  let backlog = 0;
  let movedAt = Date.now();
  const standstill = () => Date.now() - movedAt > STANDSTILL_MS;
  const count = async (where) =>
    Number((await world.nodes[0].sql(`select count(*) as n from requests where ${where}`))[0].n);

  /** Tries until a node answers, as a client with retries does. */
  async function ask(send, node = 0) {
    for (let tries = 0; tries < TRIES_MAX; tries++) {
      const reply = await send(nodeFor(node + tries)).catch(() => undefined);
      if (reply && reply.status < 300) return reply.body;
      if (reply && reply.status < 500 && reply.status !== 429) throw new Error(`Refused: ${reply.text}`);
      await sleep(100);
    }
    throw new Error('No node took a submission for two minutes.');
  }

  async function submit({ server, tool, key }, { node, agent, args }, wait) {
    const more = { wait, idempotency_key: key };
    const request = await ask((gateway) => gateway.agent(agent).submit(server, tool, args, more), node);
    seen.submissions++;
    if (seen.told.get(request.id) !== 'succeeded') seen.told.set(request.id, request.status);
    return request;
  }

  /** What is admitted under `observe`, or after a backup, is outside the promises. So then the callers rest. */
  let quiet = false;
  let working = 0;
  async function work(piece) {
    while (quiet) await sleep(20);
    working++;
    await piece().finally(() => working--);
  }
  async function whileQuiet(change) {
    quiet = true;
    while (working > 0) await sleep(20);
    await change().finally(() => (quiet = false));
  }

  async function caller() {
    while (next < plan.actions.length + ECHO_DISTANCE) {
      // The work never runs far ahead of the kills, so each of them lands under load.
      if (quiet || next > disturbances[1]?.atAction || (backlog > BACKLOG_MAX && !standstill())) {
        await sleep(20);
        continue;
      }
      const [action, earlier] = [plan.actions[next], plan.actions[next - ECHO_DISTANCE]];
      next++;
      const racing = action?.submissions.slice(0, -1) ?? [];
      const wait = action?.verdict === 'allow' ? WAIT_SECONDS : 0;
      await work(async () => {
        await Promise.all(racing.map((submission) => submit(action, submission, wait)));
        if (earlier) await submit(earlier, earlier.submissions.at(-1), 0);
      });
    }
  }

  async function story(planned) {
    while (next <= planned.atAction) await sleep(100);
    await work(async () => seen.answers.push(await tell(planned, world, ask)));
  }

  const upcoming = (count) => plan.actions.slice(next, next + count);
  const changes = createChanges(world, { plan, seen, submit, whileQuiet, upcoming });

  async function disturber() {
    for (; disturbances.length > 0; disturbances.shift()) {
      const [{ atAction, change }] = disturbances;
      while (next <= atAction) await sleep(5);
      const [counts, name] = change
        ? [seen.changes, change]
        : [seen.kills, await world.strike(disturbances[0])];
      if (change) await changes[change]();
      counts[name] = (counts[name] ?? 0) + 1;
      onProgress(Math.min(next, plan.actions.length), plan.disturbances.length - disturbances.length + 1);
    }
  }

  async function vote(api, { id, hash, args }) {
    const { verdict = 'ignore' } = byRef.get(args.ref) ?? {};
    if (verdict === 'ignore') return;
    // Approving a call that may already have had its effect would be a repeat on purpose.
    const { body } = await api.get(`/v1/actions?q=${hash}`);
    const risky = body.items.some(({ executed }) => executed !== 'no');
    if (verdict !== 'approve' || risky) return api.reject(id);
    seen.approved.add(id);
    await Promise.all([0, 1].map((node) => nodeFor(node).approver().approve(id, { hash })));
  }

  async function approver() {
    for (let round = 0; !finished; round++, await sleep(300)) {
      const api = nodeFor(round).approver();
      await api
        .get('/v1/actions?status=pending&limit=100')
        .then(({ body }) => Promise.all(body.items.map((request) => vote(api, request))))
        .catch(() => undefined);
    }
  }

  async function watchBacklog() {
    for (; !finished; await sleep(500)) {
      const now = await count(WAITING).catch(() => backlog);
      if (now !== backlog) movedAt = Date.now();
      backlog = now;
    }
  }

  async function settleDown() {
    for (let left, before; left !== 0 && (left === undefined || !standstill()); await sleep(500)) {
      [before, left] = [left, await count(UNFINISHED)];
      if (left !== before) movedAt = Date.now();
    }
  }

  const background = Promise.all([approver(), watchBacklog()]);
  try {
    await Promise.all([disturber(), ...plan.stories.map(story), ...Array.from({ length: CALLERS }, caller)]);
    await settleDown();
  } finally {
    finished = true;
    await background;
  }
  return seen;
}
