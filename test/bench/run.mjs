// `npm run bench`. docs/performance.md explains the method.
import { writeFileSync } from 'node:fs';
import { loadavg } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { chart } from './chart.mjs';
import { machine, targetsTable, timingsTable } from './report.mjs';

const SUITES = [
  'writes',
  'reads',
  'tokens',
  'vote',
  'policies',
  'start',
  'hook',
  'verify',
  'bytes',
  'postgres',
  'ledger',
  'search',
  'replay',
  'memory',
  'large',
  'fairness',
  'snapshots',
];

function suitesIn(text) {
  const names = text.split(',');
  if (names.every((name) => SUITES.includes(name))) return names;
  throw new InvalidArgumentError(`Choose from ${SUITES.join(', ')}.`);
}

const options = new Command('npm run bench --')
  .option('--only <suites>', 'the suites to run, with commas between', suitesIn, SUITES)
  .option('--quick', 'small sizes: shows that the benchmark works, and little else')
  .option('--chart <file>', 'write the targets as an SVG chart')
  .option('--json', 'print JSON')
  .parse()
  .opts();

const deferred = [];
async function cleanUp() {
  while (deferred.length > 0) await deferred.pop()();
}
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => cleanUp().finally(() => process.exit(1)));

const context = {
  defer: (stop) => deferred.push(stop),
  size: (full, quick) => (options.quick ? quick : full),
};
const heading = `${machine()}; load ${loadavg()[0].toFixed(1)} at the start${options.quick ? '; QUICK sizes' : ''}`;
const results = [];

for (const suite of options.only) {
  const began = Date.now();
  try {
    const { [suite]: run } = await import(`./suites/${suite}.mjs`);
    results.push({ suite, ...(await run(context)) });
    // A run is long, and may be stopped before its end.
    const seconds = Math.round((Date.now() - began) / 1000);
    console.error([`${suite}: ${seconds} s`, ...targetsTable(results.at(-1).targets).slice(1)].join('\n  '));
  } catch (error) {
    // The other suites' figures are still worth having.
    console.error(`${suite} failed:`, error);
    process.exitCode = 1;
  } finally {
    await cleanUp();
  }
}

const targets = results.flatMap((result) => result.targets);
const notes = results.flatMap((result) => result.notes ?? []);
const blocks = [[heading], timingsTable(results), targetsTable(targets), notes].filter(
  (lines) => lines.length > 0,
);
console.log(
  options.json
    ? JSON.stringify({ heading, results }, null, 2)
    : blocks.map((lines) => lines.join('\n')).join('\n\n'),
);
if (options.chart) writeFileSync(options.chart, chart(targets));
