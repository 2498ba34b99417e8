import { availableParallelism, cpus, totalmem } from 'node:os';
import { columns } from '../../dist/src/cli/output/print.js';

export const figure = (number) =>
  number === undefined
    ? ''
    : number.toLocaleString(
        'en',
        number < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
      );

export const goal = ({ atMost, atLeast }) => (atLeast ? `≥ ${atLeast}x` : `≤ ${atMost}x`);

export const machine = () =>
  `${availableParallelism()} cores (${cpus()[0]?.model.trim()}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`;

export function timingsTable(results) {
  const rows = results.flatMap(({ suite, timings = [] }) =>
    timings
      .flatMap(Object.entries)
      .map(([name, { callers, calls, p50, p99, perSecond }]) => [
        suite,
        name,
        ...[callers, calls, p50, p99, perSecond].map(figure),
      ]),
  );
  return rows.length > 0
    ? columns([['suite', 'what', 'callers', 'calls', 'p50 ms', 'p99 ms', 'calls/s'], ...rows])
    : [];
}

export function targetsTable(targets) {
  const rows = targets.map((each) => [
    each.name,
    `${figure(each.value)} / ${figure(each.baseline)} ${each.unit}`,
    `${figure(each.ratio)}x`,
    goal(each),
    each.met ? 'met' : 'MISSED',
  ]);
  return columns([['target', 'measured', 'ratio', 'goal', 'verdict'], ...rows]);
}
