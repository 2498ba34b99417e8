// Preloaded into the gateway, with --expose-gc: on SIGUSR2 it collects garbage and prints what is left.
import { isMainThread } from 'node:worker_threads';

if (isMainThread) {
  process.on('SIGUSR2', () => {
    globalThis.gc();
    console.error(`memory: ${JSON.stringify(process.memoryUsage())}`);
  });
}
