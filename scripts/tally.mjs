// `tally.mjs BROKEN_STEPS JEST_REPORT…` prints the last line of .ci/run, and exits 1 unless all is well.
import { existsSync, readFileSync } from 'node:fs';

const [brokenSteps, ...files] = process.argv.slice(2);
const reports = files.filter(existsSync).map((file) => JSON.parse(readFileSync(file, 'utf8')));
const total = (field) => reports.reduce((sum, report) => sum + report[field], 0);

// A step can break with no test failing, as lint does, or a test file that cannot load.
const failed = Math.max(total('numFailedTests'), Number(brokenSteps));
const skipped = total('numPendingTests');
if (skipped > 0) console.log(`${skipped} skipped`);
console.log(`${total('numPassedTests')} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
