import { relative } from 'node:path';
import { ledgerIsPostgres, postgresBin } from './postgres.mjs';

/** Ends a run by saying what it left out, which jest only counts. */
export default class SkippedReporter {
  onRunComplete(_contexts, { testResults }) {
    const notes = testResults.flatMap(({ testFilePath, testResults: tests }) => {
      const skipped = tests.filter(({ status }) => status === 'pending');
      const names = new Set(
        skipped.map(({ ancestorTitles, fullName }) => (skipped.length > 3 && ancestorTitles[0]) || fullName),
      );
      return [...names].map((name) => `${relative('.', testFilePath)}: ${name}`);
    });
    if (!postgresBin) notes.push('every test on PostgreSQL, which is not installed');
    else if (!ledgerIsPostgres) notes.push('the second pass, on PostgreSQL: npm run test:postgres');
    if (!testResults.some(({ testFilePath }) => testFilePath.includes('/test/extended/')))
      notes.push('the slow files, and those that install other programs: npm run test:extended');
    if (notes.length > 0) console.error(['', 'Skipped:', ...notes.map((note) => `  ${note}`)].join('\n'));
  }
}
