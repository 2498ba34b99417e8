// Preloaded into the programs that tests start, so that a test run which dies takes them with it.
import { isMainThread } from 'node:worker_threads';

const parent = process.ppid;
if (isMainThread) setInterval(() => process.ppid === parent || process.exit(1), 1000).unref();
