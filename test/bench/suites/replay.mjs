import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ledgerIsPostgres } from '../../support/postgres.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { target } from '../measure.mjs';
import { seedPastRequests } from '../seed.mjs';

const REPORT_PEAK = new URL('../report-peak.mjs', import.meta.url);

export async function replay({ defer, size }) {
  if (ledgerIsPostgres) return { targets: [], notes: ['The replay suite runs on SQLite alone.'] };
  const gateway = await benchGateway(defer);
  await gatewayCalls(gateway);
  await gateway.kill('SIGTERM');
  const next = join(gateway.folder, 'next.yaml');
  writeFileSync(next, 'policies: [{ id: ask, match: {}, effect: pending }]');

  let stored = 1;
  /** Every request changes, which is the most that the command can have to print. */
  async function replayOf(count) {
    seedPastRequests(gateway.ledger, count - stored, ['requests', 'payloads']);
    stored = count;
    const began = performance.now();
    const { stdout, stderr } = await gateway.cli(
      ['policy', 'replay', '--config', gateway.configFile, '--with', next, '--json'],
      { env: { NODE_OPTIONS: `--import=${REPORT_PEAK.href}` }, timeoutMs: 600_000 },
    );
    const seconds = (performance.now() - began) / 1000;
    if (JSON.parse(stdout).changed.length !== count) throw new Error(`Not all were judged: ${stderr}`);
    return { seconds, megabytes: /peak: (\d+)/.exec(stderr)[1] / 1024 };
  }

  const count = size(100_000, 2000);
  const [few, many] = [await replayOf(count / 5), await replayOf(count)];
  const name = `replay of ${count.toLocaleString('en')} requests`;
  return {
    targets: [
      target(`${name} / a minute`, { value: many.seconds, baseline: 60, unit: 's', atMost: 1 }),
      target(`${name}, peak memory / that of a fifth as many`, {
        value: many.megabytes,
        baseline: few.megabytes,
        unit: 'MB',
        atMost: 1.5,
      }),
    ],
  };
}
