// Follows docs/tutorial.md as a reader would, and compares what each command prints with what the page shows.
import { spawn } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { CLI, eventually, ROOT, startGateway, tempFolder } from '../support/gateway.js';
import { blocksOf } from '../support/manual.js';
import { childEnv } from '../support/processes.mjs';

const blocks = blocksOf('docs/tutorial.md');
const steps = blocks
  .filter(({ label }) => label === 'console')
  .flatMap((block) => block.text.split(/^\$ /m).slice(1))
  .map((step) => ({ command: step.slice(0, step.indexOf('\n')), shown: step.slice(step.indexOf('\n') + 1) }));

const [prefix, folder] = [tempFolder(), tempFolder()];
let gateway;
afterAll(async () => {
  await gateway?.stop();
  for (const each of [prefix, folder]) rmSync(each, { recursive: true });
});

/** Lays this checkout out as a global install would. */
function install() {
  mkdirSync(join(prefix, 'lib/node_modules'), { recursive: true });
  symlinkSync(ROOT, join(prefix, 'lib/node_modules/countersign'));
  writeFileSync(join(prefix, 'countersign'), `#!/bin/sh\nexec node '${CLI}' "$@"\n`, { mode: 0o755 });
}

function run(command) {
  const env = { ...childEnv(), PATH: `${prefix}:${process.env.PATH}`, npm_config_prefix: prefix };
  // The gateway is on a free port, not the usual one. Its own commands find it by the state folder.
  if (command.startsWith('node ')) env.COUNTERSIGN_URL = gateway.url;
  return text(spawn('sh', ['-c', `exec 2>&1; ${command}`], { cwd: folder, env }).stdout);
}

const ID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

const steady = (output) =>
  output
    .replace(ID, 'ID')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/\d+[sm] ago|just now/g, 'AGE')
    .replace(/127\.0\.0\.1:\d+/g, 'ADDRESS')
    .replace(/ +/g, ' ')
    .trim();

function expectShown(output, shown) {
  const parts = steady(shown)
    .split('…')
    .map((part) => part.replace(/[^\w\s]/g, '\\$&'));
  expect(steady(output)).toMatch(new RegExp(`^${parts.join('[^]*')}$`));
}

test('each command of the tutorial prints what the page shows', async () => {
  install();
  const realIds = new Map();
  for (const { command, shown } of steps) {
    if (command === 'countersign serve') {
      gateway = await startGateway(parse(blocks.find(({ label }) => label === 'yaml').text), { folder });
      await eventually(() => expectShown(gateway.logs().replace(/^\{.*\n/gm, ''), shown));
      continue;
    }
    const output = await run(command.replace(ID, (id) => realIds.get(id)));
    expectShown(output, shown);
    shown.match(ID)?.forEach((id, at) => realIds.set(id, output.match(ID)[at]));
  }
  expect(realIds.size).toBe(2);
});
