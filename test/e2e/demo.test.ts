import { readdirSync, rmSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { eventually, isAlive, runCli, spawnCli, tempFolder } from '../support/gateway.js';
import { descendantsOf } from '../support/processes.mjs';

const env = { TMPDIR: tempFolder() };
afterAll(() => rmSync(env.TMPDIR, { recursive: true, force: true }));

test('demo --auto goes through the whole story, and leaves no file', async () => {
  const { code, stdout, stderr } = await runCli(['demo', '--auto'], { env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('✓ It is approved from the dashboard');
  expect(stdout).toContain('✓ It ran, and the file holds what was approved.');
  expect(stdout).toContain('✓ The receipt verifies');
  expect(stdout).toMatch(
    /Temporal UI: http:\/\/127\.0\.0\.1:\d+\/namespaces\/default\/workflows\/[\da-f]{64}/,
  );
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test('a person may say no in the terminal, and Ctrl-C leaves no process or file', async () => {
  const demo = spawnCli(['demo'], { env });
  try {
    demo.child.stdin.write('perhaps\nN\n');
    await eventually(() => expect(demo.output.both).toContain('press Enter'));
    expect(demo.output.stdout).toContain('✓ It was rejected, so nothing is written.');
    const children = descendantsOf(demo.child.pid);
    expect(children.length).toBeGreaterThanOrEqual(3);
    demo.child.kill('SIGINT');
    await demo.exited;
    expect(children.filter(isAlive)).toEqual([]);
    expect(readdirSync(env.TMPDIR)).toEqual([]);
  } finally {
    demo.child.kill();
  }
});
