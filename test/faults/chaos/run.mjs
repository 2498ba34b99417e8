// npm run chaos: see docs/guarantees.md for the method.
import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { tempFolder } from '../../support/processes.mjs';
import { audit } from './audit.mjs';
import { drive } from './drive.mjs';
import { makePlan } from './plan.mjs';
import { startWorld } from './world.mjs';

const CULPRITS_SHOWN = 5;

const between = (min, max) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
};

const options = new Command('chaos')
  .description('Submit actions under random kills and upstream faults, then count effects at the upstreams.')
  .option(
    '--actions <n>',
    'distinct actions, each submitted three or four times',
    between(1, 100_000),
    10_000,
  )
  .option('--kills <n>', 'processes to kill', between(0, 1000), 100)
  .option(
    '--changes <n>',
    'switches to observe and back, reloads, new tokens and restores',
    between(0, 1000),
    20,
  )
  .option('--nodes <n>', 'gateways; more than one share PostgreSQL and Temporal', between(1, 4), 1)
  .option(
    '--seed <n>',
    'decides the actions, votes, kills and faults',
    between(0, 2 ** 31),
    randomInt(2 ** 31),
  )
  .option('--json', 'print the report as JSON')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

async function readLedger(gateway) {
  const requests = [];
  for (let cursor = ''; cursor !== null;) {
    const { body } = await gateway.approver().get(`/v1/actions?limit=500${cursor && `&cursor=${cursor}`}`);
    requests.push(...body.items);
    cursor = body.next;
  }
  const rows = await gateway.sql('select envelope_json from receipts order by log_index');
  const statementOf = (row) => JSON.parse(Buffer.from(JSON.parse(row.envelope_json).payload, 'base64'));
  return { requests, receipts: rows.map((row) => statementOf(row).predicate) };
}

async function logVerifies(gateway) {
  const { body } = await gateway.as().get('/v1/keys');
  for (const [index, { pem }] of body.items.entries())
    writeFileSync(join(gateway.folder, `${index}.pem`), pem);
  const keys = body.items.flatMap((_, index) => ['--key', `${index}.pem`]);
  await gateway.cli(['receipts', 'export', '--out', 'log.jsonl']);
  return (await gateway.cli(['receipts', 'verify', 'log.jsonl', ...keys])).code === 0;
}

function print({ violations, ambiguousWithProbe: { total, settled }, kills, changes, statuses, ...report }) {
  const listed = (counts) =>
    Object.entries(counts)
      .map(([name, count]) => `${count} ${name}`)
      .join(', ');
  const rows = [
    ...['submissions', 'requests', 'effects', 'receipts', 'seconds'].map((name) => [name, report[name]]),
    ['kills', listed(kills)],
    ['changes', listed(changes)],
    ['stories', report.stories],
    ['endings', listed(statuses)],
    ...Object.entries(violations).map(([name, all]) => [
      name,
      [all.length, ...all.slice(0, CULPRITS_SHOWN)].join(' '),
    ]),
    ['ambiguous, with a probe', `${settled} of ${total} settled with no person`],
    ['receipt log verifies offline', report.verified ? 'yes' : 'NO'],
  ];
  for (const [name, value] of rows) console.log(`${name.padEnd(30)}${value}`);
  console.log(`${report.held ? 'Every promise held' : 'FAILED'} with seed ${options.seed}.`);
}

const stops = [];
async function stopAll() {
  while (stops.length > 0) await stops.pop()();
}
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopAll().then(() => process.exit(1)));

function keepEvidence(world, facts) {
  const folder = tempFolder();
  world.nodes.forEach((node, index) => writeFileSync(join(folder, `node-${index}.log`), node.logs()));
  writeFileSync(join(folder, 'facts.json'), JSON.stringify(facts));
  console.error(`The logs, requests and effects are in ${folder}.`);
}

const { actions, kills, nodes, seed } = options;
console.error(`Seed ${seed}: ${actions} actions, ${kills} kills, ${nodes} node(s).`);
const startedAt = Date.now();
const seconds = () => Math.round((Date.now() - startedAt) / 1000);
let world;
let facts = {};
process.exitCode = 1;
try {
  const plan = makePlan(options);
  world = await startWorld(options, (stop) => stops.push(stop));
  const seen = await drive(world, plan, (started, killed) => {
    if (killed % 10 === 0) console.error(`${seconds()} s: ${started} actions, ${killed} kills and changes`);
  });
  facts = { ...(await readLedger(world.nodes[0])), effects: world.effects() };
  const findings = audit({ ...plan, ...facts, ...seen });
  const verified = await logVerifies(world.nodes[0]);
  const sizes = Object.fromEntries(Object.entries(facts).map(([name, all]) => [name, all.length]));
  const report = {
    seed,
    actions,
    nodes,
    submissions: seen.submissions,
    kills: seen.kills,
    changes: seen.changes,
    observed: seen.observed,
    stories: seen.answers.length,
    ...sizes,
    ...findings,
  };
  Object.assign(report, { verified, held: findings.held && verified, seconds: seconds() });
  if (options.json) console.log(JSON.stringify(report, null, 2));
  else print(report);
  if (report.held) process.exitCode = 0;
} catch (error) {
  console.error(error);
} finally {
  if (process.exitCode && world) keepEvidence(world, facts);
  await stopAll();
  process.exit();
}
