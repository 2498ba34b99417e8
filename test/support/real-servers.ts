import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from '@jest/globals';
import { ROOT } from './processes.mjs';

const INSTALLED = join(ROOT, 'test/servers/node_modules');

export const hasRealServers = existsSync(INSTALLED);

/** A `servers` entry for a program of test/servers. */
export const realServer = (name, program, args = [], env = {}) => ({
  name,
  command: process.execPath,
  args: [join(INSTALLED, '.bin', program), ...args],
  env,
});

/** Like `describe`. Each key of `needs` says what to do when its value is missing, and the tests are then skipped. */
export function describeWith(needs, name, tests) {
  const [missing] = Object.entries({
    'npm run test:extended installs the servers': hasRealServers,
    ...needs,
  }).filter(([, has]) => !has);
  return missing ? describe.skip(`${name} (${missing[0]})`, tests) : describe(name, tests);
}

export const textOf = (request) => request.result.content[0].text;
