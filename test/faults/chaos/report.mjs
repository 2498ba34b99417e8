// A chaos run's progress and report, as text.
import { SLOW_MS } from './slowest.mjs';

const CULPRITS_SHOWN = 5;
const SLOW_SHOWN = 20;

const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
const listed = (counts) =>
  Object.entries(counts)
    .map(([name, count]) => `${count} ${name}`)
    .join(', ') || 'none';
const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export function progressLine({ actions, kills, faults }, seen, elapsedMs) {
  const end = new Date(Date.now() + (elapsedMs * (actions - seen.done)) / Math.max(1, seen.done));
  return [
    `${Math.round(elapsedMs / 60_000)} min: ${seen.done} of ${actions} actions`,
    `${total(seen.faults)} of ${kills + faults} faults`,
    `${total(seen.changes)} changes`,
    seen.done < actions ? `ends near ${end.toTimeString().slice(0, 5)}` : 'settling and auditing',
  ].join(', ');
}

const slowLine = ({ id, server, created_at, ms, unaccountedMs, steps, faults }) =>
  `  ${seconds(ms)}, ${seconds(unaccountedMs)} under no fault: ${id} on ${server} at ${created_at.slice(11, 19)}; ` +
  steps.map((each) => `${each.step} ${seconds(each.ms)}`).join(', ') +
  (faults.length > 0 ? `; met ${faults.join(', ')}` : '');

const historyLines = ({ history = [] }) =>
  history.map(({ ms, event }) => `${seconds(ms).padStart(12)}  ${event}`);

export function reportText(report) {
  const { violations, ambiguousWithProbe, unaccounted } = report;
  const rows = [
    ...['actions', 'submissions', 'requests', 'effects', 'receipts', 'seconds', 'stories'].map((name) => [
      name,
      report[name],
    ]),
    ['faults', `${total(report.faults)}: ${listed(report.faults)}`],
    ['faults that hit nothing', listed(report.missed)],
    ['changes', listed(report.changes)],
    ['endings', listed(report.statuses)],
    ['direct reads', report.reads],
    ['client claims', report.claims],
    ['standing approvals', `${report.standings}, which let ${report.standingEffects} effects through`],
    ['token renewals', `${report.renewals}, with ${report.signIns} sign-in(s)`],
    ['endings heard by webhook', report.webhooks],
    ...Object.entries(violations).map(([name, all]) => [
      name,
      [all.length, ...all.slice(0, CULPRITS_SHOWN)].join(' '),
    ]),
    [
      'ambiguous, with a probe',
      `${ambiguousWithProbe.settled} of ${ambiguousWithProbe.total} settled with no person`,
    ],
    ['receipt log verifies offline', report.verified ? 'yes' : 'NO'],
  ];
  return [
    ...rows.map(([name, value]) => `${name.padEnd(32)}${value}`),
    'The slowest requests, less their planned waits:',
    ...report.slowest.map(slowLine),
    `${report.slow} took over ${seconds(SLOW_MS)}, and ${unaccounted.length} did so under no fault.`,
    ...unaccounted.slice(0, SLOW_SHOWN).flatMap((time) => [slowLine(time), ...historyLines(time)]),
    ...report.notes,
    `${report.held ? 'Every promise held' : 'FAILED'} with seed ${report.seed}.`,
  ].join('\n');
}
