// The MCP conformance suite's authorization scenarios, with the gateway's upstream client as the client.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { ROOT } from '../support/gateway.js';

const SUITE = join(ROOT, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
const CLIENT = 'node test/extended/support/conformance-client.mjs';

/** Rejects if the suite exits with anything but 0, which it does for a failed check or a warning. */
async function conformance(...args) {
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [SUITE, ...args], { cwd: ROOT });
  return stdout + stderr;
}

test('all 19 scenarios pass', async () => {
  const scenarios = (await conformance('list')).match(/auth\/\S+/g);
  expect(scenarios).toHaveLength(19);
  const run = (...which) => conformance('client', '--command', CLIENT, '--timeout', '120000', ...which);
  const together = await run('--suite', 'auth');
  const others = scenarios.filter((name) => !together.includes(`✓ ${name}:`));
  const outputs = await Promise.all(others.map((name) => run('--scenario', name)));
  expect(outputs.filter((output) => !/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/.test(output))).toEqual(
    [],
  );
}, 240_000);
