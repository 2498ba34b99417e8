import { availableParallelism } from 'node:os';
import { SLOW_FILES } from './test/support/slow-files.mjs';

const TAKES_VALUE = /^(-t|-w|--testNamePattern|--outputFile|--maxWorkers)$/;
const namesFiles = process.argv
  .slice(2)
  .some((argument, at, all) => !argument.startsWith('-') && !TAKES_VALUE.test(all[at - 1] ?? ''));
const extended = process.env.COUNTERSIGN_TEST_SUITE === 'extended';

export default {
  roots: ['<rootDir>/test'],
  testMatch: extended ? SLOW_FILES.map((start) => `**${start}*.test.ts`) : ['**/*.test.ts'],
  testPathIgnorePatterns: ['/node_modules/', ...(extended || namesFiles ? [] : SLOW_FILES)],
  // A helper's .ts is found before the .mjs program of the same name.
  moduleFileExtensions: ['js', 'ts', 'tsx', 'mjs', 'cjs', 'json', 'node'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  reporters: ['default', '<rootDir>/test/support/skipped-reporter.mjs'],
  // A test file runs several processes of its own, yet spends much of its time waiting for them.
  maxWorkers: Math.max(3, Math.floor(availableParallelism() / 2)),
  testSequencer: '<rootDir>/test/support/slow-first.mjs',
  testTimeout: 90_000,
};
