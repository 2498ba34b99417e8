// Runs jest, with its arguments, once the Temporal CLI is at hand.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findTemporalCli } from '../dist/workers/temporal/find-cli.js';

const TEMPORAL_CLI = await findTemporalCli(console).catch((error) => {
  console.error(error.message);
  process.exit(1);
});

const root = join(import.meta.dirname, '..');
const flags = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const jest = [...flags, join(root, 'node_modules/jest/bin/jest.js'), ...process.argv.slice(2)];
const scratch = mkdtempSync(join(tmpdir(), 'countersign-test-'));
const { status } = spawnSync(process.execPath, jest, {
  cwd: root,
  stdio: 'inherit',
  // The tests' Temporal servers are short-lived, so they may trade memory for CPU.
  env: { ...process.env, TEMPORAL_CLI, GOGC: '400', COUNTERSIGN_TEST_SCRATCH: scratch },
});
rmSync(scratch, { recursive: true, force: true });
process.exit(status ?? 1);
