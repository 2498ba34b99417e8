import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/processes.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { drive, target } from '../measure.mjs';

const RUNS_CLOSE_MS = 2000;

export async function memory({ defer, size }) {
  const nodeFlags = ['--expose-gc', '--import', join(import.meta.dirname, '../report-memory.mjs')];
  const gateway = await benchGateway(defer, { nodeFlags });
  const { write, read, duplicate } = await gatewayCalls(gateway);
  const mix = [write, read, duplicate, read, read];
  let made = 0;

  async function usageAfter(total) {
    await drive(() => mix[made++ % mix.length](), { calls: total - made, callers: 16 });
    await sleep(RUNS_CLOSE_MS);
    const printed = gateway.logs().length;
    process.kill(gateway.pid, 'SIGUSR2');
    const [, usage] = await until(() => /memory: (\{.*\})/.exec(gateway.logs().slice(printed)));
    return JSON.parse(usage);
  }

  const [few, many] = [size(5000, 100), size(50_000, 1000)];
  const [before, after] = [await usageAfter(few), await usageAfter(many)];
  const compare = (name, field) =>
    target(`${name} after ${many.toLocaleString('en')} calls / after ${few.toLocaleString('en')}`, {
      value: after[field] / 2 ** 20,
      baseline: before[field] / 2 ** 20,
      unit: 'MB',
      atMost: 1.2,
    });
  return { targets: [compare('resident memory', 'rss'), compare('live heap', 'heapUsed')] };
}
