// npm run chaos: see docs/guarantees.md for the method.
import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { eventually, tempFolder } from '../../support/processes.mjs';
import { audit, undelivered } from './audit.mjs';
import { createClient, within } from './client.mjs';
import { drive, newRecord } from './drive.mjs';
import { readEvents, readLog, readRequests, untilNoneLeft } from './facts.mjs';
import { canLimitFiles } from './faults.mjs';
import { addHistories } from './histories.mjs';
import { faultKinds, makePlan, SKEW_MS_MAX } from './plan.mjs';
import { hasRelease, RELEASE } from './release.mjs';
import { progressLine, reportText } from './report.mjs';
import { findSlowest } from './slowest.mjs';
import { startWorld } from './world.mjs';

const FAULTS_BY_DEFAULT = 100;

const between = (min, max) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
};

const command = new Command('chaos')
  .description('Submit actions under random faults, then count effects at the upstreams.')
  .option(
    '--actions <n>',
    'distinct actions, each submitted three or four times',
    between(1, 100_000),
    10_000,
  )
  .option(
    '--faults <n>',
    `faults of every kind (default: ${FAULTS_BY_DEFAULT}, or 0 with --kills)`,
    between(0, 1000),
  )
  .option('--only <kinds>', `draw the faults from some of: ${faultKinds(2).join(', ')}`, (text) =>
    text.split(','),
  )
  .option('--kills <n>', 'processes to kill, besides the faults', between(0, 1000))
  .option(
    '--changes <n>',
    'switches to observe and back, reloads, new tokens and restores',
    between(0, 1000),
    20,
  )
  .option('--callers <n>', 'callers that work between faults, of 16', between(1, 16), 4)
  .option('--light', 'halve the shares of the costliest work: refunds, stdio calls and stories')
  .option('--nodes <n>', 'gateways; more than one share PostgreSQL and Temporal', between(1, 4), 1)
  .option('--seed <n>', 'decides the actions, votes and faults', between(0, 2 ** 31), randomInt(2 ** 31))
  .option(
    '--minutes <n>',
    'begin nothing after this long, and audit what was done; so does SIGUSR2',
    between(1, 10_000),
  )
  .option('--report <file>', 'where to write the report as JSON (default: the temporary folder)')
  .option('--json', 'print the report as JSON')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const given = command.opts();
const options = { kills: 0, faults: given.kills === undefined ? FAULTS_BY_DEFAULT : 0, ...given };
const { actions, nodes, seed } = options;

const notes = [];
function note(text) {
  notes.push(text);
  console.error(text);
}
const hiccups = [];
function hiccup(during, error) {
  hiccups.push(during);
  note(
    `The run itself stumbled at ${new Date().toISOString()}, in ${during}, and went on: ${String(error?.stack ?? error).slice(0, 1000)}`,
  );
}

function kindsToDraw() {
  const wrong = options.only?.find((kind) => !faultKinds(nodes).includes(kind));
  if (wrong)
    command.error(
      `With ${nodes} node(s) there is no fault "${wrong}". Choose from: ${faultKinds(nodes).join(', ')}.`,
    );
  const lacking = {
    upgrade: () => !hasRelease() && `the git history, with ${RELEASE}, is absent`,
    'full-disk': () => !canLimitFiles() && 'prlimit is not installed',
  };
  return (options.faults > 0 ? (options.only ?? faultKinds(nodes)) : []).filter((kind) => {
    const why = lacking[kind]?.();
    if (why) note(`NOT RUN: the fault "${kind}", because ${why}.`);
    return !why;
  });
}

async function examine(world, plan, seen) {
  const client = createClient(world);
  const { receipts, verified } = await eventually(() => readLog(world.nodes[0]), { everyMs: 5000 });
  const requests = await readRequests(client);
  const { delivered, unverified } = world.receiver;
  const webhooks = { delivered, unverified, from: seen.upgrade?.at ?? (plan.upgrades ? Infinity : 0) };
  await untilNoneLeft(() => undelivered({ requests, receipts }, webhooks).length);
  Object.assign(facts, { requests, receipts, effects: [...world.effects(), ...seen.ownEffects] });

  const { refreshes } = world.account;
  const skewMs = seen.faults.skew ? SKEW_MS_MAX : 0;
  const findings = audit({
    ...seen,
    ...facts,
    actions: plan.actions.slice(0, seen.done),
    webhooks,
    refreshes,
    skewMs,
  });
  const times = await findSlowest({ ...facts, ...seen }, (id) => readEvents(client, id));
  await addHistories(world.nodes[0], [...times.slowest, ...times.unaccounted]).catch((error) =>
    hiccup('the histories', error),
  );
  const kills = Object.entries(seen.faults).filter(([kind]) => kind.startsWith('kill-'));
  return {
    seed,
    nodes,
    options,
    actions: seen.done,
    submissions: seen.submissions,
    faults: seen.faults,
    missed: seen.missed,
    kills: Object.fromEntries(kills.map(([kind, count]) => [kind.replace('kill-', ''), count])),
    changes: seen.changes,
    reads: seen.reads,
    observed: seen.observed,
    stories: seen.answers.length,
    claims: seen.claims.length,
    standings: seen.standings.length,
    renewals: refreshes.length,
    signIns: seen.signIns,
    webhooks: delivered.size,
    ...Object.fromEntries(Object.entries(facts).map(([name, all]) => [name, all.length])),
    ...findings,
    ...times,
    verified,
    held: findings.held && verified,
    seconds: Math.round((Date.now() - startedAt) / 1000),
    hiccups,
    notes,
    spans: seen.spans,
  };
}

function keepEvidence(world, { spans }) {
  const folder = tempFolder();
  world.nodes.forEach((node, index) => writeFileSync(join(folder, `node-${index}.log`), node.logs()));
  writeFileSync(join(folder, 'facts.json'), JSON.stringify({ ...facts, spans }));
  console.error(`The logs, requests and effects are in ${folder}.`);
}

const stops = [];
async function stopAll() {
  while (stops.length > 0) await within(30_000, stops.pop()()).catch(console.error);
}

const startedAt = Date.now();
const plan = makePlan({ ...options, kinds: kindsToDraw() });
const seen = newRecord(hiccup);
const facts = {};
let stopAt = startedAt + (options.minutes ?? Infinity) * 60_000;
let world, report;

for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopAll().then(() => process.exit(1)));
process.on('SIGUSR2', () => (stopAt = 0));
process.on('uncaughtException', (error) => hiccup('the background', error));
console.error(
  `Seed ${seed}: ${actions} actions, ${options.kills + options.faults} faults, ${nodes} node(s). Process ${process.pid}.`,
);
setInterval(() => console.error(progressLine(options, seen, Date.now() - startedAt)), 60_000);

try {
  world = await startWorld({ ...options, ...plan }, (stop) => stops.push(stop));
  await drive(world, plan, seen, { ...options, stopping: () => Date.now() > stopAt }).catch((error) => {
    hiccup('the work', error);
    seen.abandoned.push(`the rest of the run: ${error.message}`);
  });
  if (seen.done < actions) note(`Stopped early, after ${seen.done} of ${actions} actions.`);
  report = await examine(world, plan, seen);
  const json = JSON.stringify(report, null, 2);
  console.log(options.json ? json : reportText(report));
  const file = options.report ?? join(tmpdir(), `countersign-chaos-${seed}-${nodes}.json`);
  writeFileSync(file, json);
  console.error(`The report is in ${file}.`);
} catch (error) {
  console.error(error);
} finally {
  if (world && (!report?.held || report.unaccounted.length + hiccups.length > 0)) keepEvidence(world, seen);
  await stopAll();
  // A long report may still be on its way through a pipe.
  process.stdout.write('', () => process.exit(report?.held ? 0 : 1));
}
