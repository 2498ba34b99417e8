import { availableParallelism } from 'node:os';

// What installs other programs or takes minutes runs only when it is named, as in `npm run test:extended`.
const extended = process.argv.some((argument) => argument.includes('extended'));

export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: ['/node_modules/', ...(extended ? [] : ['/test/extended/'])],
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
